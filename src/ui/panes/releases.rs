//! A rollout's releases, read in the background, and what the latest one changes.

use futures::stream;

use super::advice;
use crate::{
    api::{Name, Problem, RolloutRef},
    page::{Line, Page, Row, Tone},
    rollout::{Counts, Part, Phase, history::History, release::Form, wording},
    systems,
    ui::{context::Context, fetch::Fetch},
};

/// What the releases were read for.
type Stamp = Option<(u64, Phase, Option<Counts>)>;

#[derive(Default)]
pub struct Releases {
    pub history: Option<Result<History, Problem>>,
    reading: Option<Fetch<Result<History, Problem>>>,
    read_for: Option<Stamp>,
    /// How many answers have come.
    pub answers: u64,
}

impl Releases {
    /// Takes in an answer, and reads again if the rollout has moved since.
    pub fn update(&mut self, rollout: &RolloutRef, cx: &Context) {
        if let Some(answer) = self.reading.as_mut().and_then(Fetch::take) {
            self.history = Some(answer);
            self.reading = None;
            self.answers += 1;
        }
        let known = cx.summary(rollout).zip(cx.targets(rollout));
        let stamp = known.map(|(summary, targets)| (targets.versions_key, summary.phase, summary.counts));
        if self.reading.is_none() && self.read_for.replace(stamp) != Some(stamp) {
            let sources = cx.observer().sources().clone();
            let rollout = rollout.clone();
            self.reading = Some(cx.cache.fetches.start(stream::once(async move { sources.history(&rollout).await })));
        }
    }

    /// From the release that this cluster has, or else from the one before the latest.
    fn diff(&self, cluster: Option<&Name>) -> Page {
        let mut page = Page::titled(Line::plain("What the latest release changes"));
        let history = match &self.history {
            None => {
                return Page {
                    rows: vec![Row::Text(Line::faint("Reading the earlier release from a member…"))],
                    ..page
                };
            }
            Some(Err(problem)) => return advice::add_problem(page, problem),
            Some(Ok(history)) => history,
        };
        let mut earlier = history.releases.iter().skip(1).filter(|release| release.form != Form::Partial);
        let own = earlier.clone().find(|release| cluster.is_some_and(|name| release.targets.contains(name)));
        match (history.releases.first(), own.or(earlier.next())) {
            (Some(latest), Some(before)) => {
                page.head = vec![Line::of(Tone::Strong, format!("From {} to {}", before.name, latest.name))];
                match &before.gap {
                    Some(why) => page.text(Tone::Warning, format!("? There is no diff, as {why}.")),
                    None => wording::history::differences(&mut page, &before.content.differences(&latest.content)),
                }
                page
            }
            _ => history.no_earlier.iter().fold(page, advice::add_problem),
        }
    }
}

/// The diff of a release. Its manifests can be large, so it is made again only when they or the second have changed.
#[derive(Default)]
pub struct Changes {
    releases: Releases,
    made_for: Option<(Vec<u64>, i64, Option<Name>)>,
}

impl Changes {
    /// `from` is a target's id. `None` if the page as it stands will do.
    pub fn page(&mut self, rollout: &RolloutRef, from: Option<&Name>, cx: &Context) -> Option<Page> {
        let system = systems::of(rollout);
        let asks_members = system.releases().is_kept_by_members();
        if asks_members {
            self.releases.update(rollout, cx);
        }
        let tables = cx.tables(rollout, &Part::Changes(from.cloned()));
        let report = cx.report(rollout);
        let versions = cx.versions(&report);
        let stamp = cx.targets(rollout).map_or(0, |targets| targets.stamp);
        let changes = tables.iter().map(|table| table.changes).chain([
            self.releases.answers,
            stamp,
            versions.latest_tag().is_some().into(),
        ]);
        let wanted = Some((changes.collect(), cx.now.timestamp(), from.cloned()));
        if std::mem::replace(&mut self.made_for, wanted) == self.made_for {
            return None;
        }
        let mut page = system.changes(cx.moment(), rollout, from, &tables);
        if asks_members {
            let on_hub = std::mem::replace(&mut page, self.releases.diff(from));
            on_hub.head.iter().for_each(|title| page.heading(title.text()));
            page.rows.extend((on_hub.head.is_empty() && !on_hub.rows.is_empty()).then_some(Row::Blank));
            page.rows.extend(on_hub.rows);
        }
        page.head.iter_mut().for_each(|line| *line = line.retold(|text| versions.retell(text)));
        Some(page)
    }
}

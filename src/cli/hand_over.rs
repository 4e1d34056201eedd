//! `rollscope history` with no REF: what the next shift needs to know.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};

use super::{globals::Globals, output, output::Format};
use crate::{
    api::{Failure, Name, Problem, Query, RolloutRef, Time, text, time},
    cluster::Freshness,
    observe::{self, digest::RECENT_SECONDS},
    page::{Line, Page, Tone},
    rollout::{
        Phase, Report,
        activity::{self, Item, What},
        timeline::Happening,
        versions::Versions,
        wording::{activity as wording, look},
    },
    systems,
};

/// The targets of each version, those of the latest first.
fn spread<'a>(report: &'a Report, versions: &Versions) -> Vec<(String, Vec<&'a Name>)> {
    let mut spread = BTreeMap::<_, Vec<_>>::new();
    for target in report.present().filter(|target| !versions.name_of(target).is_empty()) {
        let name = versions.name_of(target);
        spread.entry((versions.latest_tag() != Some(&name), name)).or_default().push(&target.name);
    }
    spread.into_iter().map(|((_, name), targets)| (name, targets)).collect()
}

fn kind_of<'a>(item: &'a Item) -> &'a str {
    match &item.what {
        What::Action { verb, .. } => verb,
        What::Happened(Happening::Pause(_)) => "pause",
        What::Happened(Happening::Phase { phase: Phase::Complete, .. }) => "complete",
        What::Happened(Happening::Phase { .. }) => "failure",
        What::Happened(_) => "release",
    }
}

struct HandOver<'a> {
    since: Time,
    items: Vec<Item<'a>>,
    rollouts: BTreeMap<&'a RolloutRef, (&'a Report, &'a Versions)>,
}

impl HandOver<'_> {
    fn words(&self, item: &Item) -> (String, Line) {
        wording::item(
            item,
            item.rollouts.first().and_then(|rollout| self.rollouts.get(rollout)).map(|(_, versions)| *versions),
        )
    }

    fn paused(&self) -> impl Iterator<Item = &Report> {
        self.rollouts.values().map(|(report, _)| *report).filter(|report| report.summary.phase == Phase::Paused)
    }

    fn page(&self, now: Time) -> Page {
        let mut page = Page::titled(Line::plain(format!("Changes since {}, newest first", time::stamp(self.since))));
        page.columns(&[]);
        for item in activity::folded(&self.items) {
            let (subject, words) = self.words(&item);
            let subject = if let [only] = item.rollouts[..] { only.to_string() } else { subject };
            let at =
                item.at.format(if now - self.since > chrono::TimeDelta::days(1) { "%m-%d %H:%M" } else { "%H:%M:%S" });
            page.cells(vec![Line::faint(at.to_string()), Line::plain(subject), words]);
        }
        if self.items.is_empty() {
            page.text(Tone::Plain, "The hub remembers none.");
        }
        page.heading("Versions");
        page.columns(&[]);
        for (rollout, (report, versions)) in &self.rollouts {
            let each = spread(report, versions)
                .into_iter()
                .map(|(name, targets)| format!("{name} on {}", text::some_of(targets, 3)));
            let each = Some(each.collect::<Vec<_>>().join("; ")).filter(|words| !words.is_empty());
            page.cells(vec![
                Line::plain(rollout.to_string()),
                look::phase_label(&report.summary, report.is_failing()),
                Line::plain(each.unwrap_or("?".to_owned())),
            ]);
        }
        page.heading("Paused");
        page.columns(&[]);
        for Report { summary, .. } in self.paused() {
            page.cells(vec![Line::plain(summary.rollout.to_string()), Line::plain(look::reason(summary, now))]);
        }
        if self.paused().next().is_none() {
            page.text(Tone::Plain, "Nothing is paused.");
        }
        page
    }

    fn document(&self, now: Time) -> Value {
        let item = |item: &Item| {
            let (subject, words) = self.words(item);
            let message = words.text().split_once(' ').map(|(_glyph, words)| words.to_owned());
            json!({"at": time::stamp(item.at), "ref": item.rollouts.first(), "name": subject, "type": kind_of(item), "message": message})
        };
        let running = self.rollouts.iter().flat_map(|(rollout, (report, versions))| {
            spread(report, versions)
                .into_iter()
                .map(move |(name, targets)| json!({"ref": rollout, "version": name, "targets": targets}))
        });
        let paused = self.paused().map(|Report { summary, .. }| json!({"ref": summary.rollout, "reason": summary.reason, "pauses": summary.pauses}));
        let mut document = output::envelope(now, self.items.iter().map(item).collect::<Vec<_>>());
        document["since"] = time::stamp(self.since).into();
        document["versions"] = running.collect();
        document["paused"] = paused.collect();
        document
    }
}

pub async fn run(globals: &Globals, back: Option<Duration>) -> Result<(), Problem> {
    let loaded = globals.read(None).await?.with_evidence().await;
    let reader = &*loaded.source.reader;
    let now = loaded.now;
    let since = time::after(now, -back.map_or(RECENT_SECONDS, |back| back.as_secs().min(1 << 32).cast_signed()));
    let reports: Vec<_> = loaded.rollouts.iter().map(|rollout| loaded.report(rollout)).collect();
    let versions = observe::versions(reader, loaded.moment(), &reports).await;
    let mut entries = Vec::new();
    for report @ Report { summary, .. } in &reports {
        let dates = systems::of(&summary.rollout).releases().dates(&loaded.state, &summary.rollout);
        entries.extend(activity::remembered(report, dates).into_iter().map(|entry| (&summary.rollout, entry)));
    }
    entries.retain(|(_, entry)| entry.at <= now);
    entries.sort_by_key(|(_, entry)| entry.at);
    let events = reader.list(&Query::actions().within(loaded.scope.namespace()), Freshness::Cached).await;
    let entries = entries.iter().map(|(rollout, entry)| (*rollout, entry));
    let hand_over = HandOver {
        since,
        items: activity::merged(entries, events.iter().flatten(), since),
        rollouts: reports.iter().zip(&versions).map(|pair| (&pair.0.summary.rollout, pair)).collect(),
    };
    match globals.format() {
        Format::Table => output::pages([hand_over.page(now)])?,
        format => output::document(format, &hand_over.document(now))?,
    }
    if let Some(failure) = events.as_ref().err().filter(|failure| **failure != Failure::NotInDump) {
        output::remark(&format!("warning: steps, resumes and undos are left out, as Events cannot be read: {failure}"));
    }
    loaded.finish(reports.iter().flat_map(|report| &report.summary.causes))
}

//! The tabs under a rollout's targets. Only the open one is worked out, and only it reads anything.

use futures::StreamExt;

use crate::{
    api::{Name, Query},
    page::{Line, Page, Tone},
    rollout::{Target, wording},
    systems,
    ui::{
        context::Context,
        fetch::Fetch,
        offers,
        panes::{self, answer, releases::Changes},
        screens::rollout_head::Seen,
        widgets::{Panes, Size},
    },
};

const CONDITIONS: usize = 1;
const PODS: usize = 2;
pub const DIFF: usize = 3;
const DRIFT: usize = 4;
const EVENTS: usize = 5;
const BUDGET: usize = 6;
pub const RUN: usize = 7;
pub const ANSWER: usize = 8;
pub const NAMES: [&str; 8] = ["Conditions", "Pods", "Diff", "Drift", "Events", "Budget", "Run", "Answer"];

#[derive(Default)]
pub struct Tabs {
    changes: Changes,
    /// With the target's name.
    pods: Option<(Name, Fetch)>,
    /// The id of the target that they show.
    shown: Option<Name>,
    pub awaits_rest: bool,
}

pub fn offered(seen: &Seen) -> Vec<usize> {
    let is_offered = |tab: &usize| match *tab {
        DRIFT => seen.rollout().kind.targets_clusters(),
        RUN => !seen.report.stages.is_empty() || seen.report.summary.counts.is_none(),
        _ => true,
    };
    (CONDITIONS..=RUN).filter(is_offered).collect()
}

fn drift(seen: &Seen, target: &Target, cx: &Context) -> Page {
    let rollout = seen.rollout();
    let mut page = Page::titled(Line::of(Tone::Strong, &target.name));
    let report =
        systems::of(rollout).clusters().and_then(|clusters| clusters.drift(cx.moment(), rollout)).unwrap_or_default();
    for mut group in report.groups {
        group.clusters.retain(|cluster| cluster.name == target.name);
        if !group.clusters.is_empty() {
            page.heading(format!("{}  {}", group.manifest, group.path));
            wording::drift::values(&mut page, &group, cx.now);
        }
    }
    if page.rows.is_empty() {
        page.text(
            Tone::Plain,
            if report.is_blind { "Nothing has been compared there." } else { "No drift is reported there." },
        );
    }
    report.blind_spots.iter().for_each(|spot| page.text(Tone::Faint, format!("· {spot}")));
    page
}

impl Tabs {
    /// `None` if the page as it stands will do.
    fn pods(&mut self, seen: &Seen, target: &Target, cx: &Context) -> Option<Page> {
        if let Some((_, fetch)) = self.pods.as_mut().filter(|(name, _)| *name == target.name) {
            return fetch.take();
        }
        self.awaits_rest = cx.moving;
        self.pods = (!cx.moving).then(|| {
            let pages =
                panes::pods::of_target(cx.observer().sources().clone(), seen.rollout().clone(), target.name.clone());
            (target.name.clone(), cx.cache.fetches.start(pages.boxed()))
        });
        let mut page = Page::titled(Line::of(Tone::Strong, &target.name));
        page.text(Tone::Faint, "Reading…");
        Some(page)
    }

    pub fn fill(&mut self, panes: &mut Panes, seen: &Seen, target: Option<&Target>, size: Size, cx: &Context) {
        let Seen { report, versions } = seen;
        let rollout = seen.rollout();
        let open = panes.open_tab;
        let answer =
            || answer::page(&report.summary, Some((report, versions)), offers::keys(&report.summary, versions, cx), cx);
        if std::mem::replace(&mut self.shown, target.map(|target| target.id.clone())) != self.shown {
            panes.documents[CONDITIONS..=DRIFT].iter_mut().for_each(|document| document.rewind());
        }
        self.awaits_rest = false;
        self.pods.take_if(|_| open != PODS);
        let page = match (open, target) {
            (BUDGET, _) => Some(panes::rollout::budget(report)),
            (EVENTS, _) => {
                let events = cx.cache.table(cx.observer(), Query::events_about(&rollout.key));
                Some(panes::events::page(rollout.kind.kind(), &rollout.key, events, cx.now))
            }
            (RUN, _) => systems::of(rollout)
                .staged_runs(cx.observer().state(), rollout)
                .and_then(|runs| runs.page(cx.moment(), rollout)),
            (DIFF, _) => {
                self.changes.page(rollout, target.filter(|target| !target.updated).map(|target| &target.id), cx)
            }
            (PODS, Some(target)) => self.pods(seen, target, cx),
            (DRIFT, Some(target)) => Some(drift(seen, target, cx)),
            (_, Some(target)) => Some(panes::target::page(report, target, cx)),
            (_, None) => Some(answer()),
        };
        page.into_iter().for_each(|page| panes.documents[open].show(page));
        if size == Size::Wide {
            panes.documents[ANSWER].show(answer());
        }
    }
}

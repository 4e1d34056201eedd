//! Drift across the fleet, and what the reports cannot show.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::{RolloutRef, Time, text, time},
    page::{Line, Link, Page, Tone, parts},
    rollout::{DriftGroup, DriftReport, Finding},
};

#[derive(Debug, Clone, Default)]
pub struct Drifts {
    pub groups: Vec<DriftGroup>,
    blind_spots: BTreeMap<&'static str, BTreeSet<RolloutRef>>,
    pub any_checked: bool,
}

impl Drifts {
    /// A rollout has no report if its system does not look for drift.
    pub fn of<'a>(reports: impl IntoIterator<Item = (&'a RolloutRef, Option<DriftReport>)>) -> Self {
        let mut drifts = Self::default();
        for (rollout, report) in reports {
            drifts.any_checked |= report.as_ref().is_some_and(|report| !report.is_blind);
            let report = report.unwrap_or(DriftReport {
                groups: Vec::new(),
                is_blind: true,
                blind_spots: vec!["not checked, because it is not placed on other clusters"],
            });
            drifts.groups.extend(report.groups);
            for spot in report.blind_spots {
                drifts.blind_spots.entry(spot).or_default().insert(rollout.clone());
            }
        }
        drifts
    }

    pub fn warnings(&self) -> Vec<String> {
        self.blind_spots.iter().map(|(spot, rollouts)| format!("{}: {spot}", text::some_of(rollouts, 3))).collect()
    }

    pub fn page(&self, now: Time) -> Page {
        let tally = if self.any_checked {
            format!("{} reported", text::count(self.groups.len(), "field"))
        } else {
            "nothing was checked".to_owned()
        };
        let mut page = Page::titled(Line::of(Tone::Strong, "Drift").and(Tone::Faint, format!("  {tally}")));
        for group in &self.groups {
            let finding = if group.finding == Finding::Drift { "drift" } else { "diff" };
            page.heading(format!("{}  {}  {} ({finding})", group.rollout, group.manifest, group.path));
            values(&mut page, group, now);
        }
        if !self.blind_spots.is_empty() {
            page.heading("What this cannot show");
        }
        for warning in self.warnings() {
            page.text(Tone::Faint, format!("  {warning}"));
        }
        page
    }
}

pub fn value(text: &str, tone: Tone) -> Line {
    if text.is_empty() { Line::faint("(absent)") } else { Line::of(tone, text) }
}

/// What the hub and each cluster have in one field.
pub fn values(page: &mut Page, group: &DriftGroup, now: Time) {
    page.columns(&["  CLUSTER", "HUB", "MEMBER", "FIRST SEEN", ""]);
    for cluster in &group.clusters {
        let editor = cluster.editor.as_ref().map(|editor| {
            let when = editor.at.map(|at| format!(" {} ago", time::age(at, now))).unwrap_or_default();
            format!("set by {}{when}", editor.manager)
        });
        let warning = cluster.overwritten_by_update.then(|| "the next update overwrites this".to_owned());
        let warning = editor.into_iter().chain(warning).collect::<Vec<_>>().join("; ");
        page.link(
            Link::Target(group.rollout.clone(), cluster.target.clone()),
            vec![
                Line::plain(format!("  {}", cluster.name)),
                value(&cluster.hub, Tone::Plain),
                value(&cluster.member, Tone::Warning),
                parts::age(cluster.first_seen, now),
                Line::of(Tone::Warning, warning),
            ],
        );
    }
}

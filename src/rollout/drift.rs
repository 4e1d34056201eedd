//! Drifts and diffs across the fleet, grouped by manifest and field.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Moment;
use crate::{
    api::{Name, RolloutKind, RolloutRef, Time, kubefleet::*, secrets, text},
    page::{Line, Link, Page, Part, Tone, parts},
    state::kubefleet::Family,
    systems::kubefleet::decide::rolling_update::{Decision, Role},
};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct DriftGroup {
    #[serde(rename = "ref")]
    pub rollout: RolloutRef,
    #[serde(rename = "type")]
    pub finding: FindingType,
    pub manifest: String,
    pub path: Name,
    pub clusters: Vec<Drifted>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Drifted {
    pub name: Name,
    pub hub: String,
    pub member: String,
    pub first_seen: Option<Time>,
    /// An update is pending there, and applying it undoes the member's value.
    pub overwritten_by_update: bool,
    #[serde(skip)]
    binding: Name,
}

#[derive(Debug, Clone, Default)]
pub struct Drifts {
    pub groups: Vec<DriftGroup>,
    /// Why an absence of drift proves less than it seems to, and of which rollouts that is true.
    pub blind_spots: BTreeMap<&'static str, BTreeSet<RolloutRef>>,
}

impl Drifts {
    pub fn of<'a>(moment: Moment, rollouts: impl IntoIterator<Item = &'a RolloutRef>) -> Self {
        let mut drifts = Self::default();
        for rollout in rollouts
            .into_iter()
            .filter(|rollout| matches!(rollout.kind, RolloutKind::ClusterPlacement | RolloutKind::Placement))
        {
            let family = Family::of(moment.state, &rollout.key).ok();
            if let Some(family) = &family {
                drifts.groups.extend(groups(family, moment.now));
            }
            for spot in blind_spots(family.as_ref(), moment.now) {
                drifts.blind_spots.entry(spot).or_default().insert(rollout.clone());
            }
        }
        drifts
    }

    pub fn warnings(&self) -> Vec<String> {
        self.blind_spots.iter().map(|(spot, rollouts)| format!("{}: {spot}", text::some_of(rollouts, 3))).collect()
    }

    pub fn page(&self, now: Time) -> Page {
        let mut page = Page::titled(
            Line::of(Tone::Strong, "Drift")
                .and(Tone::Faint, format!("  {} reported", text::count(self.groups.len(), "field"))),
        );
        for group in &self.groups {
            page.heading(format!("{}  {}  {} ({})", group.rollout, group.manifest, group.path, group.finding));
            page.columns(&["CLUSTER", "HUB", "MEMBER", "FIRST SEEN", ""]);
            for cluster in &group.clusters {
                let warning = if cluster.overwritten_by_update { "the next update overwrites this" } else { "" };
                page.link(
                    Link::Within(group.rollout.clone(), Part::Target(cluster.binding.clone())),
                    vec![
                        Line::plain(&cluster.name),
                        value(&cluster.hub, Tone::Plain),
                        value(&cluster.member, Tone::Warning),
                        parts::age(cluster.first_seen, now),
                        Line::of(Tone::Warning, warning),
                    ],
                );
            }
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

fn groups(family: &Family, now: Time) -> Vec<DriftGroup> {
    if family.bindings.iter().all(|binding| binding.findings().next().is_none()) {
        return Vec::new();
    }
    let applies = family.placement.apply_strategy().method != ApplyMethod::ReportDiff;
    let mut fields = BTreeMap::<_, Vec<Drifted>>::new();
    let decision = Decision::of(family, family.placement.budget(), now);
    for slot in &decision.slots {
        for (finding, found) in slot.binding.findings() {
            for difference in &found.findings.differences {
                let shown = |value| secrets::shown_value(&found.identity.kind, &difference.path, value).to_owned();
                fields.entry((found.identity.to_string(), difference.path.clone(), finding)).or_default().push(
                    Drifted {
                        name: slot.cluster().clone(),
                        hub: shown(&difference.value_in_hub),
                        member: shown(&difference.value_in_member),
                        first_seen: found.findings.first_seen,
                        binding: slot.name().clone(),
                        overwritten_by_update: applies
                            && finding == FindingType::Drift
                            && matches!(slot.role, Role::Update | Role::FailedUpdate),
                    },
                );
            }
        }
    }
    fields
        .into_iter()
        .map(|((manifest, path, finding), clusters)| DriftGroup {
            rollout: family.reference(),
            finding,
            manifest,
            path,
            clusters,
        })
        .collect()
}

fn blind_spots(family: Option<&Family>, now: Time) -> Vec<&'static str> {
    let Some(family) = family.filter(|family| family.gaps.is_empty()) else {
        return vec!["unknown, as some of its data could not be read"];
    };
    let strategy = family.placement.apply_strategy();
    let applies = strategy.method != ApplyMethod::ReportDiff;
    let hidden =
        applies && strategy.when_to_apply == WhenToApply::Always && strategy.comparison_option == Comparison::Partial;
    let silent = |binding: &std::sync::Arc<Binding>| {
        family.cluster(binding.cluster()).is_some_and(|cluster| matches!(cluster.heartbeat(now), Heartbeat::Stale(_)))
    };
    [
        (hidden, "whenToApply Always with PartialComparison overwrites drift and never reports it; use IfNotDrifted or FullComparison"),
        (!hidden && strategy.comparison_option == Comparison::Partial, "PartialComparison ignores fields that were added on a member"),
        (applies && strategy.when_to_take_over == WhenToTakeOver::Never, "objects that were not taken over are not checked"),
        (family.bindings.iter().any(silent), "an agent is silent, so its cluster shows only what it last reported"),
    ].into_iter().filter_map(|(holds, spot)| holds.then_some(spot)).collect()
}

//! The drifts and diffs that the bindings of a placement report.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    api::{RolloutRef, Time, kubefleet::*, secrets},
    rollout::{DriftGroup, DriftReport, Drifted, Finding, Moment},
    state::{Answers, kubefleet::Family},
    systems::kubefleet::decide::rolling_update::{Decision, Role},
};

pub fn report(moment: Moment, rollout: &RolloutRef) -> DriftReport {
    let family = Family::of(moment.state, &rollout.key).ok();
    DriftReport {
        groups: family.iter().flat_map(|family| groups(family, moment.now)).collect(),
        is_blind: family.is_none(),
        blind_spots: blind_spots(family.as_ref(), moment.now),
    }
}

fn groups(family: &Family, now: Time) -> Vec<DriftGroup> {
    if family.bindings.iter().all(|binding| binding.findings().next().is_none()) {
        return Vec::new();
    }
    let applies = family.placement.apply_strategy().method != ApplyMethod::ReportDiff;
    let mut fields = BTreeMap::<_, Vec<Drifted>>::new();
    let decision = Decision::of(family, family.placement.budget(), now);
    let answers = Answers::of(family.state, &family.reference());
    for slot in &decision.slots {
        for (finding, found) in slot.binding.findings() {
            let live = answers.about(slot.cluster(), slot.binding.meta.generation, &found.identity).live();
            for difference in &found.findings.differences {
                let shown = |value| secrets::shown_value(&found.identity.kind, &difference.path, value);
                fields
                    .entry((found.identity.to_string(), difference.path.clone(), finding, found.identity.clone()))
                    .or_default()
                    .push(Drifted {
                        name: slot.cluster().clone(),
                        hub: shown(&difference.value_in_hub),
                        member: shown(&difference.value_in_member),
                        first_seen: found.findings.first_seen,
                        editor: live.and_then(|live| {
                            live.edits.iter().find(|edit| edit.overlaps(&difference.path))?.editor.clone()
                        }),
                        target: slot.name().clone(),
                        is_delivered: true,
                        overwritten_by_update: applies
                            && finding == FindingType::Drift
                            && matches!(slot.role, Role::Update | Role::FailedUpdate),
                    });
            }
        }
    }
    fields
        .into_iter()
        .map(|((manifest, path, finding, identity), clusters)| DriftGroup {
            rollout: family.reference(),
            finding: if finding == FindingType::Drift { Finding::Drift } else { Finding::Diff },
            manifest,
            identity,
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
    let silent = |binding: &Arc<Binding>| {
        family.cluster(binding.cluster()).is_some_and(|cluster| matches!(cluster.heartbeat(now), Heartbeat::Stale(_)))
    };
    [
        (hidden, "whenToApply Always with PartialComparison overwrites drift and never reports it; use IfNotDrifted or FullComparison"),
        (!hidden && strategy.comparison_option == Comparison::Partial, "PartialComparison ignores fields that were added on a member"),
        (applies && strategy.when_to_take_over == WhenToTakeOver::Never, "objects that were not taken over are not checked"),
        (family.bindings.iter().any(silent), "an agent is silent, so its cluster shows only what it last reported"),
    ].into_iter().filter_map(|(holds, spot)| holds.then_some(spot)).collect()
}

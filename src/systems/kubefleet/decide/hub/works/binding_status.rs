//! A binding's status, from those of its Works.

use serde_json::json;

use super::{findings, render::WorkError};
use crate::{
    api::{
        Condition, Conditions, Time, Write,
        go_json::list_or_null,
        kubefleet::{condition::*, *},
    },
    state::{State, kubefleet::Family},
    systems::kubefleet::decide::revision::Revision,
};

/// How far the Works are from what the binding asks for.
pub enum Progress<'a> {
    Failed(WorkError),
    /// This pass writes the Works, so their status describes an older spec.
    Writing,
    InStep(Vec<&'a Work>),
}

/// Whether the work stage has written a status for the binding's current generation.
pub fn is_reported(binding: &Binding) -> bool {
    binding.fresh(OVERRIDDEN).is_some()
}

pub fn write(state: &State, binding: &Binding, progress: &Progress, now: Time) -> Option<Write> {
    let old = &binding.status;
    let generation = binding.meta.generation;
    // `unavailablePeriodSeconds` counts from `lastTransitionTime`, so that must restart with each generation.
    let stamp = |new: Condition| {
        let same = binding.fresh(&new.name).filter(|old| (old.status, &old.reason) == (new.status, &new.reason));
        let since = same.and_then(|old| old.last_transition_time).unwrap_or(now);
        new.observed(generation, since)
    };
    let ours = [OVERRIDDEN, WORK_SYNCHRONIZED, APPLIED, AVAILABLE, DIFF_REPORTED];
    let mut others: Conditions = old.conditions.iter().filter(|one| !ours.contains(&&*one.name)).cloned().collect();
    if let Some(started) = started(state, binding, now) {
        others.set(started);
    }
    let conditions = conditions(binding, progress);
    let reason = format!("{}: {}", binding.cluster(), conditions.last().map_or("", |last| &last.reason));
    let mut new = BindingStatus {
        conditions: others.iter().cloned().chain(conditions.into_iter().map(stamp)).collect(),
        ..Default::default()
    };
    if let Progress::InStep(works) = progress {
        findings::gather(&mut new, works);
    }
    let lists = findings::to_json_lists(&new);
    if new.conditions == old.conditions && lists == findings::to_json_lists(old) {
        return None;
    }
    let mut status = json!({ "conditions": new.conditions });
    for (field, entries) in findings::LISTS.into_iter().zip(lists) {
        status[field] = list_or_null(&entries);
    }
    Some(Write::patch_status(binding.kind(), &binding.meta, status, reason))
}

/// The `RolloutStarted` condition, if the rollout has just updated the binding. It carries the time of that update.
fn started(state: &State, binding: &Binding, now: Time) -> Option<Condition> {
    if binding.spec.state != BindingState::Bound || binding.fresh(ROLLOUT_STARTED).is_some() {
        return None;
    }
    let placement = binding.meta.key().sibling(binding.meta.labels.get(label::PARENT)?);
    let family = Family::of(state, &placement).ok().filter(|family| !family.placement.is_external())?;
    let family = Family { is_run_by_us: true, ..family };
    let is_current = Revision::desired(&family, &family.overrides(), binding.cluster())?.is_in(&binding.spec);
    let moved = binding.meta.managers.edited.map_or(now, |edited| edited.min(now));
    is_current.then(|| {
        Condition::new(ROLLOUT_STARTED, true, "RolloutStarted", "The binding is on the latest resources")
            .observed(binding.meta.generation, moved)
    })
}

fn conditions(binding: &Binding, progress: &Progress) -> Vec<Condition> {
    let spec = &binding.spec;
    let overridden =
        match spec.cluster_resource_override_snapshots.is_empty() && spec.resource_override_snapshots.is_empty() {
            true => Condition::new(OVERRIDDEN, true, "NoOverrideSpecified", "No override applies"),
            false => Condition::new(OVERRIDDEN, true, "OverriddenSucceeded", "The overrides were applied"),
        };
    let works = match progress {
        Progress::Failed(WorkError::Override(why)) => {
            return vec![Condition::new(OVERRIDDEN, false, "OverriddenFailed", why.as_str())];
        }
        Progress::Failed(WorkError::Sync(why)) => {
            return vec![overridden, Condition::new(WORK_SYNCHRONIZED, false, "SyncWorkFailed", why.as_str())];
        }
        Progress::Writing => None,
        Progress::InStep(works) => Some(&works[..]),
    };
    let mut conditions =
        vec![overridden, Condition::new(WORK_SYNCHRONIZED, true, "AllWorkSynced", "Every Work is up to date")];
    if spec.apply_strategy.is_some_and(|strategy| strategy.method == ApplyMethod::ReportDiff) {
        conditions.push(DIFF.of(works));
        return conditions;
    }
    let applied = APPLY.of(works);
    let available = works.filter(|_| applied.is_true()).map(availability);
    conditions.extend([applied].into_iter().chain(available));
    conditions
}

fn current_condition<'a>(work: &'a Work, name: &str) -> Option<&'a Condition> {
    work.status.conditions.fresh(name, work.meta.generation)
}

/// A condition that holds for the binding when it holds for every Work, with its reasons.
struct Aggregate {
    name: &'static str,
    done: (&'static str, &'static str),
    pending: &'static str,
    failed: &'static str,
}

const APPLY: Aggregate = Aggregate {
    name: APPLIED,
    done: ("AllWorkHaveBeenApplied", "Every Work is applied"),
    pending: "ApplyInProgress",
    failed: "NotAllWorkHaveBeenApplied",
};
const AVAILABILITY: Aggregate = Aggregate {
    name: AVAILABLE,
    done: ("AllWorkAreAvailable", "Every Work is available"),
    pending: "NotAllWorkAreAvailable",
    failed: "NotAllWorkAreAvailable",
};
const DIFF: Aggregate = Aggregate {
    name: DIFF_REPORTED,
    done: ("AllWorkHaveDiffReported", "Every Work has been compared"),
    pending: "DiffReportInProgress",
    failed: "NotAllWorkHaveDiffReported",
};

impl Aggregate {
    fn of(&self, works: Option<&[&Work]>) -> Condition {
        let name = self.name;
        if let Some(work) =
            works.into_iter().flatten().find(|work| current_condition(work, name).is_some_and(Condition::is_false))
        {
            return Condition::new(name, false, self.failed, format!("Work {} reports {name}=False", work.meta.name));
        }
        match works
            .is_some_and(|works| works.iter().all(|work| current_condition(work, name).is_some_and(Condition::is_true)))
        {
            true => Condition::new(name, true, self.done.0, self.done.1),
            false => Condition::new(name, false, self.pending, "The member agent has yet to report"),
        }
    }
}

fn availability(works: &[&Work]) -> Condition {
    let available = AVAILABILITY.of(Some(works));
    let untrackable =
        |one: &Condition| matches!(&*one.reason, "WorkNotTrackable" | "SomeManifestsAreNotAvailabilityTrackable");
    if available.is_true() && works.iter().any(|work| current_condition(work, AVAILABLE).is_some_and(untrackable)) {
        return Condition::new(
            AVAILABLE,
            true,
            "NotAllWorkAreAvailabilityTrackable",
            "The availability of some resources cannot be tracked",
        );
    }
    available
}

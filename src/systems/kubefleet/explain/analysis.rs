//! One placement, worked out once for everything that is said about it.

use std::sync::Arc;

use super::{
    edits::{self, Edit, HubObjects},
    examiner::Examiner,
    health::Health,
};
use crate::{
    api::{Problem, RolloutRef, Time, kubefleet::*, time},
    rollout::{Counts, Moment},
    state::{Gap, kubefleet::Family},
    systems::kubefleet::{
        act::{pause, pause::PauseState},
        decide::{
            policy_snapshot,
            rolling_update::{Category, ClassifiedBinding, Decision, Gate, Role},
        },
    },
};

pub struct Analysis<'a> {
    pub moment: Moment<'a>,
    pub rollout: RolloutRef,
    pub family: Family<'a>,
    /// With the live budget.
    pub decision: Decision,
    pub pause: Result<PauseState, Problem>,
    pub hub_objects: HubObjects,
    /// An edit to a selected object or an override that no snapshot holds.
    pub edit: Option<Edit>,
    /// After a run has gone back, the snapshot that it left. `family.latest` is then the one that it went back to.
    pub abandoned: Option<&'a ResourceSnapshot>,
    /// One for each of the decision's slots.
    health: Vec<Health>,
}

/// The earlier snapshot that the present run was made for, although the latest one already existed.
fn rollback<'a>(family: &Family<'a>) -> Option<&'a Arc<ResourceSnapshot>> {
    if !family.placement.is_external() {
        return None;
    }
    let run = family.run()?;
    let latest = family.latest?;
    let index = run.spec.resource_snapshot_index.parse().ok().filter(|index| Some(*index) < latest.index())?;
    let is_deliberate = run.meta.creation_timestamp >= latest.meta.creation_timestamp && run.failure().is_none();
    family
        .resource_snapshots()
        .find(|snapshot| is_deliberate && snapshot.is_master() && snapshot.index() == Some(index))
}

impl<'a> Analysis<'a> {
    pub fn of(moment: Moment<'a>, rollout: &RolloutRef) -> Result<Self, Gap> {
        let mut family = Family::of(moment.state, &rollout.key)?.after_undo();
        let hub_objects = edits::compare(&family);
        let abandoned = rollback(&family).and_then(|earlier| family.latest.replace(earlier)).map(|latest| &**latest);
        let edit = match &hub_objects {
            // After a rollback the hub's objects are fixed at leisure, and no run owes them anything yet.
            HubObjects::Edited(edit) if abandoned.is_none() => Some(edit.clone()),
            _ => edits::of_overrides(&family),
        };
        let decision = Decision::of(&family, family.placement.budget(), moment.now);
        let mut examiner = Examiner::new(&family, moment);
        let health = decision.slots.iter().map(|slot| {
            let health = Health::of(&slot.binding, slot.readiness, moment);
            let evidence = examiner.examine(&slot.binding, &health, slot.role == Role::UpToDate);
            health.with_evidence(evidence, &slot.binding, moment)
        });
        let health = health.collect();
        Ok(Self {
            moment,
            rollout: rollout.clone(),
            pause: pause::pause_state(&family.placement),
            hub_objects,
            edit,
            abandoned,
            family,
            decision,
            health,
        })
    }

    pub fn slots(&self) -> impl Iterator<Item = (&ClassifiedBinding, &Health)> {
        self.decision.slots.iter().zip(&self.health)
    }

    /// What moves although it is paused. Our own loop moves nothing then.
    pub fn leaking(&self) -> Vec<&ClassifiedBinding> {
        if self.family.placement.meta.managers.status_by_rollscope { Vec::new() } else { self.decision.moving() }
    }

    /// The budget that applies once any pause is over.
    pub fn own_budget(&self) -> Budget {
        if let Ok(PauseState::Paused { budget, .. }) = self.pause { budget } else { self.decision.budget }
    }

    pub fn counts(&self) -> Counts {
        let slots = &self.decision.slots;
        let delivered = self.slots().filter(|(slot, health)| {
            slot.is_in(Category::UpToDate) && slot.is_in(Category::Ready) && health.has_nothing_left()
        });
        let (done, unchecked): (Vec<_>, Vec<_>) =
            delivered.partition(|(_, health)| health.evidence.unchecked.is_empty());
        Counts {
            total: self.decision.target as usize,
            updated: self.decision.count(Category::UpToDate),
            done: done.len(),
            unchecked: unchecked.len(),
            drifted: Some(slots.iter().filter(|slot| slot.binding.findings().next().is_some()).count()),
        }
    }

    /// How many clusters the scheduler has yet to find. PickAll has none to find once it has run.
    pub fn shortfall(&self) -> i64 {
        let unscheduled = self.family.placement.policy().method() == PlacementType::All
            && self.decision.target == 0
            && !self.family.placement.fresh(condition::SCHEDULED).is_some_and(|scheduled| scheduled.is_true());
        (self.decision.target - self.decision.count(Category::Targeted) as i64).max(unscheduled.into())
    }

    /// Whether every wanted target is done under `decision`, which may be for a later moment.
    pub fn is_finished(&self, decision: &Decision) -> bool {
        let done = |(slot, health): (&ClassifiedBinding, &Health)| {
            slot.role == Role::UpToDate
                && ((slot.is_in(Category::Ready) && health.has_nothing_left()) || health.has_only_drifted())
        };
        self.shortfall() == 0
            && decision.slots.len() as i64 == decision.target
            && decision.slots.iter().zip(&self.health).all(done)
            && !matches!(decision.gate, Some(Gate::Deleting | Gate::NoSnapshot))
            && self.pending_revision().is_none()
            && self
                .family
                .placement
                .fresh(condition::SCHEDULED)
                .is_none_or(|scheduled| scheduled.reason != "InvalidResourceSelectors")
    }

    /// An edit that the hub has yet to turn into a snapshot.
    pub fn pending_revision(&self) -> Option<String> {
        self.pending_edit().or_else(|| {
            let policy = self.family.latest_policy()?;
            (policy.spec.policy_hash != *stored_hash(&policy_snapshot::hash(&self.family.placement)))
                .then(|| "a changed policy has no snapshot yet".to_owned())
        })
    }

    /// As `pending_revision`, for the selected objects and the overrides only.
    pub fn pending_edit(&self) -> Option<String> {
        match &self.edit {
            Some(edit) => Some(format!("{}, and no snapshot holds that yet", edit.what)),
            None if let Some(what) = self.family.unfinished_snapshot() => Some(what),
            // The mark stays if the edit is undone, so an old one means nothing.
            None => self
                .marked()
                .filter(|at| self.moment.now < mark_expiry(*at, self.moment))
                .map(|_| "an edit is waiting to be snapshotted".to_owned()),
        }
    }

    /// When the hub saw an edit that it has not snapshotted, unless the objects show that it was undone.
    pub fn marked(&self) -> Option<Time> {
        if self.hub_objects != HubObjects::Same && self.abandoned.is_none() {
            self.family.latest?.change_detected()
        } else {
            None
        }
    }

    /// What the status has not caught up with.
    pub fn unobserved(&self) -> Option<String> {
        let placement = &self.family.placement;
        let scheduled = placement.status.conditions.get(&placement.condition_type(condition::SCHEDULED));
        let generation = placement.meta.generation;
        match scheduled {
            Some(scheduled) if scheduled.observed_generation != generation => {
                Some(format!("the hub has seen generation {} of {generation}", scheduled.observed_generation))
            }
            Some(scheduled) if scheduled.reason == "SchedulePending" => {
                Some("the scheduler is still at work".to_owned())
            }
            None if generation > 1 => Some(format!("the hub has not reported on generation {generation}")),
            _ if self.decision.gate == Some(Gate::ApplyStrategy) => Some(Gate::ApplyStrategy.explain()),
            _ => self.pending_revision(),
        }
    }

    /// The times of everything to which a controller should react. A timer or a skewed clock puts some in the future.
    pub fn activity(&self) -> impl Iterator<Item = Time> {
        let family = &self.family;
        let bindings = self.slots().flat_map(|(slot, _)| {
            let released = slot
                .binding
                .fresh(condition::AVAILABLE)
                .filter(|available| available.reason.contains("Trackable"))
                .and_then(|available| available.last_transition_time);
            [
                slot.binding.meta.last_change(),
                slot.binding.status.conditions.last_transition(),
                released.map(|since| time::after(since, self.decision.budget.unavailable_period)),
            ]
        });
        let overrides = family.overrides().into_iter().map(|snapshot| snapshot.meta.creation_timestamp);
        let own = [
            self.edit.as_ref().and_then(|edit| edit.at),
            family.placement.meta.last_change(),
            family.placement.status.conditions.last_transition(),
            family.latest.and_then(|latest| latest.meta.creation_timestamp.max(latest.change_detected())),
        ];
        let run = family.run().into_iter().flat_map(|run| {
            let approval = run.current_stage().and_then(|stage| stage.pending_approval());
            let approval = approval.and_then(|task| family.approval(&task.approval_request_name));
            let stages = run.status.stages.iter().map(|stage| stage.conditions.last_transition().max(stage.start_time));
            [
                run.meta.last_change(),
                run.status.conditions.last_transition(),
                stages.max().flatten(),
                approval.and_then(|approval| approval.status.conditions.last_transition()),
                run.current_stage().and_then(|stage| run.timer(stage)).map(|(_, until)| until),
            ]
        });
        bindings.chain(overrides).chain(own).chain(run).flatten()
    }

    /// The first untrackable wait whose end lets something move, or finishes the rollout.
    pub fn release(&self) -> Option<(Time, &ClassifiedBinding, Decision)> {
        let timers = self.decision.timers();
        let after =
            |until: Time| Decision::of(&self.family, self.decision.budget, until + chrono::TimeDelta::milliseconds(1));
        // Each timer that ends only adds to what is ready, so the answer is monotonic.
        let first = timers.partition_point(|(until, _)| {
            let then = after(*until);
            then.moving().is_empty() && !self.is_finished(&then)
        });
        timers.get(first).map(|(until, slot)| (*until, *slot, after(*until)))
    }
}

/// The hub snapshots an edit within 30 s by default; its flags allow far longer.
pub fn mark_expiry(marked: Time, moment: Moment) -> Time {
    time::after(marked, moment.stuck_after.max(300))
}

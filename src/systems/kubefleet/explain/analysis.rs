//! One placement, worked out once for everything that is said about it.

use super::health::Health;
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
    /// One for each of the decision's slots.
    health: Vec<Health>,
}

impl<'a> Analysis<'a> {
    pub fn of(moment: Moment<'a>, rollout: &RolloutRef) -> Result<Self, Gap> {
        let family = Family::of(moment.state, &rollout.key)?;
        let decision = Decision::of(&family, family.placement.budget(), moment.now);
        let health = decision.slots.iter().map(|slot| Health::of(&slot.binding, slot.readiness, moment)).collect();
        Ok(Self {
            moment,
            rollout: rollout.clone(),
            pause: pause::pause_state(&family.placement),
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
        Counts {
            total: self.decision.target as usize,
            updated: self.decision.count(Category::UpToDate),
            done: self.decision.members(Category::UpToDate).filter(|slot| slot.is_in(Category::Ready)).count(),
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
            slot.role == Role::UpToDate && (slot.is_in(Category::Ready) || health.has_only_drifted())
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

    /// An edit that the hub has yet to turn into a snapshot, and since when.
    pub fn pending_revision(&self) -> Option<(&'static str, Option<Time>)> {
        let placement = &self.family.placement;
        // The mark stays if the edit is undone, so an old one means nothing.
        let marked = self
            .family
            .latest
            .and_then(|latest| latest.change_detected())
            .filter(|at| self.moment.now < self.mark_expiry(*at));
        if marked.is_some() {
            return Some(("an edit is waiting to be snapshotted", marked));
        }
        let policy = self.family.latest_policy()?;
        (policy.spec.policy_hash != *stored_hash(&policy_snapshot::hash(placement)))
            .then(|| ("a changed policy has no snapshot yet", placement.meta.last_change()))
    }

    /// The hub snapshots an edit within 30 s by default; its flags allow far longer.
    pub fn mark_expiry(&self, marked: Time) -> Time {
        time::after(marked, self.moment.stuck_after.max(300))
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
            _ => self.pending_revision().map(|(what, _)| what.to_owned()),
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
            family.placement.meta.last_change(),
            family.placement.status.conditions.last_transition(),
            family.latest.and_then(|latest| latest.meta.creation_timestamp.max(latest.change_detected())),
        ];
        bindings.chain(overrides).chain(own).flatten()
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

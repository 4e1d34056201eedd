//! One binding, worked out once for everything that is said about it.

use crate::{
    api::{Condition, Name, Problem, RolloutRef, Time, karmada::*, time},
    rollout::Moment,
    state::{Gap, karmada::Family},
    systems::karmada::{
        act::{suspension, suspension::PauseState},
        decide::{
            copies::{ClusterCopy, Stage},
            delivery::Latest,
            deschedule::Decision,
        },
    },
};

pub struct Analysis<'a> {
    pub rollout: &'a RolloutRef,
    /// The rollout that suggested commands name: the binding, or the policy that it is shown as a part of.
    pub advised: &'a RolloutRef,
    pub moment: Moment<'a>,
    pub family: Family<'a>,
    pub binding: &'a Binding,
    pub decision: Decision<'a>,
    pub copies: Vec<ClusterCopy<'a>>,
    pub latest: Latest<'a>,
    pub paused: Result<PauseState, Problem>,
    pub step_order: Vec<&'a Name>,
    /// The last time that it was given something new to do.
    pub changed: Option<Time>,
    /// The last edit of its template or of an override.
    edited: Option<Time>,
}

impl<'a> Analysis<'a> {
    pub fn of(moment: Moment<'a>, rollout: &'a RolloutRef) -> Result<Self, Gap> {
        let family = Family::of(moment.state, &rollout.key)?;
        let binding = family.binding;
        let paused = family.policy.map_or(Ok(PauseState::No), PauseState::read);
        let latest = Latest::of(&family);
        let copies = ClusterCopy::all(&family, &latest, moment.now);
        let overridden = latest.overrides.iter().filter_map(|policy| policy.meta.last_change()).max();
        let edited = overridden.max(family.template().and_then(|template| template.last_change()));
        let is_paused = matches!(paused, Ok(PauseState::InForce(..)));
        let changes = [
            edited,
            copies.iter().filter_map(|copy| copy.work?.meta.last_change()).max(),
            binding.meta.last_change(),
            binding.status.conditions.last_transition(),
            binding.status.last_scheduled_time,
            family.policy.filter(|_| !is_paused).and_then(|policy| policy.meta.last_change()),
        ];
        Ok(Self {
            rollout,
            advised: rollout,
            moment,
            family,
            binding,
            decision: Decision::of(&family, moment.now),
            copies,
            latest,
            step_order: suspension::step_order(&family, paused.as_ref().unwrap_or(&PauseState::No)),
            paused,
            edited,
            changed: changes.into_iter().max().flatten(),
        })
    }

    pub fn names(&self, pick: impl Fn(&ClusterCopy) -> bool) -> Vec<Name> {
        self.copies.iter().filter(|copy| pick(copy)).map(|copy| copy.name.clone()).collect()
    }

    pub fn is_paused(&self) -> bool {
        matches!(self.paused, Ok(PauseState::InForce(..))) || self.is_held()
    }

    fn is_held(&self) -> bool {
        let own = &self.binding.spec.suspension;
        let everywhere = own.holds_all() || self.family.policy.is_some_and(|policy| policy.suspension().holds_all());
        own.scheduling || everywhere || self.copies.iter().any(|copy| copy.held)
    }

    /// The `Scheduled` condition, when it is false.
    pub fn refusal(&self) -> Option<&'a Condition> {
        self.binding.status.conditions.get("Scheduled").filter(|scheduled| scheduled.is_false())
    }

    /// A binding that only follows its dependents is never scheduled, and has no such generation.
    pub fn scheduler_is_behind(&self) -> bool {
        match self.binding.status.scheduler_observed_generation.filter(|seen| *seen > 0) {
            _ if self.refusal().is_some() => false,
            Some(_) if self.binding.policy().is_none() && !self.binding.spec.required_by.is_empty() => false,
            Some(seen) => seen < self.binding.meta.generation,
            None => self.copies.is_empty(),
        }
    }

    /// Replicas that no cluster has been given.
    pub fn unassigned(&self) -> i64 {
        (i64::from(self.binding.spec.replicas) - self.binding.assigned()).max(0)
    }

    pub fn unschedulable(&self, cluster: &str) -> Option<i32> {
        self.decision.row(cluster)?.unschedulable
    }

    /// A count of zero means little until the pods have had time to pass the estimators' threshold.
    pub fn rules_out_capacity(&self, cluster: &str) -> bool {
        let asked = self.decision.row(cluster).is_some_and(|row| row.undesired && row.unschedulable == Some(0));
        let timing = self.decision.findings.zip(self.changed);
        asked
            && timing
                .is_some_and(|(findings, changed)| time::after(changed, findings.threshold_seconds) < findings.asked_at)
    }

    /// When a cluster last got further. Without a watch, the last write of its status is all that can tell.
    pub fn moved(&self, copy: &ClusterCopy) -> Option<Time> {
        let watched = self.moment.state.progress.last(&self.rollout.key, copy.name);
        let reported = copy.work.map_or(self.binding.meta.managers.reported, |work| work.meta.managers.reported);
        // The status of an old version says nothing of the new one's progress.
        let pod_became_ready = copy.diagnosis.as_ref().and_then(|diagnosis| diagnosis.progressed);
        let before_hold = self.moment.state.progress.before_hold(&self.rollout.key, copy.name);
        if before_hold.is_some() && before_hold >= self.edited && copy.is_updated() {
            return before_hold.max(pod_became_ready);
        }
        self.changed.max(watched.or(reported).max(pod_became_ready).filter(|_| copy.is_updated()))
    }

    /// When it began to fail, as its own status or its pods say, or else when it last got further.
    pub fn failing_since(&self, copy: &ClusterCopy) -> Option<Time> {
        let own = copy.diagnosis.as_ref().and_then(|diagnosis| diagnosis.since);
        own.or_else(|| self.moved(copy))
    }

    /// When the cluster that has waited longest last got further.
    pub fn waiting_since(&self) -> Option<Time> {
        let unfinished = self.copies.iter().filter(|copy| !copy.is_settled() && (copy.is_updated() || !copy.held));
        unfinished.map(|copy| self.moved(copy)).min().unwrap_or(self.changed)
    }

    /// When something that has not moved since then counts as stuck.
    pub fn stuck_at(&self, since: Option<Time>) -> Option<Time> {
        // No descheduler can act until the pods have waited out the threshold.
        let threshold = self
            .decision
            .findings
            .filter(|_| self.decision.calls_for_write())
            .map_or(0, |findings| findings.threshold_seconds);
        Some(time::after(time::after(since?, threshold), self.moment.stuck_after))
    }

    pub fn is_overdue(&self, since: Option<Time>) -> bool {
        self.stuck_at(since).is_none_or(|end| end <= self.moment.now)
    }

    pub fn has_stalled(&self, copy: &ClusterCopy) -> bool {
        !matches!(copy.stage, Stage::Unconfirmed | Stage::BeingChecked) && self.is_overdue(self.moved(copy))
    }

    /// When a Work that has not reached its cluster is late enough for Events to be asked why.
    pub fn late_at(&self) -> Option<Time> {
        let is_owed = |copy: &ClusterCopy| matches!(copy.stage, Stage::Unreported | Stage::Behind) && !copy.held;
        self.changed.filter(|_| self.copies.iter().any(is_owed)).map(|changed| time::after(changed, 15))
    }

    pub fn is_late(&self) -> bool {
        self.late_at().is_some_and(|late| late <= self.moment.now)
    }

    /// Whether the policy chooses other clusters than the binding's copy of its placement does.
    pub fn policy_is_pending(&self) -> bool {
        let wanted = self.family.policy.and_then(|policy| policy.spec.placement.as_ref());
        wanted.zip(self.binding.spec.placement.as_ref()).is_some_and(|(wanted, own)| wanted.choice != own.choice)
    }
}

pub fn non_empty(names: Vec<Name>) -> Option<Vec<Name>> {
    (!names.is_empty()).then_some(names)
}

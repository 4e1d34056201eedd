//! A set's decision at one moment, with what every view of it asks.

use super::progress::Progress;
use crate::{
    api::{
        Command, Problem, Time, command,
        kruise::{CloneSet, Pod, Revision},
        time,
    },
    rollout::Moment,
    state::kruise::Family,
    systems::kruise::{
        act::PauseRecord,
        decide::{Decision, Inputs},
    },
};

pub struct Analysis<'a> {
    pub family: &'a Family<'a>,
    pub set: &'a CloneSet,
    pub inputs: Inputs<'a>,
    pub decision: Decision<'a>,
    pub record: Result<Option<PauseRecord>, Problem>,
    /// The active pods that are not available, by name.
    pub down: Vec<UnavailablePod<'a>>,
    pub now: Time,
    pub stuck_after: i64,
}

pub struct UnavailablePod<'a> {
    pub pod: &'a Pod,
    pub progress: Progress<'a>,
    pub since: Option<Time>,
}

impl<'a> Analysis<'a> {
    pub fn of(family: &'a Family<'a>, moment: Moment) -> Self {
        let inputs = Inputs::of(family, moment.now);
        let decision = inputs.decide();
        let down = inputs
            .pods
            .iter()
            .filter(|pod| !inputs.is_available(pod))
            .map(|pod| {
                let progress = Progress::of(pod, &inputs, || {
                    decision.picks.iter().any(|pick| pick.pod.meta.name == pod.meta.name)
                });
                UnavailablePod { pod, since: progress.since(pod, &inputs), progress }
            })
            .collect();
        Self {
            family,
            set: family.set,
            record: PauseRecord::read(family.set),
            down,
            inputs,
            decision,
            now: moment.now,
            stuck_after: moment.stuck_after,
        }
    }

    pub fn progress(&self, pod: &Pod) -> &Progress<'a> {
        self.find_unavailable(pod).map_or(&Progress::Available, |down| &down.progress)
    }

    pub fn find_unavailable(&self, pod: &Pod) -> Option<&UnavailablePod<'a>> {
        self.down.get(self.down.binary_search_by(|down| down.pod.meta.name.cmp(&pod.meta.name)).ok()?)
    }

    /// rollscope's own pause, while it still holds.
    pub fn intact_pause(&self) -> Option<&PauseRecord> {
        self.record.as_ref().ok()?.as_ref().filter(|record| record.is_intact(self.set))
    }

    pub fn is_paused(&self) -> bool {
        self.set.settings.paused || self.intact_pause().is_some()
    }

    pub fn is_at_partition(&self) -> bool {
        let figures = &self.decision.figures;
        (1..=figures.partition).contains(&figures.old) && figures.active >= figures.replicas
    }

    pub fn has_moves(&self) -> bool {
        !self.set.meta.is_deleting() && (!self.decision.steps.is_empty() || self.inputs.revisions.is_pending)
    }

    /// When something that began at `since` stops being given the benefit of the doubt.
    pub fn stuck_at(&self, since: Option<Time>) -> Option<Time> {
        since.map(|since| time::after(since, self.stuck_after))
    }

    pub fn is_overdue(&self, since: Option<Time>) -> bool {
        self.stuck_at(since).is_some_and(|end| end <= self.now)
    }

    /// The last thing that happened, and so the latest that the plan's moves can have become due.
    /// Unknown when the set has been edited and nothing says when.
    pub fn last_activity(&self) -> Option<Time> {
        if !self.set.is_observed() && self.set.meta.managers.edited.is_none() && self.set.meta.generation > 1 {
            return None;
        }
        time::around(self.activity(), self.now).0
    }

    /// The times of everything to which the controller should react. A timer or a skewed clock puts some in the future.
    pub fn activity(&self) -> impl Iterator<Item = Time> {
        let min_ready = self.inputs.settings.min_ready_seconds;
        let pods = self.family.active.iter().chain(&self.family.inactive).flat_map(move |pod| {
            let matured = pod.serving_changed.map(|at| time::after(at, min_ready));
            [pod.meta.last_change(), pod.started(), pod.serving_changed, matured, pod.grace_ends()]
        });
        let revisions = self.family.revisions.iter().map(|revision| revision.meta.last_change());
        pods.chain(revisions).chain([self.set.meta.last_change()]).flatten()
    }

    /// Since when the plan has called for a move that no controller has made, once that is too long.
    pub fn idle_since(&self) -> Option<Time> {
        self.has_moves().then(|| self.last_activity()).flatten().filter(|since| self.is_overdue(Some(*since)))
    }

    /// The revision to go back to: the one that the update is leaving, or else the one before it.
    pub fn previous_revision(&self) -> Option<&'a Revision> {
        let revisions = &self.inputs.revisions;
        let others = || revisions.all.iter().copied().filter(|revision| revision.meta.name != revisions.update);
        others().find(|revision| revision.meta.name == revisions.current).or_else(|| others().next_back())
    }

    /// `kubectl VERB NAME -n NAMESPACE`, for an object in the set's namespace.
    pub fn kubectl(&self, verb: Command, name: &str) -> Command {
        command!("kubectl").and(verb).and(command!("{} -n {}", name, self.set.meta.namespace))
    }

    pub fn rollscope(&self, verb: &str) -> Command {
        command!("rollscope {} {}", verb, self.set.reference())
    }
}

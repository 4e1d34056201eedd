//! One pass over a set: scale, else refresh, then update. It reads summaries only.

use std::collections::HashSet;

use super::{Figures, Pick, Revisions, refresh, scale, update};
use crate::{
    api::{
        Name, Time,
        kruise::{CloneSet, Hook, Hooks, Lifecycle, Pod, Settings},
        pause, time,
    },
    state::kruise::Family,
};

/// What a pass decides from. A what-if or a forecast changes a copy of it.
#[derive(Debug, Clone)]
pub struct Situation<'a> {
    pub set: &'a CloneSet,
    pub settings: Settings,
    pub hooks: Option<&'a Hooks>,
    /// The active pods, by name.
    pub pods: Vec<&'a Pod>,
    pub revisions: Revisions<'a>,
    pub now: Time,
    /// Whether the controller is ours, and not Kruise's.
    pub is_ours: bool,
    listed_for_deletion: HashSet<&'a Name>,
}

#[derive(Debug, Clone)]
pub enum Step<'a> {
    Create {
        revision: Name,
    },
    Delete(&'a Pod, &'static str),
    Enter(&'a Pod, Lifecycle),
    /// Set this readiness gate's condition to `True`.
    OpenGate(&'a Pod, &'static str),
    /// Remove a grace annotation that belongs to another revision.
    DropGrace(&'a Pod),
    EndGrace(&'a Pod),
    NextBatch(&'a Pod),
    /// Label the pod, so that a later pass deletes it. The text says why it cannot stay.
    Recreate(&'a Pod, String),
    UpdateInPlace(&'a Pod),
}

#[derive(Debug, Clone, Default)]
pub struct Decision<'a> {
    pub figures: Figures,
    /// In update order.
    pub waiting: Vec<&'a Pod>,
    /// The waiting pods that the budget lets go, even if scaling or a refresh must come first.
    pub picks: Vec<Pick<'a>>,
    pub steps: Vec<Step<'a>>,
    pub recheck: Option<Time>,
    /// What stops the update short.
    pub error: Option<String>,
}

impl<'a> Step<'a> {
    pub fn pod(&self) -> Option<&'a Pod> {
        match *self {
            Self::Create { .. } => None,
            Self::Delete(pod, _)
            | Self::Enter(pod, _)
            | Self::OpenGate(pod, _)
            | Self::DropGrace(pod)
            | Self::EndGrace(pod)
            | Self::NextBatch(pod)
            | Self::Recreate(pod, _)
            | Self::UpdateInPlace(pod) => Some(pod),
        }
    }
}

impl<'a> Situation<'a> {
    pub fn of(family: &Family<'a>, now: Time) -> Self {
        let set = family.set;
        Self {
            set,
            settings: set.settings,
            hooks: set.hooks.as_ref(),
            pods: family.active.clone(),
            revisions: Revisions::of(family),
            now,
            is_ours: set.is_run_by_rollscope,
            listed_for_deletion: set.pods_to_delete.iter().collect(),
        }
    }

    /// Whether a pause also holds back the deletions with which Kruise goes on through one.
    pub fn pause_is_firm(&self) -> bool {
        self.is_ours && self.settings.paused && self.set.meta.annotations.get(pause::ANNOTATION).is_some()
    }

    pub fn is_updated(&self, pod: &Pod) -> bool {
        pod.revision == self.revisions.update_hash
    }

    /// Whether it is in line for an update.
    pub fn is_waiting(&self, pod: &Pod) -> bool {
        !self.is_updated(pod)
            && !pod.is_in(Lifecycle::PreparingDelete)
            && (pod.grace.is_none() || pod.is_in(Lifecycle::Updated))
    }

    pub fn is_available(&self, pod: &Pod) -> bool {
        pod.is_available(self.settings.min_ready_seconds, self.now)
    }

    pub fn is_marked(&self, pod: &Pod) -> bool {
        pod.labelled_for_deletion || self.listed_for_deletion.contains(&pod.meta.name)
    }

    /// When a pod that is sitting out `minReadySeconds` will have done so.
    pub fn matures_at(&self, pod: &Pod) -> Option<Time> {
        let since = pod.serving_changed.filter(|_| pod.is_in_service() && !self.is_available(pod))?;
        Some(time::after(since, self.settings.min_ready_seconds))
    }

    pub fn update_hook(&self) -> Option<&'a Hook> {
        self.hooks?.in_place_update.as_ref()
    }

    pub fn delete_hook(&self) -> Option<&'a Hook> {
        self.hooks?.pre_delete.as_ref()
    }

    pub fn decide(&self) -> Decision<'a> {
        self.with_steps(self.choose())
    }

    /// Adds the steps to what [`Self::choose`] or [`Self::choose_next`] gave.
    pub(super) fn with_steps(&self, mut decision: Decision<'a>) -> Decision<'a> {
        if self.set.meta.is_deleting() {
            decision.picks.clear();
            return decision;
        }
        decision.steps = scale::steps(self, &decision.figures);
        if decision.steps.is_empty() {
            self.refresh_and_update(&mut decision);
        }
        if self.settings.min_ready_seconds > 0 {
            // A pod is available only after its time, not at it.
            let matures = self.pods.iter().filter_map(|pod| self.matures_at(pod)).min();
            decision.recheck_at(matures.map(|at| at + chrono::TimeDelta::milliseconds(1)));
        }
        decision
    }

    /// The figures, the order and the picks, with no steps yet.
    pub fn choose(&self) -> Decision<'a> {
        let (figures, waiting) = (Figures::of(self), update::waiting(self));
        Decision { picks: update::picks(self, &figures, &waiting), figures, waiting, ..Decision::default() }
    }

    /// The same figures and picks with `waiting` left empty, which saves putting the whole set in order.
    pub fn choose_next(&self) -> Decision<'a> {
        let figures = Figures::of(self);
        let picks = update::picks(self, &figures, &update::candidates(self, &figures));
        Decision { figures, picks, ..Decision::default() }
    }

    pub(super) fn refresh_and_update(&self, decision: &mut Decision<'a>) {
        refresh::all(self, decision);
        // A change of lifecycle state changes who is available, so the picks are out of date.
        if decision.error.is_none() && !decision.steps.iter().any(|step| matches!(step, Step::Enter(..))) {
            update::carry_out(self, decision);
        }
    }
}

impl Decision<'_> {
    pub(super) fn recheck_at(&mut self, at: Option<Time>) {
        self.recheck = self.recheck.into_iter().chain(at).min();
    }
}

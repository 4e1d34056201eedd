//! The inputs of one reconcile pass over a CloneSet.

use std::collections::HashSet;

use super::Revisions;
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
pub struct Inputs<'a> {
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

impl<'a> Inputs<'a> {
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

    /// Whether the pause also stops pod deletions. Kruise keeps deleting while paused, and our controller does not.
    pub fn pause_stops_deletions(&self) -> bool {
        self.is_ours && self.settings.paused && self.set.meta.annotations.get(pause::ANNOTATION).is_some()
    }

    pub fn is_updated(&self, pod: &Pod) -> bool {
        pod.revision == self.revisions.update_hash
    }

    /// Whether the pod still has to be updated, and could be picked.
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

    /// When a ready pod that is not yet available will have been ready for `minReadySeconds`.
    pub fn available_at(&self, pod: &Pod) -> Option<Time> {
        if !pod.is_in_service() || self.is_available(pod) {
            return None;
        }
        let since = pod.serving_changed?;
        Some(time::after(since, self.settings.min_ready_seconds))
    }

    pub fn update_hook(&self) -> Option<&'a Hook> {
        self.hooks?.in_place_update.as_ref()
    }

    pub fn delete_hook(&self) -> Option<&'a Hook> {
        self.hooks?.pre_delete.as_ref()
    }
}

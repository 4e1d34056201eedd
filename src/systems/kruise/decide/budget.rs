//! The arithmetic of one pass: how many pods are to be updated, and how many may be down.

use super::Inputs;
use crate::api::{IntOrPercent, kruise::Lifecycle};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct PodCounts {
    pub replicas: i64,
    pub partition: i64,
    pub max_surge: i64,
    pub max_unavailable: i64,
    pub active: i64,
    /// `old` pods are not at the update revision and `new` pods are. Neither counts those in `PreparingDelete`.
    pub old: i64,
    pub new: i64,
    pub leaving: i64,
    pub leaving_old: i64,
    /// Ready pods, and those of them at the update revision.
    pub ready: i64,
    pub ready_new: i64,
    /// Unavailable pods, and those of them at the update revision.
    pub down: i64,
    pub down_new: i64,
    /// Pods marked for deletion and not yet in `PreparingDelete`, and those of them at the update revision.
    pub marked: i64,
    pub marked_new: i64,
    /// Pods in `PreparingDelete`, and unavailable ones that are not marked.
    pub lost: i64,
}

impl PodCounts {
    pub fn of(inputs: &Inputs) -> Self {
        let replicas = inputs.set.replicas;
        let settings = inputs.settings;
        let max_surge = if settings.paused { 0 } else { settings.max_surge.rounded_up(replicas).max(0) };
        let rounded = if max_surge == 0 { IntOrPercent::rounded_up } else { IntOrPercent::rounded_down };
        let mut figures = Self {
            replicas,
            partition: Self::kept_by(settings.partition, replicas),
            max_surge,
            max_unavailable: rounded(settings.max_unavailable, replicas).max(0),
            ..Self::default()
        };
        for pod in &inputs.pods {
            let updated = inputs.is_updated(pod);
            let down = !inputs.is_available(pod);
            let leaving = pod.is_in(Lifecycle::PreparingDelete);
            let marked = !leaving && inputs.is_marked(pod);
            figures.active += 1;
            figures.old += i64::from(!leaving && !updated);
            figures.new += i64::from(!leaving && updated);
            figures.leaving += i64::from(leaving);
            figures.leaving_old += i64::from(leaving && !updated);
            figures.ready += i64::from(pod.is_ready());
            figures.ready_new += i64::from(pod.is_ready() && updated);
            figures.down += i64::from(down);
            figures.down_new += i64::from(down && updated);
            figures.marked += i64::from(marked);
            figures.marked_new += i64::from(marked && updated);
            figures.lost += i64::from(down && !marked);
        }
        figures
    }

    /// How many pods a partition keeps at old revisions. A percentage below 100% lets at least one of several update.
    pub fn kept_by(partition: IntOrPercent, replicas: i64) -> i64 {
        let kept = partition.rounded_up(replicas);
        let rounded_to_all =
            matches!(partition, IntOrPercent::Percent(percent) if percent != 100) && kept == replicas && replicas > 1;
        (kept - i64::from(rounded_to_all)).clamp(0, replicas)
    }

    /// How many more pods the partition lets move to the update revision.
    pub fn to_update(self) -> i64 {
        (self.old - self.partition).min(self.replicas - self.partition - self.new).max(0)
    }

    /// How many pods may be unavailable at once.
    pub fn budget(&self) -> i64 {
        self.max_unavailable + self.active - self.replicas
    }

    /// How many pods beyond `replicas` the set should have now.
    pub fn surge(&self) -> i64 {
        self.to_update().max(self.surge_for_marked()).min(self.max_surge)
    }

    /// How many surge pods replace old pods that the partition keeps, and so must have the old revision too.
    pub fn old_surge(&self) -> i64 {
        let for_marked = self.surge_for_marked();
        if for_marked < self.to_update() { 0 } else { (for_marked - self.marked_new).clamp(0, self.surge()) }
    }

    fn surge_for_marked(&self) -> i64 {
        (self.lost + self.marked - self.max_unavailable).clamp(0, self.marked)
    }
}

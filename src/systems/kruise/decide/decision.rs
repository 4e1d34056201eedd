//! The result of one reconcile pass over a CloneSet.

use super::{Pick, PodCounts};
use crate::api::{
    Name, Time,
    kruise::{Lifecycle, Pod},
};

#[derive(Debug, Clone, Default)]
pub struct Decision<'a> {
    pub figures: PodCounts,
    /// The pods that still have to be updated, in update order.
    pub waiting: Vec<&'a Pod>,
    /// The waiting pods that `maxUnavailable` allows to update now, even if scaling or a refresh must come first.
    pub picks: Vec<Pick<'a>>,
    pub steps: Vec<Step<'a>>,
    pub recheck: Option<Time>,
    /// Why the update cannot go on. It becomes the message of the `FailedUpdate` condition.
    pub error: Option<String>,
}

impl Decision<'_> {
    pub(super) fn recheck_at(&mut self, at: Option<Time>) {
        self.recheck = self.recheck.into_iter().chain(at).min();
    }
}

/// One thing that a pass does to a pod.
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

impl<'a> Step<'a> {
    pub fn deleted(&self) -> Option<&'a Pod> {
        self.pod().filter(|_| matches!(self, Self::Delete(..) | Self::Enter(_, Lifecycle::PreparingDelete)))
    }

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

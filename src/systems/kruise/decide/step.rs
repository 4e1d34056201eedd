//! One thing that a pass does to a pod.

use crate::api::{
    Name,
    kruise::{Lifecycle, Pod},
};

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

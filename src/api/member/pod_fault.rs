//! Why a pod will not become ready by itself. CloneSets and the pods on a member cluster are judged alike.

use serde::{Deserialize, Serialize};

use crate::api::Condition;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PodFault {
    ImagePull,
    /// A ConfigMap, a Secret or a key that the container names does not exist.
    MissingConfig,
    /// Its PersistentVolumeClaim does not exist or is not bound.
    MissingVolume,
    Unschedulable,
    /// A scheduling gate holds it. That is no error, until it lasts.
    Gated,
    /// The container runtime refuses to create the container.
    CannotCreate,
    Crash,
}

impl PodFault {
    /// `reason` is that of a container's `state.waiting`.
    pub fn of_waiting(reason: &str) -> Option<Self> {
        match reason {
            "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" | "ImageInspectError" => {
                Some(Self::ImagePull)
            }
            "CreateContainerConfigError" => Some(Self::MissingConfig),
            "CreateContainerError" => Some(Self::CannotCreate),
            "CrashLoopBackOff" | "RunContainerError" | "PostStartHookError" => Some(Self::Crash),
            _ => None,
        }
    }
}

/// The reason and message of a container's `state.waiting`, or of the pod's `PodScheduled` condition.
#[derive(Debug, Clone, Copy, Default)]
pub struct Symptom<'a> {
    /// Both are empty for a pod that has no node.
    pub container: &'a str,
    pub image: &'a str,
    pub reason: &'a str,
    pub message: &'a str,
}

/// `waiting` has the init containers first.
pub fn classify<'a>(
    scheduled: Option<&'a Condition>,
    mut waiting: impl Iterator<Item = Symptom<'a>>,
) -> Option<(PodFault, Symptom<'a>)> {
    if let Some(refusal) = scheduled.filter(|scheduled| scheduled.is_false()) {
        let fault = match refusal.reason.as_str() {
            "SchedulingGated" => PodFault::Gated,
            // The scheduler gives a missing claim the same reason as a lack of nodes.
            _ if refusal.message.to_lowercase().contains("persistentvolumeclaim") => PodFault::MissingVolume,
            _ => PodFault::Unschedulable,
        };
        return Some((fault, Symptom { reason: &refusal.reason, message: &refusal.message, ..Symptom::default() }));
    }
    waiting.find_map(|symptom| Some((PodFault::of_waiting(symptom.reason)?, symptom)))
}

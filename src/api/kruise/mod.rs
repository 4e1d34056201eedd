//! OpenKruise's CloneSet and what it owns, reduced to the fields that decisions and screens use.

mod cloneset;
mod in_place;
mod lifecycle;
mod pod;
mod status;
mod template;

pub use cloneset::{CloneSet, Order, Policy, Settings, Version, unobserved_template_hash};
pub use in_place::{Grace, JsonAnnotation, UpdateState};
pub use lifecycle::{Hook, Hooks, Lifecycle};
pub use pod::{Container, Pod, PodPhase};
pub use status::{CloneSetStatus, Counters, SetCondition};
pub use template::{Revision, Template, TemplateContainer, revision_data};

use super::{Key, Meta};

pub mod label {
    pub const INSTANCE_ID: &str = "apps.kruise.io/cloneset-instance-id";
    pub const REVISION: &str = "controller-revision-hash";
    pub const TEMPLATE_HASH: &str = "pod-template-hash";
    pub const REVISION_HASH: &str = "controller.kubernetes.io/hash";
    pub const DELETE: &str = "apps.kruise.io/specified-delete";
    pub const LIFECYCLE: &str = "lifecycle.apps.kruise.io/state";
    pub const EXCLUDE_PREPARING_DELETE: &str = "apps.kruise.io/cloneset-scaling-exclude-preparing-delete";
}

pub mod annotation {
    pub const UPDATE_STATE: &str = "apps.kruise.io/inplace-update-state";
    pub const GRACE: &str = "apps.kruise.io/inplace-update-grace";
    pub const LIFECYCLE_TIME: &str = "lifecycle.apps.kruise.io/timestamp";
    /// Only in a dump or a recording: the hash that the template had before it was masked.
    pub const TEMPLATE_HASH: &str = "rollscope/template-hash";
}

pub mod condition {
    pub const READY: &str = "Ready";
    pub const CONTAINERS_READY: &str = "ContainersReady";
    pub const SCHEDULED: &str = "PodScheduled";
    /// The readiness gate that takes a pod out of service for an in-place update.
    pub const IN_PLACE_READY: &str = "InPlaceUpdateReady";
    /// The readiness gate behind a hook's `markPodNotReady`.
    pub const HOOK_READY: &str = "KruisePodReady";
}

/// The CloneSet that controls an object.
pub fn parent(meta: &Meta) -> Option<Key> {
    meta.controller().filter(|owner| owner.kind == "CloneSet").map(|owner| Key::new(&meta.namespace, &owner.name))
}

/// What identifies a revision in its name and in a pod's label, whether that holds the name or only the hash.
pub fn hash_of(revision: &str) -> &str {
    revision.rsplit_once('-').map_or(revision, |(_, hash)| hash)
}

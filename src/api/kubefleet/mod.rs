//! KubeFleet's objects, reduced to the fields that decisions and screens use.

mod binding;
mod eviction;
mod findings;
mod member;
mod overrides;
mod placement;
mod policy;
mod quantity;
mod snapshot;
pub mod staged;
mod work;

pub use binding::*;
pub use eviction::Eviction;
pub use findings::*;
pub use member::*;
pub use overrides::*;
pub use placement::*;
pub use policy::*;
pub use quantity::*;
pub use snapshot::*;
pub use work::*;

pub use super::Identity;
use super::{Key, Kind};

pub mod label {
    pub const PARENT: &str = "kubernetes-fleet.io/parent-CRP";
    pub const IS_LATEST: &str = "kubernetes-fleet.io/is-latest-snapshot";
    pub const POLICY_INDEX: &str = "kubernetes-fleet.io/policy-index";
    pub const RESOURCE_INDEX: &str = "kubernetes-fleet.io/resource-index";
    pub const PARENT_OVERRIDE: &str = "kubernetes-fleet.io/parent-resource-override";
    pub const OVERRIDE_INDEX: &str = "kubernetes-fleet.io/override-index";
    pub const ENVELOPE_KIND: &str = "kubernetes-fleet.io/envelope-work";
    pub const ENVELOPE_NAME: &str = "kubernetes-fleet.io/envelope-name";
    pub const ENVELOPE_NAMESPACE: &str = "kubernetes-fleet.io/envelope-namespace";
    pub const MEMBER_NAME: &str = "kubernetes-fleet.io/member-name";
    pub const FLEET_RESOURCE: &str = "kubernetes-fleet.io/is-fleet-resource";
    pub const PARENT_BINDING: &str = "kubernetes-fleet.io/parent-resource-binding";
    pub const PARENT_NAMESPACE: &str = "kubernetes-fleet.io/parent-placement-namespace";
    pub const PARENT_SNAPSHOT_INDEX: &str = "kubernetes-fleet.io/parent-resource-snapshot-index";
}

pub mod annotation {
    pub const PLACEMENT_GENERATION: &str = "kubernetes-fleet.io/CRP-generation";
    pub const NUMBER_OF_CLUSTERS: &str = "kubernetes-fleet.io/number-of-clusters";
    pub const RESOURCE_HASH: &str = "kubernetes-fleet.io/resource-hash";
    pub const NUMBER_OF_SNAPSHOTS: &str = "kubernetes-fleet.io/number-of-resource-snapshots";
    pub const CHANGE_DETECTED: &str = "kubernetes-fleet.io/next-resource-snapshot-candidate-detection-time";
    pub const SUBINDEX: &str = "kubernetes-fleet.io/subindex-of-resource-snapshot";
    pub const NUMBER_OF_ENVELOPES: &str = "kubernetes-fleet.io/number-of-enveloped-object";
    pub const PARENT_SNAPSHOT: &str = "kubernetes-fleet.io/parent-resource-snapshot-name";
    pub const CLUSTER_OVERRIDES_HASH: &str = "kubernetes-fleet.io/parent-cluster-resource-override-snapshot-hash";
    pub const OVERRIDES_HASH: &str = "kubernetes-fleet.io/parent-resource-override-snapshot-hash";
    pub const PREVIOUS_STATE: &str = "kubernetes-fleet.io/previous-binding-state";
}

pub mod finalizer {
    pub const PLACEMENT: &str = "kubernetes-fleet.io/crp-cleanup";
    pub const SCHEDULER: &str = "kubernetes-fleet.io/scheduler-cleanup";
    pub const SCHEDULED_BINDING: &str = "kubernetes-fleet.io/scheduler-crb-cleanup";
    pub const WORKS: &str = "kubernetes-fleet.io/work-cleanup";
    pub const OVERRIDE: &str = "kubernetes-fleet.io/override-cleanup";
    pub const MEMBER: &str = "kubernetes-fleet.io/membercluster-finalizer";
}

/// Condition types shared by bindings, Works and manifests.
pub mod condition {
    pub const SCHEDULED: &str = "Scheduled";
    pub const ROLLOUT_STARTED: &str = "RolloutStarted";
    pub const OVERRIDDEN: &str = "Overridden";
    pub const WORK_SYNCHRONIZED: &str = "WorkSynchronized";
    pub const APPLIED: &str = "Applied";
    pub const AVAILABLE: &str = "Available";
    pub const DIFF_REPORTED: &str = "DiffReported";
}

/// The kinds that make up one placement. Each has a cluster-scoped and a namespaced twin.
#[derive(Debug, Clone, Copy)]
pub struct Kinds {
    pub placement: Kind,
    pub policy_snapshot: Kind,
    pub resource_snapshot: Kind,
    pub binding: Kind,
}

impl Kinds {
    pub const GLOBAL: Self = Self {
        placement: Kind::ClusterPlacement,
        policy_snapshot: Kind::ClusterPolicySnapshot,
        resource_snapshot: Kind::ClusterResourceSnapshot,
        binding: Kind::ClusterBinding,
    };
    pub const NAMESPACED: Self = Self {
        placement: Kind::Placement,
        policy_snapshot: Kind::PolicySnapshot,
        resource_snapshot: Kind::ResourceSnapshot,
        binding: Kind::Binding,
    };

    /// The family of a placement, or of any of its snapshots or bindings.
    pub fn of(key: &Key) -> Self {
        if key.is_namespaced() { Self::NAMESPACED } else { Self::GLOBAL }
    }
}

pub const MEMBER_NAMESPACE_PREFIX: &str = "fleet-member-";

/// The hub namespace that holds a cluster's Works.
pub fn member_namespace(cluster: &str) -> String {
    format!("{MEMBER_NAMESPACE_PREFIX}{cluster}")
}

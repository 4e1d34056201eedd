//! The kinds that rollscope knows, and how a server addresses them.

use std::fmt;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceType {
    pub group: &'static str,
    /// In order of preference.
    pub versions: &'static [&'static str],
    pub name: &'static str,
    pub plural: &'static str,
    pub namespaced: bool,
}

const PLACEMENT: &str = "placement.kubernetes-fleet.io";
const FLEET_CLUSTER: &str = "cluster.kubernetes-fleet.io";
/// A write through KubeFleet's `v1` erases the fields that only `v1beta1` has.
const FLEET: &[&str] = &["v1beta1"];
/// Hubs before v0.1 serve these kinds as `v1alpha1` only.
const FLEET_OR_ALPHA: &[&str] = &["v1beta1", "v1alpha1"];
const V1: &[&str] = &["v1"];
const ALPHA: &[&str] = &["v1alpha1"];
const RBAC: &str = "rbac.authorization.k8s.io";
/// Kinds that rollscope makes up, so that they travel as events. No server has them.
pub const OWN_GROUP: &str = "rollscope";
const NAMESPACED: bool = true;
const GLOBAL: bool = false;

macro_rules! kinds {
    ($($variant:ident: $group:expr, $versions:expr, $name:literal, $plural:literal, $namespaced:expr;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($variant,)*
            /// A kind found by discovery.
            Other(&'static ResourceType),
        }

        impl Kind {
            pub const KNOWN: &[Kind] = &[$(Kind::$variant,)*];

            pub fn resource(self) -> &'static ResourceType {
                match self {
                    $(Kind::$variant => &ResourceType { group: $group, versions: $versions, name: $name, plural: $plural, namespaced: $namespaced },)*
                    Kind::Other(resource) => resource,
                }
            }
        }
    };
}

kinds! {
    ClusterPlacement: PLACEMENT, FLEET, "ClusterResourcePlacement", "clusterresourceplacements", GLOBAL;
    Placement: PLACEMENT, FLEET, "ResourcePlacement", "resourceplacements", NAMESPACED;
    ClusterPolicySnapshot: PLACEMENT, FLEET, "ClusterSchedulingPolicySnapshot", "clusterschedulingpolicysnapshots", GLOBAL;
    PolicySnapshot: PLACEMENT, FLEET, "SchedulingPolicySnapshot", "schedulingpolicysnapshots", NAMESPACED;
    ClusterResourceSnapshot: PLACEMENT, FLEET, "ClusterResourceSnapshot", "clusterresourcesnapshots", GLOBAL;
    ResourceSnapshot: PLACEMENT, FLEET, "ResourceSnapshot", "resourcesnapshots", NAMESPACED;
    ClusterBinding: PLACEMENT, FLEET, "ClusterResourceBinding", "clusterresourcebindings", GLOBAL;
    Binding: PLACEMENT, FLEET, "ResourceBinding", "resourcebindings", NAMESPACED;
    ClusterOverrideSnapshot: PLACEMENT, FLEET_OR_ALPHA, "ClusterResourceOverrideSnapshot", "clusterresourceoverridesnapshots", GLOBAL;
    OverrideSnapshot: PLACEMENT, FLEET_OR_ALPHA, "ResourceOverrideSnapshot", "resourceoverridesnapshots", NAMESPACED;
    Work: PLACEMENT, FLEET, "Work", "works", NAMESPACED;
    MemberCluster: FLEET_CLUSTER, FLEET, "MemberCluster", "memberclusters", GLOBAL;
    ClusterOverride: PLACEMENT, FLEET_OR_ALPHA, "ClusterResourceOverride", "clusterresourceoverrides", GLOBAL;
    Override: PLACEMENT, FLEET_OR_ALPHA, "ResourceOverride", "resourceoverrides", NAMESPACED;
    ClusterEnvelope: PLACEMENT, FLEET, "ClusterResourceEnvelope", "clusterresourceenvelopes", GLOBAL;
    Envelope: PLACEMENT, FLEET, "ResourceEnvelope", "resourceenvelopes", NAMESPACED;
    ClusterUpdateRun: PLACEMENT, FLEET, "ClusterStagedUpdateRun", "clusterstagedupdateruns", GLOBAL;
    UpdateRun: PLACEMENT, FLEET, "StagedUpdateRun", "stagedupdateruns", NAMESPACED;
    ClusterApproval: PLACEMENT, FLEET, "ClusterApprovalRequest", "clusterapprovalrequests", GLOBAL;
    Approval: PLACEMENT, FLEET, "ApprovalRequest", "approvalrequests", NAMESPACED;
    Eviction: PLACEMENT, FLEET, "ClusterResourcePlacementEviction", "clusterresourceplacementevictions", GLOBAL;
    DisruptionBudget: PLACEMENT, FLEET, "ClusterResourcePlacementDisruptionBudget", "clusterresourceplacementdisruptionbudgets", GLOBAL;
    AppliedWork: PLACEMENT, FLEET, "AppliedWork", "appliedworks", GLOBAL;
    InternalMemberCluster: FLEET_CLUSTER, FLEET, "InternalMemberCluster", "internalmemberclusters", NAMESPACED;

    KarmadaBinding: "work.karmada.io", &["v1alpha2"], "ResourceBinding", "resourcebindings", NAMESPACED;
    KarmadaClusterBinding: "work.karmada.io", &["v1alpha2"], "ClusterResourceBinding", "clusterresourcebindings", GLOBAL;
    KarmadaWork: "work.karmada.io", ALPHA, "Work", "works", NAMESPACED;
    KarmadaPolicy: "policy.karmada.io", ALPHA, "PropagationPolicy", "propagationpolicies", NAMESPACED;
    KarmadaClusterPolicy: "policy.karmada.io", ALPHA, "ClusterPropagationPolicy", "clusterpropagationpolicies", GLOBAL;
    KarmadaOverride: "policy.karmada.io", ALPHA, "OverridePolicy", "overridepolicies", NAMESPACED;
    KarmadaClusterOverride: "policy.karmada.io", ALPHA, "ClusterOverridePolicy", "clusteroverridepolicies", GLOBAL;
    KarmadaCluster: "cluster.karmada.io", ALPHA, "Cluster", "clusters", GLOBAL;
    KarmadaInterpreter: "config.karmada.io", ALPHA, "ResourceInterpreterCustomization", "resourceinterpretercustomizations", GLOBAL;
    Estimate: OWN_GROUP, V1, "Estimate", "estimates", NAMESPACED;
    MemberReport: OWN_GROUP, V1, "MemberReport", "memberreports", NAMESPACED;
    CustomKind: OWN_GROUP, V1, "CustomKind", "customkinds", GLOBAL;

    CloneSet: "apps.kruise.io", &["v1beta1", "v1alpha1"], "CloneSet", "clonesets", NAMESPACED;
    UnavailableBudget: "policy.kruise.io", &["v1beta1", "v1alpha1"], "PodUnavailableBudget", "podunavailablebudgets", NAMESPACED;
    Pod: "", V1, "Pod", "pods", NAMESPACED;
    ControllerRevision: "apps", V1, "ControllerRevision", "controllerrevisions", NAMESPACED;
    VolumeClaim: "", V1, "PersistentVolumeClaim", "persistentvolumeclaims", NAMESPACED;

    Namespace: "", V1, "Namespace", "namespaces", GLOBAL;
    Node: "", V1, "Node", "nodes", GLOBAL;
    Service: "", V1, "Service", "services", NAMESPACED;
    ConfigMap: "", V1, "ConfigMap", "configmaps", NAMESPACED;
    Secret: "", V1, "Secret", "secrets", NAMESPACED;
    Deployment: "apps", V1, "Deployment", "deployments", NAMESPACED;
    StatefulSet: "apps", V1, "StatefulSet", "statefulsets", NAMESPACED;
    DaemonSet: "apps", V1, "DaemonSet", "daemonsets", NAMESPACED;
    Job: "batch", V1, "Job", "jobs", NAMESPACED;
    ReplicaSet: "apps", V1, "ReplicaSet", "replicasets", NAMESPACED;
    Role: RBAC, V1, "Role", "roles", NAMESPACED;
    RoleBinding: RBAC, V1, "RoleBinding", "rolebindings", NAMESPACED;
    Lease: "coordination.k8s.io", V1, "Lease", "leases", NAMESPACED;
    Event: "", V1, "Event", "events", NAMESPACED;
}

impl Kind {
    /// Matches on the group too: several projects have a `Work` and a `ResourceBinding`.
    pub fn of(api_version: &str, name: &str) -> Option<Self> {
        let (group, _) = split_api_version(api_version);
        Self::KNOWN.iter().copied().find(|kind| kind.name() == name && kind.resource().group == group)
    }

    pub fn name(self) -> &'static str {
        self.resource().name
    }

    pub fn is_namespaced(self) -> bool {
        self.resource().namespaced
    }

    pub fn preferred_version(self) -> &'static str {
        self.resource().versions[0]
    }

    pub fn api_version(self) -> String {
        join_api_version(self.resource().group, self.preferred_version())
    }

    /// The spelling that is unambiguous to kubectl.
    pub fn qualified(self) -> String {
        match self.resource() {
            ResourceType { group: "", plural, .. } => (*plural).to_owned(),
            ResourceType { group, plural, .. } => format!("{plural}.{group}"),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

pub fn join_api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}

//! Karmada's objects, reduced to the fields that decisions and screens use.

mod binding;
mod cluster;
mod estimate;
mod interpreter;
mod overrides;
mod placement;
mod policy;
mod report;
mod selectors;
mod template;
mod work;

pub use binding::*;
pub use cluster::*;
pub use estimate::*;
pub use interpreter::Interpreter;
pub use overrides::*;
pub use placement::*;
pub use policy::*;
pub use report::{ClusterReport, Health, WholeStatus};
pub use selectors::*;
pub use template::*;
pub use work::*;

use super::{Key, Kind, Meta};

pub mod label {
    /// On a template: a member may set its own replicas.
    pub const RETAIN_REPLICAS: &str = "resourcetemplate.karmada.io/retain-replicas";
    pub const POLICY_ID: &str = "propagationpolicy.karmada.io/permanent-id";
    pub const CLUSTER_POLICY_ID: &str = "clusterpropagationpolicy.karmada.io/permanent-id";
    pub const BINDING_ID: &str = "resourcebinding.karmada.io/permanent-id";
    pub const CLUSTER_BINDING_ID: &str = "clusterresourcebinding.karmada.io/permanent-id";
}

pub mod annotation {
    pub const POLICY_NAMESPACE: &str = "propagationpolicy.karmada.io/namespace";
    pub const POLICY_NAME: &str = "propagationpolicy.karmada.io/name";
    pub const CLUSTER_POLICY_NAME: &str = "clusterpropagationpolicy.karmada.io/name";
    pub const BINDING_NAMESPACE: &str = "resourcebinding.karmada.io/namespace";
    pub const BINDING_NAME: &str = "resourcebinding.karmada.io/name";
    pub const CLUSTER_BINDING_NAME: &str = "clusterresourcebinding.karmada.io/name";
    pub const APPLIED_PLACEMENT: &str = "policy.karmada.io/applied-placement";
    pub const DEPENDENCIES: &str = "resourcebinding.karmada.io/dependencies";
    pub const APPLIED_OVERRIDES: &str = "policy.karmada.io/applied-overrides";
    pub const APPLIED_CLUSTER_OVERRIDES: &str = "policy.karmada.io/applied-cluster-overrides";
    /// On an object on a member.
    pub const WORK_NAMESPACE: &str = "work.karmada.io/namespace";
    pub const TEMPLATE_GENERATION: &str = "resourcetemplate.karmada.io/generation";
}

pub const BINDING_KINDS: [Kind; 2] = [Kind::KarmadaBinding, Kind::KarmadaClusterBinding];

/// The kinds of template that are always watched. Any other is read when its binding is asked about by name.
pub const TEMPLATE_KINDS: [Kind; 4] = [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet, Kind::Job];

pub fn binding_kind(key: &Key) -> Kind {
    if key.is_namespaced() { Kind::KarmadaBinding } else { Kind::KarmadaClusterBinding }
}

pub fn policy_kind(key: &Key) -> Kind {
    if key.is_namespaced() { Kind::KarmadaPolicy } else { Kind::KarmadaClusterPolicy }
}

const EXECUTION_PREFIX: &str = "karmada-es-";

/// The namespace that holds a cluster's Works.
pub fn execution_namespace(cluster: &str) -> String {
    format!("{EXECUTION_PREFIX}{cluster}")
}

/// What an object is filed under in the state: a binding under its policy, a Work under its binding.
pub fn parent(kind: Kind, meta: &Meta) -> Option<Key> {
    use annotation::*;
    let [namespace, name, global_name] = match kind {
        Kind::KarmadaBinding | Kind::KarmadaClusterBinding => [POLICY_NAMESPACE, POLICY_NAME, CLUSTER_POLICY_NAME],
        Kind::KarmadaWork => [BINDING_NAMESPACE, BINDING_NAME, CLUSTER_BINDING_NAME],
        _ => return None,
    }
    .map(|key| meta.annotations.get(key));
    name.map(|name| Key::new(namespace.unwrap_or(&meta.namespace), name)).or_else(|| global_name.map(Key::global))
}

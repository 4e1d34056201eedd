//! What a cluster should be running: the latest snapshot, with the overrides that match it.

use std::sync::Arc;

use crate::{
    api::{
        Key, Name,
        kubefleet::{Binding, BindingSpec, BindingState, OverrideSnapshot},
    },
    state::kubefleet::Family,
};

#[derive(Debug, Clone, PartialEq)]
pub struct Revision {
    pub snapshot: Name,
    pub cluster_overrides: Vec<Name>,
    pub overrides: Vec<Key>,
}

impl Revision {
    /// `None` when there is no snapshot yet, or when overrides exist and the cluster does not.
    pub fn desired(family: &Family, overrides: &[&Arc<OverrideSnapshot>], cluster: &Name) -> Option<Self> {
        let mut revision =
            Self { snapshot: family.latest?.meta.name.clone(), cluster_overrides: Vec::new(), overrides: Vec::new() };
        if overrides.is_empty() {
            return Some(revision);
        }
        let labels = &family.cluster(cluster)?.meta.labels;
        // The state yields them by namespace and name, which is the order that the lists must have.
        for snapshot in overrides.iter().filter(|snapshot| snapshot.rules().iter().any(|rule| rule.matches(labels))) {
            match snapshot.meta.key() {
                key if key.is_namespaced() => revision.overrides.push(key),
                key => revision.cluster_overrides.push(key.name),
            }
        }
        Some(revision)
    }

    /// The binding, bound to this revision.
    pub fn given_to(&self, binding: &Binding) -> Binding {
        let mut binding = binding.clone();
        binding.spec.state = BindingState::Bound;
        binding.spec.resource_snapshot_name = self.snapshot.clone();
        binding.spec.cluster_resource_override_snapshots = self.cluster_overrides.clone();
        binding.spec.resource_override_snapshots = self.overrides.clone();
        binding
    }

    pub fn is_in(&self, spec: &BindingSpec) -> bool {
        self.snapshot == spec.resource_snapshot_name
            && self.cluster_overrides == spec.cluster_resource_override_snapshots
            && self.overrides == spec.resource_override_snapshots
    }
}

//! A PropagationPolicy or ClusterPropagationPolicy, and the suspension that it hands to its bindings.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Placement, ResourceSelector};
use crate::api::{Kind, Meta, Name, is_default, null_as_default, whole_number};

#[derive(Debug, Clone, Deserialize)]
pub struct Policy {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    #[serde(default)]
    pub spec: PolicySpec,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicySpec {
    /// `None` differs from an empty suspension, so that a resume restores the policy exactly.
    pub suspension: Option<Suspension>,
    pub activation_preference: Name,
    #[serde(deserialize_with = "whole_number::optional")]
    pub priority: Option<i32>,
    pub preemption: Name,
    pub propagate_deps: bool,
    pub placement: Option<Placement>,
    #[serde(deserialize_with = "null_as_default")]
    pub resource_selectors: Vec<ResourceSelector>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Suspension {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dispatching: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dispatching_on_clusters: Option<ClusterNames>,
    /// On bindings only.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    pub scheduling: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterNames {
    #[serde(deserialize_with = "null_as_default")]
    pub cluster_names: Vec<Name>,
}

impl Suspension {
    pub fn everywhere() -> Self {
        Self { dispatching: Some(true), ..Self::default() }
    }

    pub fn on(cluster_names: Vec<Name>) -> Self {
        Self {
            dispatching_on_clusters: (!cluster_names.is_empty()).then_some(ClusterNames { cluster_names }),
            ..Self::default()
        }
    }

    pub fn holds_all(&self) -> bool {
        self.dispatching == Some(true)
    }

    pub fn listed(&self) -> &[Name] {
        self.dispatching_on_clusters.as_ref().map_or(&[], |list| &list.cluster_names)
    }

    pub fn holds(&self, cluster: &str) -> bool {
        self.holds_all() || self.listed().iter().any(|name| name == cluster)
    }

    pub fn holds_any(&self) -> bool {
        self.holds_all() || !self.listed().is_empty()
    }

    pub fn holds_same(&self, other: &Self) -> bool {
        let within = |one: &Self, two: &Self| one.listed().iter().all(|name| two.holds(name));
        self.holds_all() == other.holds_all() && within(self, other) && within(other, self)
    }

    /// Sets both fields at once, since Karmada's webhook refuses the two forms together.
    pub fn patch(&self) -> Value {
        json!({"dispatching": self.dispatching, "dispatchingOnClusters": self.dispatching_on_clusters})
    }
}

impl Policy {
    pub fn kind(&self) -> Kind {
        super::policy_kind(&self.meta.key())
    }

    pub fn suspension(&self) -> &Suspension {
        static NONE: Suspension = Suspension { dispatching: None, dispatching_on_clusters: None, scheduling: false };
        self.spec.suspension.as_ref().unwrap_or(&NONE)
    }

    /// Edits to such a policy reach a binding only when its template next changes.
    pub fn is_lazy(&self) -> bool {
        self.spec.activation_preference == "Lazy"
    }

    /// `PropagationPolicy shop/web`.
    pub fn title(&self) -> String {
        format!("{} {}", self.kind(), self.meta.key())
    }
}

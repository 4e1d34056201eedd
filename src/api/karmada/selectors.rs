//! Which templates and which clusters a policy is for.

use serde::Deserialize;
use serde_json::Value;

use super::Cluster;
use crate::api::{Fingerprint, Identity, Kind, LabelSelector, Labels, Name, join_api_version, null_as_default};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceSelector {
    pub api_version: Name,
    pub kind: Name,
    pub namespace: Name,
    pub name: Name,
    label_selector: Option<LabelSelector>,
}

impl ResourceSelector {
    /// Whether all that it can select is known to be in a namespace.
    pub fn is_namespaced(&self) -> bool {
        !self.namespace.is_empty() || Kind::of(&self.api_version, &self.kind).is_some_and(Kind::is_namespaced)
    }

    /// `None` where it depends on labels that are not known. A name outranks the labels.
    pub fn matches(&self, template: &Identity, labels: Option<&Labels>) -> Option<bool> {
        let in_reach = self.kind == template.kind
            && *self.api_version == join_api_version(&template.group, &template.version)
            && (self.namespace.is_empty() || self.namespace == template.namespace);
        match &self.label_selector {
            _ if !in_reach => Some(false),
            _ if !self.name.is_empty() => Some(self.name == template.name),
            Some(selector) => labels.map(|labels| selector.matches(labels)),
            None => Some(true),
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterAffinity {
    #[serde(deserialize_with = "null_as_default")]
    pub cluster_names: Vec<Name>,
    #[serde(deserialize_with = "null_as_default")]
    exclude: Vec<Name>,
    label_selector: Option<LabelSelector>,
    field_selector: Option<Fingerprint>,
}

impl ClusterAffinity {
    /// `None` where it depends on a Cluster that cannot be read, or on its provider, region or zone.
    pub fn matches(&self, name: &Name, cluster: Option<&Cluster>) -> Option<bool> {
        let is_named =
            !self.exclude.contains(name) && (self.cluster_names.is_empty() || self.cluster_names.contains(name));
        let is_labelled = match &self.label_selector {
            Some(selector) if is_named => selector.matches(&cluster?.meta.labels),
            _ => true,
        };
        if is_named && is_labelled { self.field_selector.is_none().then_some(true) } else { Some(false) }
    }
}

/// The `placement` of a policy, and the copy of it in a binding.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "Value")]
pub struct Placement {
    pub affinity: Option<Box<ClusterAffinity>>,
    /// Whether it gives a copy to only some of the clusters that match, by spread constraints or ordered groups.
    pub is_selective: bool,
    /// Of the parts that choose clusters.
    pub choice: Fingerprint,
}

impl From<Value> for Placement {
    fn from(placement: Value) -> Self {
        let parts = ["clusterAffinity", "clusterAffinities", "spreadConstraints", "replicaScheduling"];
        Self {
            affinity: Deserialize::deserialize(&placement["clusterAffinity"]).unwrap_or_default(),
            is_selective: ["spreadConstraints", "clusterAffinities", "workloadAffinity"]
                .iter()
                .any(|part| !placement[part].is_null()),
            choice: Fingerprint::of(&parts.iter().map(|part| placement[part].clone()).collect()),
        }
    }
}

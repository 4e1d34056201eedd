//! A Work: the manifests for one cluster. Their bodies are read from the whole object when shown.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use super::{AppliedOverride, EXECUTION_PREFIX, Health, annotation, label, parent};
use crate::api::{
    Conditions, Identity, Key, Kind, Labels, Meta, Name, Time,
    health::{
        self,
        workload::{Wanted, WantedFields},
    },
    null_as_default, split_api_version, whole_number,
};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Work {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: WorkSpec,
    #[serde(deserialize_with = "null_as_default")]
    pub status: WorkStatus,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkSpec {
    pub suspend_dispatching: Option<bool>,
    #[serde(rename = "workload")]
    pub carried: Carried,
}

/// What is kept of the manifest. A binding's Work has only one.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "WireWorkload")]
pub struct Carried {
    pub identity: Identity,
    pub template_generation: Option<i64>,
    /// After the overrides.
    pub wanted: Wanted,
    /// Of a custom kind, for a health rule of the user's. It can hold a password, and is never shown.
    pub custom_spec: Option<Box<RawValue>>,
    pub retains_replicas: bool,
    /// Without those that Karmada adds.
    pub labels: Labels,
    /// The policy that had claimed the template when it was last sent.
    pub policy: Option<Key>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireWorkload {
    #[serde(deserialize_with = "null_as_default")]
    manifests: Vec<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireManifest {
    api_version: Name,
    kind: Name,
    metadata: Meta,
    spec: Option<Box<RawValue>>,
}

impl From<WireWorkload> for Carried {
    fn from(workload: WireWorkload) -> Self {
        // A manifest can be of any shape, and an odd one says nothing of these.
        let manifest = workload.manifests.first().and_then(|manifest| serde_json::from_str(manifest.get()).ok());
        let WireManifest { api_version, kind, metadata, spec } = manifest.unwrap_or_default();
        let wanted = spec.as_ref().and_then(|spec| serde_json::from_str::<WantedFields>(spec.get()).ok());
        let generation = metadata.annotations.get(annotation::TEMPLATE_GENERATION).and_then(|text| text.parse().ok());
        let labels = metadata.labels.iter().filter(|(key, _)| !key.contains("karmada.io/"));
        Self {
            identity: Identity::new(&api_version, &kind, metadata.key()),
            // A template names its policy in the same annotations as its binding does.
            policy: parent(Kind::KarmadaBinding, &metadata),
            labels: labels.map(|(key, value)| (key.clone(), value.clone())).collect(),
            template_generation: generation.filter(|generation| *generation > 0),
            wanted: wanted.unwrap_or_default().into(),
            custom_spec: if health::is_built_in(split_api_version(&api_version).0) { None } else { spec },
            retains_replicas: metadata.labels.has(label::RETAIN_REPLICAS, "true"),
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkStatus {
    pub conditions: Conditions,
    #[serde(deserialize_with = "null_as_default")]
    pub manifest_statuses: Vec<ManifestStatus>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ManifestStatus {
    pub identifier: Identifier,
    pub health: Health,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Identifier {
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub ordinal: usize,
}

impl Work {
    pub fn cluster(&self) -> &str {
        self.meta.namespace.strip_prefix(EXECUTION_PREFIX).unwrap_or_default()
    }

    /// The overrides that went into its manifest: those of ClusterOverridePolicies, or those of OverridePolicies.
    pub fn applied_overrides(&self, cluster_wide: bool) -> Vec<AppliedOverride> {
        self.recorded_overrides(cluster_wide)
    }

    /// What one override put into its manifest, rule by rule. Secret values are not masked.
    pub fn applied_overriders(&self, policy: &Key) -> Vec<Value> {
        let entries: Vec<Value> = self.recorded_overrides(!policy.is_namespaced());
        let own = entries.into_iter().filter(|entry| entry["policyName"] == policy.name.as_str());
        own.map(|entry| entry["overriders"].clone()).collect()
    }

    fn recorded_overrides<T: DeserializeOwned>(&self, cluster_wide: bool) -> Vec<T> {
        let key = if cluster_wide { annotation::APPLIED_CLUSTER_OVERRIDES } else { annotation::APPLIED_OVERRIDES };
        self.meta.annotations.get(key).and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default()
    }

    pub fn is_overridden(&self) -> bool {
        [annotation::APPLIED_OVERRIDES, annotation::APPLIED_CLUSTER_OVERRIDES]
            .iter()
            .any(|key| self.meta.annotations.get(key).is_some())
    }

    /// When its `Dispatching` condition last changed.
    pub fn dispatch_changed(&self) -> Option<Time> {
        self.status.conditions.get("Dispatching")?.last_transition_time
    }

    pub fn manifest_status(&self, position: usize) -> Option<&ManifestStatus> {
        self.status.manifest_statuses.iter().find(|status| status.identifier.ordinal == position)
    }

    /// Whether the `Dispatching` condition confirms that the Work is suspended. The spec alone does not prove it.
    pub fn is_held(&self) -> bool {
        self.status.conditions.get("Dispatching").is_some_and(|dispatching| dispatching.is_false())
    }
}

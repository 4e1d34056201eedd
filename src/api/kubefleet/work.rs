//! Work: the manifests for one cluster, and what its agent reports about each.

use serde::Deserialize;

use super::{FindingType, Findings, Identity, label};
use crate::api::{Conditions, Key, Meta, null_as_default};

/// The manifests are not part of the summary; they are read from the full object when needed.
#[derive(Debug, Clone, Deserialize)]
pub struct Work {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    #[serde(default, deserialize_with = "null_as_default")]
    pub status: WorkStatus,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkStatus {
    pub conditions: Conditions,
    #[serde(deserialize_with = "null_as_default")]
    pub manifest_conditions: Vec<ManifestStatus>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManifestStatus {
    pub identifier: ManifestIdentifier,
    /// Their `observedGeneration` is the member object's, never the Work's.
    pub conditions: Conditions,
    pub drift_details: Option<Findings>,
    pub diff_details: Option<Findings>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ManifestIdentifier {
    pub ordinal: usize,
    #[serde(flatten)]
    pub identity: Identity,
}

impl ManifestStatus {
    pub fn findings(&self) -> Option<(FindingType, &Findings)> {
        let drift = self.drift_details.as_ref().map(|found| (FindingType::Drift, found));
        drift.or(self.diff_details.as_ref().map(|found| (FindingType::Diff, found)))
    }
}

impl Work {
    pub fn binding_of(meta: &Meta) -> Option<Key> {
        let namespace = meta.labels.get(label::PARENT_NAMESPACE).cloned().unwrap_or_default();
        Some(Key::new(namespace, meta.labels.get(label::PARENT_BINDING)?))
    }

    /// Whether the status describes the present spec.
    pub fn is_status_current(&self) -> bool {
        self.status.conditions.iter().any(|condition| condition.observed_generation == self.meta.generation)
    }
}

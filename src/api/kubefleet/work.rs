//! Work: the manifests for one cluster, and what its agent reports about each.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use super::{ApplyStrategy, FindingType, Findings, Identity, label};
use crate::api::{Conditions, Key, Meta, Name, Time, is_default, null_as_default, whole_number};

/// The manifests are not part of the summary; they are read from the full object when needed.
#[derive(Debug, Clone, Deserialize)]
pub struct Work {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    #[serde(default, deserialize_with = "null_as_default")]
    pub spec: WorkSpec,
    #[serde(default, deserialize_with = "null_as_default")]
    pub status: WorkStatus,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkSpec {
    #[serde(deserialize_with = "known_strategy")]
    pub apply_strategy: Option<ApplyStrategy>,
}

/// A strategy from a later KubeFleet must not hide the Work's status.
fn known_strategy<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<ApplyStrategy>, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(deserializer)?).ok())
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkStatus {
    pub conditions: Conditions,
    #[serde(deserialize_with = "null_as_default")]
    pub manifest_conditions: Vec<ManifestStatus>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManifestStatus {
    pub identifier: ManifestIdentifier,
    /// Their `observedGeneration` is the member object's, never the Work's.
    pub conditions: Conditions,
    #[serde(skip_serializing_if = "is_default", serialize_with = "as_drifts")]
    pub drift_details: Option<Findings>,
    #[serde(skip_serializing_if = "is_default", serialize_with = "as_diffs")]
    pub diff_details: Option<Findings>,
    #[serde(skip_serializing_if = "is_default")]
    pub back_reported_status: Option<Box<MirroredStatus>>,
}

/// A member object's own status, copied to the hub under the `Mirror` strategy.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MirroredStatus {
    pub observation_time: Option<Time>,
    pub observed_status: Value,
}

fn as_drifts<S: Serializer>(found: &Option<Findings>, serializer: S) -> Result<S::Ok, S::Error> {
    found.as_ref().map(|found| details(found, "firstDriftedObservedTime", "observedDrifts")).serialize(serializer)
}

fn as_diffs<S: Serializer>(found: &Option<Findings>, serializer: S) -> Result<S::Ok, S::Error> {
    found.as_ref().map(|found| details(found, "firstDiffedObservedTime", "observedDiffs")).serialize(serializer)
}

fn details(found: &Findings, first_seen: &str, list: &str) -> Value {
    let mut details =
        json!({ "observationTime": found.observed, first_seen: found.first_seen, list: found.differences });
    if let Some(generation) = found.member_generation {
        details["observedInMemberClusterGeneration"] = generation.into();
    }
    details
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ManifestIdentifier {
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub ordinal: usize,
    #[serde(flatten)]
    pub identity: Identity,
    /// The plural that addresses the kind on the member. Empty if the member does not know the kind.
    #[serde(skip_serializing_if = "is_default")]
    pub resource: Name,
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

//! Which object a manifest is, and what a member agent found on it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Key, Name, Time, is_default, kind::split_api_version, null_as_default};

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    #[serde(skip_serializing_if = "is_default")]
    pub group: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub version: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub name: Name,
}

impl Identity {
    pub fn new(api_version: &str, kind: &str, key: Key) -> Self {
        let (group, version) = split_api_version(api_version);
        Self {
            group: group.into(),
            version: version.into(),
            kind: kind.into(),
            namespace: key.namespace,
            name: key.name,
        }
    }

    pub fn of(manifest: &Value) -> Self {
        let text = |pointer| manifest.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        Self::new(text("/apiVersion"), text("/kind"), Key::new(text("/metadata/namespace"), text("/metadata/name")))
    }

    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub fn is_namespace(&self) -> bool {
        self.group.is_empty() && self.kind == "Namespace"
    }

    pub fn is_envelope(&self) -> bool {
        self.group == "placement.kubernetes-fleet.io"
            && matches!(&*self.kind, "ResourceEnvelope" | "ClusterResourceEnvelope")
    }

    /// `Deployment checkout`, for lines that have no room for the namespace.
    pub fn short(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.kind.is_empty() {
            f.write_str("a manifest that cannot be decoded")
        } else {
            write!(f, "{} {}", self.kind, self.key())
        }
    }
}

/// One field that is not the same on the hub and on the member. An empty value is a missing field.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Difference {
    pub path: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub value_in_hub: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub value_in_member: Name,
}

/// The drifts or the diffs of one manifest. The two differ on the wire only in their key names.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Findings {
    #[serde(rename = "observationTime")]
    pub observed: Option<Time>,
    #[serde(rename = "firstDriftedObservedTime", alias = "firstDiffedObservedTime")]
    pub first_seen: Option<Time>,
    #[serde(rename = "observedInMemberClusterGeneration", alias = "targetClusterObservedGeneration")]
    pub member_generation: Option<i64>,
    #[serde(rename = "observedDrifts", alias = "observedDiffs", deserialize_with = "null_as_default")]
    pub differences: Vec<Difference>,
}

/// A drift is on an object that the Work owns; a diff is found before a takeover or under ReportDiff.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FindingType {
    Drift,
    Diff,
}

impl fmt::Display for FindingType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Drift => "drift",
            Self::Diff => "diff",
        })
    }
}

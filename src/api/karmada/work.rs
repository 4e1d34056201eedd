//! A Work: the manifests for one cluster. Their bodies are read from the whole object when shown.

use serde::Deserialize;
use serde_json::Value;

use super::Health;
use crate::api::{Conditions, Meta, null_as_default};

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
    pub status: Value,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Identifier {
    pub ordinal: usize,
}

impl Work {
    pub fn manifest_status(&self, position: usize) -> Option<&ManifestStatus> {
        self.status.manifest_statuses.iter().find(|status| status.identifier.ordinal == position)
    }

    /// Whether the `Dispatching` condition confirms that the Work is suspended. The spec alone does not prove it.
    pub fn is_held(&self) -> bool {
        self.status.conditions.get("Dispatching").is_some_and(|dispatching| dispatching.is_false())
    }
}

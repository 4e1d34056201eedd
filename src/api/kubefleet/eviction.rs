//! A request to take a placement off one cluster.

use serde::Deserialize;

use crate::api::{Condition, Conditions, Meta, Name, null_as_default};

#[derive(Debug, Clone, Deserialize)]
pub struct Eviction {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: EvictionSpec,
    #[serde(default, deserialize_with = "null_as_default")]
    pub status: EvictionStatus,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EvictionSpec {
    pub placement_name: Name,
    pub cluster_name: Name,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct EvictionStatus {
    pub conditions: Conditions,
}

impl Eviction {
    /// The condition that says that it is not valid, or was not executed.
    pub fn refusal(&self) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.is_false())
    }

    /// The hub judges an eviction only once.
    pub fn is_finished(&self) -> bool {
        self.refusal().is_some() || self.status.conditions.get("Executed").is_some()
    }
}

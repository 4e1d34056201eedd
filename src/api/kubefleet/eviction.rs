//! A request to take a placement off one cluster.

use serde::Deserialize;

use crate::api::{Conditions, Meta, Name, null_as_default};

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

//! Karmada's objects, reduced to the fields that decisions and screens use.

use serde::Deserialize;

use super::{Key, Kind, Meta};

#[derive(Debug, Clone, Deserialize)]
pub struct Binding {
    #[serde(rename = "metadata")]
    pub meta: Meta,
}
#[derive(Debug, Clone, Deserialize)]
pub struct Work {
    #[serde(rename = "metadata")]
    pub meta: Meta,
}
#[derive(Debug, Clone, Deserialize)]
pub struct Policy {
    #[serde(rename = "metadata")]
    pub meta: Meta,
}
#[derive(Debug, Clone, Deserialize)]
pub struct Cluster {
    #[serde(rename = "metadata")]
    pub meta: Meta,
}
#[derive(Debug, Clone, Deserialize)]
pub struct Estimate {
    #[serde(rename = "metadata")]
    pub meta: Meta,
}

/// What an object is filed under in the state.
pub fn parent(_kind: Kind, _meta: &Meta) -> Option<Key> {
    None
}

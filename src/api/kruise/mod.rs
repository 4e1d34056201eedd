//! OpenKruise's CloneSet and what it owns, reduced to the fields that decisions and screens use.

use serde::Deserialize;

use super::{Key, Meta};

#[derive(Debug, Clone, Deserialize)]
pub struct CloneSet {
    #[serde(rename = "metadata")]
    pub meta: Meta,
}
#[derive(Debug, Clone, Deserialize)]
pub struct Pod {
    #[serde(rename = "metadata")]
    pub meta: Meta,
}
#[derive(Debug, Clone, Deserialize)]
pub struct Revision {
    #[serde(rename = "metadata")]
    pub meta: Meta,
}

/// The CloneSet that controls an object.
pub fn parent(meta: &Meta) -> Option<Key> {
    meta.controller().filter(|owner| owner.kind == "CloneSet").map(|owner| Key::new(&meta.namespace, &owner.name))
}

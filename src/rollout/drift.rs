//! Fields that differ between the hub and a member, grouped by manifest and field.

use serde::Serialize;

use crate::api::{Identity, Name, RolloutRef, Time, member::edits::Editor};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct DriftGroup {
    #[serde(rename = "ref")]
    pub rollout: RolloutRef,
    #[serde(rename = "type")]
    pub finding: Finding,
    pub manifest: String,
    #[serde(skip)]
    pub identity: Identity,
    pub path: Name,
    pub clusters: Vec<Drifted>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Finding {
    /// The object was applied, and then changed on the member.
    Drift,
    /// The object is only compared, or was not taken over.
    Diff,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Drifted {
    pub name: Name,
    pub hub: String,
    pub member: String,
    pub first_seen: Option<Time>,
    /// The field manager that set the member's value, and when. Only the member knows.
    pub editor: Option<Editor>,
    /// An update is pending there, and applying it undoes the member's value.
    pub overwritten_by_update: bool,
    /// The hub's value is that of the release which the cluster was last given.
    #[serde(skip)]
    pub is_delivered: bool,
    /// Its `Target::id`.
    #[serde(skip)]
    pub target: Name,
}

#[derive(Debug, Clone, Default)]
pub struct DriftReport {
    pub groups: Vec<DriftGroup>,
    /// Nothing was compared on any cluster.
    pub is_blind: bool,
    /// Why an absence of drift proves less than it seems to.
    pub blind_spots: Vec<&'static str>,
}

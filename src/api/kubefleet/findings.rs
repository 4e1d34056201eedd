//! What a member agent found on a manifest.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::api::{Name, Time, is_default, null_as_default, whole_number};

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
    #[serde(deserialize_with = "whole_number::optional")]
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

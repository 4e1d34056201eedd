//! ClusterResourceBinding and ResourceBinding: one placement on one cluster.

use serde::{Deserialize, Serialize};

use super::{ApplyStrategy, FindingType, Findings, Identity, Kinds};
use crate::api::{Condition, Conditions, Key, Kind, Meta, Name, null_as_default, whole_number};

#[derive(Debug, Clone, Deserialize)]
pub struct Binding {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: BindingSpec,
    #[serde(default, deserialize_with = "null_as_default")]
    pub status: BindingStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum BindingState {
    Scheduled,
    Bound,
    Unscheduled,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BindingSpec {
    pub state: BindingState,
    pub target_cluster: Name,
    #[serde(default, rename = "schedulingPolicySnapshotName")]
    pub policy_snapshot_name: Name,
    #[serde(default)]
    pub resource_snapshot_name: Name,
    #[serde(default, deserialize_with = "null_as_default")]
    pub cluster_resource_override_snapshots: Vec<Name>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub resource_override_snapshots: Vec<Key>,
    pub apply_strategy: Option<ApplyStrategy>,
    #[serde(default, rename = "clusterDecision", deserialize_with = "null_as_default")]
    pub decision: Choice,
}

impl BindingSpec {
    /// In the order in which they apply.
    pub fn override_snapshots(&self) -> impl Iterator<Item = Key> {
        let global = self.cluster_resource_override_snapshots.iter().map(Key::global);
        global.chain(self.resource_override_snapshots.iter().cloned())
    }
}

/// Why the scheduler chose a binding's cluster.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Choice {
    pub reason: Name,
    #[serde(rename = "clusterScore")]
    pub score: Option<Score>,
}

/// Ordered as the scheduler ranks: spread counts before affinity.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Score {
    #[serde(rename = "priorityScore")]
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub spread: i32,
    #[serde(rename = "affinityScore")]
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub affinity: i32,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BindingStatus {
    pub conditions: Conditions,
    #[serde(deserialize_with = "null_as_default")]
    pub failed_placements: Box<[FailedManifest]>,
    #[serde(deserialize_with = "null_as_default")]
    pub drifted_placements: Box<[DifferingManifest]>,
    #[serde(deserialize_with = "null_as_default")]
    pub diffed_placements: Box<[DifferingManifest]>,
}

/// The envelope that a manifest came in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EnvelopeRef {
    #[serde(rename = "type")]
    pub kind: Name,
    #[serde(skip_serializing_if = "Name::is_empty")]
    pub namespace: Name,
    pub name: Name,
}

#[derive(Debug, Clone, Deserialize)]
pub struct FailedManifest {
    #[serde(flatten)]
    pub identity: Identity,
    pub envelope: Option<Box<EnvelopeRef>>,
    #[serde(default)]
    pub condition: Condition,
}

#[derive(Debug, Clone, Deserialize)]
pub struct DifferingManifest {
    #[serde(flatten)]
    pub identity: Identity,
    pub envelope: Option<Box<EnvelopeRef>>,
    #[serde(flatten)]
    pub findings: Findings,
}

impl Binding {
    pub fn kind(&self) -> Kind {
        Kinds::of(&self.meta.key()).binding
    }

    pub fn cluster(&self) -> &Name {
        &self.spec.target_cluster
    }

    pub fn fresh(&self, name: &str) -> Option<&Condition> {
        self.status.conditions.fresh(name, self.meta.generation)
    }

    pub fn findings(&self) -> impl Iterator<Item = (FindingType, &DifferingManifest)> {
        let drifts = self.status.drifted_placements.iter().map(|found| (FindingType::Drift, found));
        drifts.chain(self.status.diffed_placements.iter().map(|found| (FindingType::Diff, found)))
    }
}

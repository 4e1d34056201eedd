//! The `placement` of a policy, and the copy of it in a binding.

use serde::Deserialize;
use serde_json::Value;

use super::{ClusterAffinity, Taint};
use crate::api::{Fingerprint, Name, whole_number};

/// How replicas are spread over clusters.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Division {
    #[default]
    Duplicated,
    StaticWeights,
    DynamicWeights,
    Aggregated,
}

impl Division {
    pub fn of(placement: &Value) -> Self {
        let scheduling = &placement["replicaScheduling"];
        let dynamic = scheduling["weightPreference"]["dynamicWeight"].as_str().is_some_and(|factor| !factor.is_empty());
        match scheduling["replicaDivisionPreference"].as_str() {
            // The server's default for the type is Divided.
            _ if scheduling.is_null() || scheduling["replicaSchedulingType"] == "Duplicated" => Self::Duplicated,
            Some("Aggregated") => Self::Aggregated,
            _ if dynamic => Self::DynamicWeights,
            _ => Self::StaticWeights,
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Duplicated => "duplicated",
            Self::StaticWeights => "divided by static weights",
            Self::DynamicWeights => "divided by free capacity",
            Self::Aggregated => "divided over as few clusters as fit",
        }
    }
}

/// An entry of `clusterAffinities`. The scheduler tries them in order.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AffinityGroup {
    pub affinity_name: Name,
    #[serde(flatten)]
    pub affinity: ClusterAffinity,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StaticWeight {
    pub target_cluster: ClusterAffinity,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub weight: i64,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SpreadConstraint {
    /// Empty means `cluster`.
    pub spread_by_field: Name,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub min_groups: usize,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub max_groups: usize,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Toleration {
    key: Name,
    operator: Name,
    value: Name,
    effect: Name,
}

impl Toleration {
    fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && (self.operator == "Exists" || self.value == taint.value)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Value")]
pub struct Placement {
    pub affinity: Option<Box<ClusterAffinity>>,
    pub groups: Box<[AffinityGroup]>,
    tolerations: Box<[Toleration]>,
    pub spread: Box<[SpreadConstraint]>,
    pub division: Division,
    pub weights: Box<[StaticWeight]>,
    /// It has `workloadAffinity` or `overflowAffinities`, whose outcome rollscope does not work out.
    pub has_unmodelled_rules: bool,
    /// Whether it gives a copy to only some of the clusters that match, by spread constraints or ordered groups.
    pub is_selective: bool,
    /// Of the parts that choose clusters.
    pub choice: Fingerprint,
    pub whole: Fingerprint,
}

impl From<Value> for Placement {
    fn from(placement: Value) -> Self {
        fn part<'de, T: Deserialize<'de> + Default>(part: &'de Value) -> T {
            T::deserialize(part).unwrap_or_default()
        }
        let parts = ["clusterAffinity", "clusterAffinities", "spreadConstraints", "replicaScheduling"];
        let mut groups = placement["clusterAffinities"].as_array().into_iter().flatten();
        Self {
            affinity: part(&placement["clusterAffinity"]),
            groups: part(&placement["clusterAffinities"]),
            tolerations: part(&placement["clusterTolerations"]),
            spread: part(&placement["spreadConstraints"]),
            division: Division::of(&placement),
            weights: part(&placement["replicaScheduling"]["weightPreference"]["staticWeightList"]),
            has_unmodelled_rules: !placement["workloadAffinity"].is_null()
                || groups.any(|group| !group["overflowAffinities"].is_null()),
            is_selective: ["spreadConstraints", "clusterAffinities", "workloadAffinity"]
                .iter()
                .any(|part| !placement[part].is_null()),
            choice: Fingerprint::of(&parts.iter().map(|part| placement[part].clone()).collect()),
            whole: Fingerprint::of(&placement),
        }
    }
}

impl Placement {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        taint.effect == "PreferNoSchedule" || self.tolerations.iter().any(|toleration| toleration.tolerates(taint))
    }

    /// The clusters that it names anywhere.
    pub fn named_clusters(&self) -> impl Iterator<Item = &Name> {
        let groups = self.groups.iter().map(|group| &group.affinity);
        let weighted = self.weights.iter().map(|weight| &weight.target_cluster);
        self.affinity.as_deref().into_iter().chain(groups).chain(weighted).flat_map(|one| &one.cluster_names)
    }
}

//! A placement's scheduling policy. It is hashed, so field order and omitted fields must match KubeFleet's Go types.

use serde::{Deserialize, Serialize};

use crate::api::{LabelSelector, Name, is_default, null_as_default, whole_number};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Policy {
    #[serde(skip_serializing_if = "is_default")]
    pub placement_type: Option<PlacementType>,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    pub cluster_names: Vec<Name>,
    /// Neither hashed nor stored in a snapshot, so that scaling makes no new one.
    #[serde(skip_serializing)]
    #[serde(deserialize_with = "whole_number::optional")]
    pub number_of_clusters: Option<i32>,
    #[serde(skip_serializing_if = "is_default")]
    pub affinity: Option<Affinity>,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    pub topology_spread_constraints: Vec<SpreadConstraint>,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    pub tolerations: Vec<Toleration>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum PlacementType {
    #[default]
    #[serde(rename = "PickAll")]
    All,
    #[serde(rename = "PickN")]
    N,
    #[serde(rename = "PickFixed")]
    Fixed,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    #[serde(skip_serializing_if = "is_default")]
    pub cluster_affinity: Option<ClusterAffinity>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution", skip_serializing_if = "is_default")]
    pub required: Option<ClusterSelector>,
    #[serde(
        rename = "preferredDuringSchedulingIgnoredDuringExecution",
        skip_serializing_if = "is_default",
        deserialize_with = "null_as_default"
    )]
    pub preferred: Vec<Preference>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ClusterSelector {
    #[serde(default, rename = "clusterSelectorTerms")]
    pub terms: Option<Vec<Term>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Preference {
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub weight: i32,
    pub preference: Term,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Term {
    #[serde(skip_serializing_if = "is_default")]
    pub label_selector: Option<LabelSelector>,
    #[serde(skip_serializing_if = "is_default")]
    pub property_selector: Option<PropertySelector>,
    #[serde(skip_serializing_if = "is_default")]
    pub property_sorter: Option<PropertySorter>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PropertySelector {
    pub match_expressions: Option<Vec<PropertyRequirement>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PropertyRequirement {
    pub name: Name,
    pub operator: Name,
    pub values: Option<Vec<Name>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PropertySorter {
    pub name: Name,
    pub sort_order: Name,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SpreadConstraint {
    #[serde(skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "whole_number::optional")]
    pub max_skew: Option<i32>,
    pub topology_key: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub when_unsatisfiable: Name,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Toleration {
    #[serde(skip_serializing_if = "is_default")]
    pub key: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub operator: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub value: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub effect: Name,
}

impl Policy {
    pub const PICK_ALL: &Self = &Self {
        placement_type: None,
        cluster_names: Vec::new(),
        number_of_clusters: None,
        affinity: None,
        topology_spread_constraints: Vec::new(),
        tolerations: Vec::new(),
    };

    pub fn method(&self) -> PlacementType {
        self.placement_type.unwrap_or_default()
    }

    /// How many clusters the policy asks for. PickAll asks for however many the scheduler finds.
    pub fn wanted_clusters(&self) -> Option<i64> {
        match self.method() {
            PlacementType::All => None,
            PlacementType::N => Some(self.number_of_clusters.unwrap_or(0).max(0).into()),
            PlacementType::Fixed => Some(self.cluster_names.len() as i64),
        }
    }

    pub fn title(&self) -> String {
        match (self.method(), self.number_of_clusters) {
            (PlacementType::All, _) => "PickAll".to_owned(),
            (PlacementType::N, Some(count)) => format!("PickN {count}"),
            (PlacementType::N, None) => "PickN".to_owned(),
            (PlacementType::Fixed, _) => "PickFixed".to_owned(),
        }
    }
}

impl ClusterSelector {
    /// Terms are alternatives, and a selector without any lets every cluster through.
    pub fn admits(&self, matches: impl Fn(&Term) -> bool) -> bool {
        let terms = self.terms.as_deref().unwrap_or_default();
        terms.is_empty() || terms.iter().any(matches)
    }
}

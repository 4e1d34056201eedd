//! An entry of a binding's `aggregatedStatus`: the status of its object on one cluster.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::api::{
    Identity, Name,
    health::{self, Standing, workload::WorkloadStatus},
    whole_number,
};

#[derive(Debug, Clone, Default)]
pub struct ClusterReport {
    pub cluster_name: Name,
    pub applied: bool,
    pub applied_message: Name,
    pub health: Health,
    pub status: Option<WorkloadStatus>,
    /// Kept only where the counters in `status` do not say everything.
    pub whole: Option<Box<WholeStatus>>,
}

#[derive(Debug, Clone)]
pub struct WholeStatus {
    /// By our own rule for its kind.
    pub standing: Standing,
    /// For a rule of the user's.
    pub json: Box<str>,
    /// Whether its controller writes it again for each generation of the spec.
    pub follows_generation: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Health {
    Healthy,
    Unhealthy,
    #[default]
    Unknown,
}

impl<'de> Deserialize<'de> for Health {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Name::deserialize(deserializer)?.as_str() {
            "Healthy" => Self::Healthy,
            "Unhealthy" => Self::Unhealthy,
            _ => Self::Unknown,
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WireReport {
    cluster_name: Name,
    applied: bool,
    applied_message: Name,
    health: Health,
    status: Option<Value>,
}

impl WireReport {
    pub fn about(self, template: &Identity) -> ClusterReport {
        let Self { cluster_name, applied, applied_message, health, status } = self;
        let whole = |status: &Value| {
            let json = status.to_string();
            Box::new(WholeStatus {
                // Karmada's interpreters add the generation to the status.
                standing: health::of_status(template, status, whole_number::of(&status["generation"])),
                follows_generation: json.contains("\"observedGeneration\""),
                json: json.into(),
            })
        };
        let whole = status.as_ref().filter(|_| template.group != "apps").map(whole);
        ClusterReport { cluster_name, applied, applied_message, health, whole, status: status.as_ref().map(Into::into) }
    }
}

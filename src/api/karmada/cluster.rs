//! A member cluster as Karmada has registered it.

use serde::{Deserialize, Serialize};

use crate::api::{Condition, Conditions, Key, Meta, Name, is_default, null_as_default, whole_number};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Cluster {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: ClusterSpec,
    #[serde(deserialize_with = "null_as_default")]
    pub status: ClusterStatus,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSpec {
    pub sync_mode: Name,
    #[serde(deserialize_with = "null_as_default")]
    pub taints: Vec<Taint>,
    pub provider: Name,
    pub region: Name,
    #[serde(deserialize_with = "null_as_default")]
    pub zones: Vec<Name>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub value: Name,
    pub effect: Name,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterStatus {
    pub conditions: Conditions,
    pub kubernetes_version: Name,
    pub node_summary: Option<Nodes>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Nodes {
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub ready_num: i32,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub total_num: i32,
}

impl Cluster {
    /// The namespace of the Leases that pull members renew.
    pub const LEASES: &str = "karmada-cluster";

    /// The taint with which `karmadactl cordon` closes a cluster to new placements.
    pub fn cordon() -> Taint {
        Taint { key: "cluster.karmada.io/unschedulable".into(), value: Name::default(), effect: "NoSchedule".into() }
    }

    pub fn is_cordoned(&self) -> bool {
        self.spec.taints.iter().any(|taint| taint.key == Self::cordon().key)
    }

    /// The Lease that its agent renews, if it is a pull member.
    pub fn lease(&self) -> Option<Key> {
        (self.spec.sync_mode == "Pull").then(|| Key::new(Self::LEASES, &self.meta.name))
    }

    /// Its `Ready` condition, when that is not true.
    pub fn outage(&self) -> Option<&Condition> {
        self.status.conditions.get("Ready").filter(|ready| !ready.is_true())
    }

    /// Its values of `provider`, `region` or `zone`.
    pub fn field(&self, name: &str) -> &[Name] {
        let values = match name {
            "provider" => std::slice::from_ref(&self.spec.provider),
            "region" => std::slice::from_ref(&self.spec.region),
            "zone" => &self.spec.zones[..],
            _ => &[],
        };
        if values.iter().all(Name::is_empty) { &[] } else { values }
    }
}

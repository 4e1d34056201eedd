//! MemberCluster.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Quantity;
use crate::api::{ConditionStatus, Conditions, Labels, Meta, Name, Time, null_as_default, time, whole_number};

/// The scheduler stops trusting a cluster whose heartbeat is older than this.
pub const HEARTBEAT_STALE_SECONDS: i64 = 300;

#[derive(Debug, Clone, Deserialize)]
pub struct MemberCluster {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    #[serde(default)]
    pub spec: MemberSpec,
    #[serde(default, deserialize_with = "null_as_default")]
    pub status: MemberStatus,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MemberSpec {
    #[serde(deserialize_with = "whole_number::optional")]
    pub heartbeat_period_seconds: Option<i64>,
    #[serde(deserialize_with = "null_as_default")]
    pub taints: Vec<Taint>,
}

#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: Name,
    pub value: Name,
    pub effect: Name,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MemberStatus {
    pub conditions: Conditions,
    #[serde(deserialize_with = "null_as_default")]
    pub agent_status: Vec<AgentStatus>,
    #[serde(deserialize_with = "property_values")]
    pub properties: Labels,
    #[serde(deserialize_with = "null_as_default")]
    pub resource_usage: ResourceUsage,
    /// Absent unless the agent reports its namespaces.
    pub namespaces: Option<Labels>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ResourceUsage {
    pub capacity: Labels,
    pub allocatable: Labels,
    pub available: Labels,
}

fn property_values<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Labels, D::Error> {
    #[derive(Deserialize)]
    struct Property {
        #[serde(default)]
        value: Name,
    }
    let properties: BTreeMap<Name, Property> = null_as_default(deserializer)?;
    Ok(properties.into_iter().map(|(name, property)| (name, property.value)).collect())
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentStatus {
    #[serde(rename = "type")]
    pub agent: Name,
    pub conditions: Conditions,
    pub last_received_heartbeat: Option<Time>,
}

/// No condition changes when an agent dies, so the age of its heartbeat is the only sign.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Heartbeat {
    Never,
    Fresh(Time),
    Late(Time),
    Stale(Time),
}

impl MemberCluster {
    /// The taint that `kubectl fleet draincluster` sets.
    pub fn cordon() -> Taint {
        Taint { key: "cordon-key".into(), value: "cordon-value".into(), effect: "NoSchedule".into() }
    }

    pub fn is_cordoned(&self) -> bool {
        self.spec.taints.iter().any(|taint| taint.key == Self::cordon().key)
    }

    pub fn agent(&self) -> Option<&AgentStatus> {
        self.status.agent_status.iter().find(|status| status.agent == "MemberAgent")
    }

    /// A property as a scheduling policy names it.
    pub fn property(&self, name: &str) -> Option<Quantity> {
        let usage = &self.status.resource_usage;
        let value = match name.strip_prefix("resources.kubernetes-fleet.io/").and_then(|rest| rest.split_once('-')) {
            Some(("total", resource)) => usage.capacity.get(resource),
            Some(("allocatable", resource)) => usage.allocatable.get(resource),
            Some(("available", resource)) => usage.available.get(resource),
            _ => self.status.properties.get(name),
        };
        Quantity::parse(value?)
    }

    pub fn last_heartbeat(&self) -> Option<Time> {
        self.agent()?.last_received_heartbeat
    }

    pub fn heartbeat_period(&self) -> i64 {
        self.spec.heartbeat_period_seconds.unwrap_or(60).clamp(1, 600)
    }

    pub fn heartbeat(&self, now: Time) -> Heartbeat {
        match self.last_heartbeat() {
            None => Heartbeat::Never,
            Some(at) if now > time::after(at, HEARTBEAT_STALE_SECONDS) => Heartbeat::Stale(at),
            Some(at) if now > time::after(at, 2 * self.heartbeat_period()) => Heartbeat::Late(at),
            Some(at) => Heartbeat::Fresh(at),
        }
    }

    /// One of the member agent's own conditions, `Joined` or `Healthy`.
    pub fn agent_condition(&self, condition: &str) -> Option<ConditionStatus> {
        Some(self.agent()?.conditions.get(condition)?.status)
    }
}

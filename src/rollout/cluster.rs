//! How a member cluster is doing, whichever system it belongs to.

use crate::api::{Conditions, Name, RolloutRef, Time};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum ClusterHealth {
    Healthy,
    Unhealthy,
    /// For a system whose clusters report readiness, and send no heartbeats.
    Ready,
    NotReady,
    HeartbeatLate,
    AgentSilent,
    NeverSeen,
    NotJoined,
    Leaving,
    Unreadable,
    #[default]
    Unknown,
}

#[derive(Debug, Clone, Default)]
pub struct ClusterStatus {
    pub health: ClusterHealth,
    pub heartbeat: Option<Time>,
    /// Without those that the system puts on every cluster.
    pub labels: Vec<(Name, Name)>,
    pub conditions: Option<Conditions>,
    pub is_cordoned: bool,
    /// As kubectl writes them, without the cordon.
    pub taints: Vec<String>,
}

impl ClusterStatus {
    pub fn taint(key: &str, value: &str, effect: &str) -> String {
        if value.is_empty() { format!("{key}:{effect}") } else { format!("{key}={value}:{effect}") }
    }
}

/// A rollout that is leaving a cluster, or that was asked to and does not.
#[derive(Debug, Clone, PartialEq)]
pub struct Eviction {
    pub cluster: Name,
    pub rollout: RolloutRef,
    pub refusal: Option<String>,
}

/// Whether a rollout is placed on a cluster, and why.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Pick {
    pub cluster: Name,
    pub picked: bool,
    pub reason: String,
}

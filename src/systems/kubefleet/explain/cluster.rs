//! How a MemberCluster is doing.

use crate::{
    api::{
        ConditionStatus, Record, Time,
        kubefleet::{Heartbeat, MemberCluster},
    },
    rollout::{ClusterHealth, ClusterStatus},
};

pub fn status(record: &Record, now: Time) -> ClusterStatus {
    let own = record.meta().labels.iter().filter(|(key, _)| !key.contains("kubernetes-fleet.io/"));
    let labels = own.map(|(key, value)| (key.clone(), value.clone())).collect();
    let Some(member) = record.as_model::<MemberCluster>() else {
        return ClusterStatus { health: ClusterHealth::Unreadable, labels, ..ClusterStatus::default() };
    };
    let health = match (member.heartbeat(now), member.agent_condition("Joined"), member.agent_condition("Healthy")) {
        _ if member.meta.is_deleting() => ClusterHealth::Leaving,
        (Heartbeat::Never, ..) => ClusterHealth::NeverSeen,
        (Heartbeat::Stale(_), ..) => ClusterHealth::AgentSilent,
        (_, joined, _) if joined != Some(ConditionStatus::True) => ClusterHealth::NotJoined,
        (_, _, Some(ConditionStatus::False)) => ClusterHealth::Unhealthy,
        (Heartbeat::Late(_), ..) => ClusterHealth::HeartbeatLate,
        (_, _, Some(ConditionStatus::True)) => ClusterHealth::Healthy,
        _ => ClusterHealth::Unknown,
    };
    let conditions =
        member.agent().into_iter().flat_map(|agent| agent.conditions.iter()).chain(member.status.conditions.iter());
    let others = member.spec.taints.iter().filter(|taint| taint.key != MemberCluster::cordon().key);
    ClusterStatus {
        health,
        heartbeat: member.last_heartbeat(),
        labels,
        conditions: Some(conditions.cloned().collect()),
        is_cordoned: member.is_cordoned(),
        taints: others.map(|taint| ClusterStatus::taint(&taint.key, &taint.value, &taint.effect)).collect(),
    }
}

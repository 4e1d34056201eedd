//! The InternalMemberCluster: what the hub asks of an agent, and what the agent reports about itself.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Condition, Meta, Time, kubefleet::AgentStatus, null_as_default, time};

const AGENT_TYPE: &str = "MemberAgent";
const JOINED: &str = "Joined";
/// The API has no field for an agent's identity, so ours puts its name in the message of its Joined condition.
const SIGNATURE: &str = "Joined through rollscope agent ";
const SIGNED_OFF: &str = "Joined through a rollscope agent, which has stopped";
const GRACE_SECONDS: i64 = 5;

#[derive(Debug, Deserialize)]
pub struct Membership {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    #[serde(default)]
    spec: Spec,
    #[serde(default, deserialize_with = "null_as_default")]
    status: MemberStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    state: String,
    heartbeat_period_seconds: Option<i64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MemberStatus {
    /// Kept whole, as other kinds of agent have their items here too.
    #[serde(deserialize_with = "null_as_default")]
    agent_status: Vec<Value>,
}

/// Another agent that has sent heartbeats for this cluster.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct OtherAgent {
    pub heartbeat: Time,
    /// It is a rollscope agent, so possibly this one before a crash.
    pub is_rollscope: bool,
}

impl Membership {
    pub fn should_join(&self) -> bool {
        self.spec.state == "Join"
    }

    pub fn period_seconds(&self) -> i64 {
        self.spec.heartbeat_period_seconds.unwrap_or(60).clamp(1, 600)
    }

    /// When a heartbeat stops being fresh: once two more have been missed.
    pub fn lapse(&self, heartbeat: Time) -> Time {
        time::after(heartbeat, 2 * self.period_seconds() + GRACE_SECONDS)
    }

    fn agent(&self) -> AgentStatus {
        let item = self.status.agent_status.iter().find(|item| item["type"] == AGENT_TYPE);
        item.and_then(|item| AgentStatus::deserialize(item).ok()).unwrap_or_default()
    }

    pub fn has_left(&self) -> bool {
        self.agent().conditions.fresh(JOINED, self.meta.generation).is_some_and(Condition::is_false)
    }

    pub fn is_held_by(&self, instance: &str) -> bool {
        self.agent()
            .conditions
            .get(JOINED)
            .is_some_and(|joined| joined.message.strip_prefix(SIGNATURE) == Some(instance))
    }

    /// The other agent that sent the last heartbeat, unless it has since stopped or left.
    pub fn rival(&self, instance: &str) -> Option<OtherAgent> {
        let agent = self.agent();
        let joined = agent.conditions.get(JOINED).cloned().unwrap_or_default();
        let heartbeat = agent.last_received_heartbeat?;
        (!joined.is_false() && joined.message != SIGNED_OFF && !self.is_held_by(instance))
            .then(|| OtherAgent { heartbeat, is_rollscope: joined.message.starts_with(SIGNATURE) })
    }

    /// The status patch that reports a heartbeat and the member's health.
    pub fn heartbeat(&self, instance: &str, health: Result<(), String>, now: Time) -> Value {
        let healthy = match health {
            Ok(()) => {
                Condition::new("Healthy", true, "InternalMemberClusterHealthy", "The member's API server is ready")
            }
            Err(why) => Condition::new("Healthy", false, "InternalMemberClusterUnhealthy", why),
        };
        self.patch([joined(&format!("{SIGNATURE}{instance}")), healthy], Some(time::whole(now)), now)
    }

    /// The status patch for a clean shutdown. The cluster stays joined, and the next agent may start at once.
    pub fn signed_off(&self, now: Time) -> Value {
        self.patch([joined(SIGNED_OFF)], None, now)
    }

    pub fn left(&self, now: Time) -> Value {
        self.patch(
            [Condition::new(JOINED, false, "InternalMemberClusterLeft", "The agent has let go of every Work")],
            None,
            now,
        )
    }

    fn patch(&self, conditions: impl IntoIterator<Item = Condition>, heartbeat: Option<Time>, now: Time) -> Value {
        let mut agent = self.agent();
        conditions
            .into_iter()
            .for_each(|condition| agent.conditions.set(condition.observed(self.meta.generation, now)));
        let mut ours = json!({"type": AGENT_TYPE, "conditions": agent.conditions});
        if let Some(heartbeat) = heartbeat.or(agent.last_received_heartbeat) {
            ours["lastReceivedHeartbeat"] = time::stamp(heartbeat).into();
        }
        let others = self.status.agent_status.iter().filter(|item| item["type"] != AGENT_TYPE).cloned();
        json!({"agentStatus": std::iter::once(ours).chain(others).collect::<Vec<_>>()})
    }
}

fn joined(message: &str) -> Condition {
    Condition::new(JOINED, true, "InternalMemberClusterJoined", message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(status: Value) -> Membership {
        serde_json::from_value(json!({"metadata": {"generation": 1}, "spec": {"state": "Join"}, "status": status}))
            .unwrap()
    }

    #[test]
    fn a_heartbeat_is_a_claim_until_its_sender_stops_or_leaves() {
        let now = time::parse("2026-03-02T12:00:00Z").unwrap();
        let stock = with(
            json!({"agentStatus": [{"type": "ServiceExportImportAgent", "extra": 1}, {"type": AGENT_TYPE, "lastReceivedHeartbeat": now}]}),
        );
        assert_eq!(stock.rival("a"), Some(OtherAgent { heartbeat: now, is_rollscope: false }));
        let held = with(stock.heartbeat("a", Ok(()), now));
        assert_eq!(held.status.agent_status[1]["extra"], 1);
        assert_eq!(held.rival("a"), None);
        assert_eq!(held.rival("b"), Some(OtherAgent { heartbeat: now, is_rollscope: true }));
        assert_eq!(with(held.signed_off(now)).rival("b"), None);
        let left = with(held.left(now));
        assert!(left.has_left() && left.rival("b").is_none());
    }
}

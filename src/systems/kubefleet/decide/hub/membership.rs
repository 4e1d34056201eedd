//! Joining and leaving: a member's namespace on the hub, its rights there, and its heartbeats.

use serde_json::{Value, json};

use super::{
    edits,
    edits::Status,
    history::owned_by,
    hold,
    hold::{Hold, doing, read},
};
use crate::{
    api::{Condition, ConditionStatus, Key, Kind, Record, Time, Write, kubefleet::*, null_as_default, time},
    rollout::{Context, Plan},
    state::State,
};

const RBAC: &str = "rbac.authorization.k8s.io";
/// How long a member that is being deleted has to confirm that it has left.
const LEAVE_SECONDS: i64 = 15 * 60;

pub fn plan(state: &State, key: &Key, Context { now, .. }: Context) -> Result<Plan, Hold> {
    let record = hold::subject(state, Kind::MemberCluster, key)?;
    hold::synced(state, &[Kind::Namespace, Kind::Role, Kind::RoleBinding, Kind::InternalMemberCluster])?;
    let namespace = Key::global(member_namespace(&key.name));
    let member = Member { state, record, cluster: hold::model::<MemberCluster>(record)?, namespace, now };
    if record.meta().is_deleting() { member.leave() } else { member.join() }
}

/// The InternalMemberCluster that a cluster's agent reports to.
pub fn internal<'a>(state: &'a State, cluster: &str) -> Option<&'a Record> {
    state.record(Kind::InternalMemberCluster, &Key::new(member_namespace(cluster), cluster))
}

/// What the agents last said, whether or not that has been copied to the MemberCluster.
pub fn reported(state: &State, cluster: &MemberCluster) -> Option<MemberCluster> {
    #[derive(serde::Deserialize)]
    struct Internal {
        #[serde(default, deserialize_with = "null_as_default")]
        status: MemberStatus,
    }
    let Internal { status } = read(internal(state, &cluster.meta.name)?).ok()?;
    Some(MemberCluster { meta: cluster.meta.clone(), spec: cluster.spec.clone(), status })
}

struct Member<'a> {
    state: &'a State,
    record: &'a Record,
    cluster: &'a MemberCluster,
    namespace: Key,
    now: Time,
}

impl Member<'_> {
    fn join(&self) -> Result<Plan, Hold> {
        let meta = &self.cluster.meta;
        let mut claim = Vec::from_iter(edits::add_finalizers(Kind::MemberCluster, meta, &[finalizer::MEMBER]));
        if !meta.labels.has(label::MEMBER_NAME, &meta.name) {
            let patch = json!({ "metadata": { "labels": { label::MEMBER_NAME: meta.name } } });
            let write = Write::patch(Kind::MemberCluster, meta, patch, "let selectors name it");
            claim.push(if claim.is_empty() { write } else { write.after_previous() });
        }
        if !claim.is_empty() {
            return Ok(doing(claim));
        }
        if self.state.record(Kind::Namespace, &self.namespace).is_some_and(|found| found.meta().is_deleting()) {
            return Err(format!("namespace {} is still being deleted", self.namespace).into());
        }
        let labelled = json!({ "metadata": { "labels": { label::FLEET_RESOURCE: "true" } } });
        let mut writes = Vec::from_iter(self.ensure(Kind::Namespace, self.namespace.clone(), labelled)?);
        writes.extend(self.rights()?);
        writes.extend(self.tell_agent("Join")?);
        // Reporting waits for the pass that finds everything in place.
        Ok(if writes.is_empty() { doing(self.report()?) } else { doing(writes) })
    }

    fn leave(&self) -> Result<Plan, Hold> {
        let meta = &self.cluster.meta;
        let Some(namespace) =
            self.state.record(Kind::Namespace, &self.namespace).filter(|_| meta.has_finalizer(finalizer::MEMBER))
        else {
            return Ok(doing(edits::release_finalizers(Kind::MemberCluster, meta, &[finalizer::MEMBER])));
        };
        let deadline = time::after(meta.deletion_timestamp.unwrap_or(self.now), LEAVE_SECONDS);
        let joined = reported(self.state, self.cluster).and_then(|reported| reported.agent_says("Joined"));
        if joined.is_some_and(|joined| joined != ConditionStatus::False)
            && self.now < deadline
            && !namespace.meta().is_deleting()
        {
            return Ok(Plan {
                recheck: Some(deadline),
                ..doing(self.tell_agent("Leave")?.into_iter().chain(self.report()?))
            });
        }
        hold::synced(self.state, &[Kind::Work])?;
        let held = self
            .state
            .table(Kind::Work)
            .within(&self.namespace.name)
            .map(Record::meta)
            .filter(|work| !work.finalizers.is_empty());
        let released = held.map(|work| {
            Write::patch(
                Kind::Work,
                work,
                json!({ "metadata": { "finalizers": null } }),
                "no agent is left to release it",
            )
        });
        Ok(doing(released.chain(edits::discard(namespace, "its cluster has left the fleet"))))
    }

    fn inside(&self, prefix: &str) -> Key {
        Key::new(&self.namespace.name, format!("{prefix}{}", self.cluster.meta.name))
    }

    fn rights(&self) -> Result<Vec<Write>, Hold> {
        let all_of = |group| json!({ "apiGroups": [group], "resources": ["*"], "verbs": ["*"] });
        let rules = json!({ "rules": [
            all_of("cluster.kubernetes-fleet.io"), all_of("placement.kubernetes-fleet.io"), all_of("networking.fleet.azure.com"),
            { "apiGroups": [""], "resources": ["events"], "verbs": ["get", "list", "update", "patch", "watch", "create"] },
        ]});
        let role = self.inside("fleet-role-");
        let binding = json!({
            "roleRef": { "apiGroup": RBAC, "kind": "Role", "name": role.name },
            "subjects": subject(&read::<Value>(self.record)?["spec"]["identity"]).map(|subject| [subject]),
        });
        let writes = [
            self.ensure(Kind::Role, role, rules)?,
            self.ensure(Kind::RoleBinding, self.inside("fleet-rolebinding-"), binding)?,
        ];
        Ok(writes.into_iter().flatten().collect())
    }

    fn tell_agent(&self, state: &str) -> Result<Option<Write>, Hold> {
        let spec = json!({ "spec": { "state": state, "heartbeatPeriodSeconds": self.cluster.heartbeat_period() } });
        self.ensure(Kind::InternalMemberCluster, self.inside(""), spec)
    }

    /// Creates the object, or patches it if it lacks any of `wanted`.
    fn ensure(&self, kind: Kind, key: Key, mut wanted: Value) -> Result<Option<Write>, Hold> {
        let reason = format!("keep {}'s place on the hub in step with its MemberCluster", self.cluster.meta.name);
        let Some(existing) = self.state.record(kind, &key) else {
            wanted["metadata"]["ownerReferences"] = owned_by(Kind::MemberCluster, &self.cluster.meta);
            return Ok(Some(Write::create(kind, key, wanted, reason)));
        };
        Ok((!includes(&read(existing)?, &wanted)).then(|| Write::patch(kind, existing.meta(), wanted, reason)))
    }

    /// Copies what the agents say to the MemberCluster.
    fn report(&self) -> Result<Option<Write>, Hold> {
        let meta = &self.cluster.meta;
        let mut said = Status::of(internal(self.state, &meta.name).ok_or(Hold::Idle)?)?;
        let mut conditions = self.cluster.status.conditions.clone();
        for condition in said.conditions().iter() {
            conditions.set(Condition { observed_generation: meta.generation, ..condition.clone() });
        }
        for condition in self.own_conditions() {
            conditions.set(condition.observed(meta.generation, self.now));
        }
        let mut wanted = json!({ "conditions": conditions });
        if let Some(agents) =
            said.fields.get_mut("agentStatus").and_then(Value::as_array_mut).filter(|agents| !agents.is_empty())
        {
            let conditions =
                agents.iter_mut().filter_map(|agent| agent.get_mut("conditions")?.as_array_mut()).flatten();
            for condition in conditions.filter_map(Value::as_object_mut) {
                condition.insert("observedGeneration".to_owned(), meta.generation.into());
            }
            for field in ["agentStatus", "properties", "resourceUsage", "namespaces"] {
                wanted[field] = said.fields[field].clone();
            }
        }
        Ok(Status::of(self.record)?.write(self.record, &wanted, "pass on what its agent reports"))
    }

    fn own_conditions(&self) -> [Condition; 2] {
        let joined =
            reported(self.state, self.cluster).and_then(|reported| reported.agent_says("Joined")).unwrap_or_default();
        let (reason, message) = match joined {
            ConditionStatus::True => ("MemberClusterJoined", "The member agent has joined"),
            ConditionStatus::False => ("MemberClusterLeft", "The member agent has left"),
            ConditionStatus::Unknown => {
                ("MemberClusterJoinStateUnknown", "The member agent has not said that it has joined")
            }
        };
        let ready = match self.cluster.meta.is_deleting() {
            true => Condition::new("ReadyToJoin", false, "MemberClusterNotReadyToJoin", "The cluster is leaving"),
            false => Condition::new("ReadyToJoin", true, "MemberClusterReadyToJoin", "The hub is ready for the agent"),
        };
        [ready, Condition::new("Joined", joined, reason, message)]
    }
}

/// A cluster's identity as the API server stores it in a RoleBinding.
fn subject(identity: &Value) -> Option<Value> {
    let mut subject = identity.as_object()?.clone();
    subject.retain(|_, value| value != "");
    if identity["kind"] == "User" || identity["kind"] == "Group" {
        subject.entry("apiGroup").or_insert(RBAC.into());
    }
    Some(subject.into())
}

fn includes(object: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(key, value)| includes(&object[key], value)),
        _ => object == wanted,
    }
}

//! Joins and removes a member cluster: its namespace and RBAC on the hub, and the status that its agent reports.

use serde_json::{Value, json};

use super::{
    early_exit::EarlyExit,
    edits::{self, StoredStatus, plan_of},
    history::owned_by,
    require::{self, decode_body},
};
use crate::{
    api::{Condition, ConditionStatus, Key, Kind, Record, Time, Write, kubefleet::*, null_as_default, time},
    rollout::{Context, Plan},
    state::State,
};

const RBAC: &str = "rbac.authorization.k8s.io";
/// How long a member that is being deleted has to confirm that it has left.
const LEAVE_SECONDS: i64 = 15 * 60;

pub fn plan(state: &State, key: &Key, Context { now, .. }: Context) -> Result<Plan, EarlyExit> {
    let record = require::record(state, Kind::MemberCluster, key)?;
    require::synced(state, &[Kind::Namespace, Kind::Role, Kind::RoleBinding, Kind::InternalMemberCluster])?;
    let namespace = Key::global(member_namespace(&key.name));
    let member = Member { state, record, cluster: require::model::<MemberCluster>(record)?, namespace, now };
    if record.meta().is_deleting() { member.leave() } else { member.join() }
}

/// The InternalMemberCluster that a cluster's agent reports to.
pub fn internal_cluster<'a>(state: &'a State, cluster: &str) -> Option<&'a Record> {
    state.record(Kind::InternalMemberCluster, &Key::new(member_namespace(cluster), cluster))
}

/// The MemberCluster with the status of its InternalMemberCluster, which may not have been copied to it yet.
pub fn with_reported_status(state: &State, cluster: &MemberCluster) -> Option<MemberCluster> {
    #[derive(serde::Deserialize)]
    struct Internal {
        #[serde(default, deserialize_with = "null_as_default")]
        status: MemberStatus,
    }
    let Internal { status } = decode_body(internal_cluster(state, &cluster.meta.name)?).ok()?;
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
    fn join(&self) -> Result<Plan, EarlyExit> {
        let meta = &self.cluster.meta;
        let mut patches = Vec::from_iter(edits::add_finalizers(Kind::MemberCluster, meta, &[finalizer::MEMBER]));
        if !meta.labels.has(label::MEMBER_NAME, &meta.name) {
            let patch = json!({ "metadata": { "labels": { label::MEMBER_NAME: meta.name } } });
            let write = Write::patch(Kind::MemberCluster, meta, patch, "let selectors name it");
            patches.push(if patches.is_empty() { write } else { write.after_previous() });
        }
        if !patches.is_empty() {
            return Ok(plan_of(patches));
        }
        if self.state.record(Kind::Namespace, &self.namespace).is_some_and(|found| found.meta().is_deleting()) {
            return Err(format!("namespace {} is still being deleted", self.namespace).into());
        }
        let labelled = json!({ "metadata": { "labels": { label::FLEET_RESOURCE: "true" } } });
        let mut writes = Vec::from_iter(self.ensure(Kind::Namespace, self.namespace.clone(), labelled)?);
        writes.extend(self.rbac_writes()?);
        writes.extend(self.set_agent_state("Join")?);
        // The status is written only by a pass that finds all of these objects already correct.
        Ok(if writes.is_empty() { plan_of(self.report()?) } else { plan_of(writes) })
    }

    fn leave(&self) -> Result<Plan, EarlyExit> {
        let meta = &self.cluster.meta;
        let Some(namespace) =
            self.state.record(Kind::Namespace, &self.namespace).filter(|_| meta.has_finalizer(finalizer::MEMBER))
        else {
            return Ok(plan_of(edits::release_finalizers(Kind::MemberCluster, meta, &[finalizer::MEMBER])));
        };
        let deadline = time::after(meta.deletion_timestamp.unwrap_or(self.now), LEAVE_SECONDS);
        let joined =
            with_reported_status(self.state, self.cluster).and_then(|reported| reported.agent_condition("Joined"));
        if joined.is_some_and(|joined| joined != ConditionStatus::False)
            && self.now < deadline
            && !namespace.meta().is_deleting()
        {
            return Ok(Plan {
                recheck: Some(deadline),
                ..plan_of(self.set_agent_state("Leave")?.into_iter().chain(self.report()?))
            });
        }
        require::synced(self.state, &[Kind::Work])?;
        let works = self.state.table(Kind::Work).within(&self.namespace.name).map(Record::meta);
        let patch = json!({ "metadata": { "finalizers": null } });
        let release = |work| Write::patch(Kind::Work, work, patch.clone(), "no agent is left to release it");
        let released = works.filter(|work| !work.finalizers.is_empty()).map(release);
        Ok(plan_of(released.chain(edits::ensure_deleted(namespace, "its cluster has left the fleet"))))
    }

    fn key_with_prefix(&self, prefix: &str) -> Key {
        Key::new(&self.namespace.name, format!("{prefix}{}", self.cluster.meta.name))
    }

    fn rbac_writes(&self) -> Result<Vec<Write>, EarlyExit> {
        let all_of = |group| json!({ "apiGroups": [group], "resources": ["*"], "verbs": ["*"] });
        let rules = json!({ "rules": [
            all_of("cluster.kubernetes-fleet.io"), all_of("placement.kubernetes-fleet.io"), all_of("networking.fleet.azure.com"),
            { "apiGroups": [""], "resources": ["events"], "verbs": ["get", "list", "update", "patch", "watch", "create"] },
        ]});
        let role = self.key_with_prefix("fleet-role-");
        let binding = json!({
            "roleRef": { "apiGroup": RBAC, "kind": "Role", "name": role.name },
            "subjects": rbac_subject(&decode_body::<Value>(self.record)?["spec"]["identity"]).map(|rbac_subject| [rbac_subject]),
        });
        let writes = [
            self.ensure(Kind::Role, role, rules)?,
            self.ensure(Kind::RoleBinding, self.key_with_prefix("fleet-rolebinding-"), binding)?,
        ];
        Ok(writes.into_iter().flatten().collect())
    }

    fn set_agent_state(&self, state: &str) -> Result<Option<Write>, EarlyExit> {
        let spec = json!({ "spec": { "state": state, "heartbeatPeriodSeconds": self.cluster.heartbeat_period() } });
        self.ensure(Kind::InternalMemberCluster, self.key_with_prefix(""), spec)
    }

    /// Creates the object, or patches it if it lacks any of `wanted`.
    fn ensure(&self, kind: Kind, key: Key, mut wanted: Value) -> Result<Option<Write>, EarlyExit> {
        let reason = format!("keep {}'s place on the hub in step with its MemberCluster", self.cluster.meta.name);
        let Some(existing) = self.state.record(kind, &key) else {
            wanted["metadata"]["ownerReferences"] = owned_by(Kind::MemberCluster, &self.cluster.meta);
            return Ok(Some(Write::create(kind, key, wanted, reason)));
        };
        Ok((!includes(&decode_body(existing)?, &wanted)).then(|| Write::patch(kind, existing.meta(), wanted, reason)))
    }

    /// Copies the status of the InternalMemberCluster to the MemberCluster.
    fn report(&self) -> Result<Option<Write>, EarlyExit> {
        let meta = &self.cluster.meta;
        let mut agent_report = StoredStatus::of(internal_cluster(self.state, &meta.name).ok_or(EarlyExit::Idle)?)?;
        let mut conditions = self.cluster.status.conditions.clone();
        for condition in agent_report.conditions().iter() {
            conditions.set(Condition { observed_generation: meta.generation, ..condition.clone() });
        }
        for condition in self.own_conditions() {
            conditions.set(condition.observed(meta.generation, self.now));
        }
        let mut wanted = json!({ "conditions": conditions });
        if let Some(agents) =
            agent_report.fields.get_mut("agentStatus").and_then(Value::as_array_mut).filter(|agents| !agents.is_empty())
        {
            let conditions =
                agents.iter_mut().filter_map(|agent| agent.get_mut("conditions")?.as_array_mut()).flatten();
            for condition in conditions.filter_map(Value::as_object_mut) {
                condition.insert("observedGeneration".to_owned(), meta.generation.into());
            }
            for field in ["agentStatus", "properties", "resourceUsage", "namespaces"] {
                wanted[field] = agent_report.fields[field].clone();
            }
        }
        Ok(StoredStatus::of(self.record)?.write(self.record, &wanted, "pass on what its agent reports"))
    }

    fn own_conditions(&self) -> [Condition; 2] {
        let joined = with_reported_status(self.state, self.cluster)
            .and_then(|reported| reported.agent_condition("Joined"))
            .unwrap_or_default();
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
fn rbac_subject(identity: &Value) -> Option<Value> {
    let mut rbac_subject = identity.as_object()?.clone();
    rbac_subject.retain(|_, value| value != "");
    if identity["kind"] == "User" || identity["kind"] == "Group" {
        rbac_subject.entry("apiGroup").or_insert(RBAC.into());
    }
    Some(rbac_subject.into())
}

fn includes(object: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(key, value)| includes(&object[key], value)),
        _ => object == wanted,
    }
}

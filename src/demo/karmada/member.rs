//! A Karmada Work, and the simulated member cluster that runs it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::pass::Pass;
use crate::{
    api::{Condition, Key, Kind, Name, Time, Write, karmada::*, time},
    demo::containers,
    state::State,
};

/// An annotation on a Cluster that says how many pods of any one workload fit.
const CAPACITY: &str = "rollscope/demo-capacity";
/// An annotation on a Work that records what its cluster is running.
const RUNNING: &str = "rollscope/demo-running";
/// An annotation on a Work with the last pod templates that its cluster was sent, each with its generation.
pub const SENT: &str = "rollscope/demo-sent";
const START_SECONDS: i64 = 8;
pub const THRESHOLD_SECONDS: i64 = 20;

pub fn capacity(state: &State, cluster: &Name) -> i32 {
    let cluster = state.record(Kind::KarmadaCluster, &Key::global(cluster));
    cluster.and_then(|cluster| cluster.meta().annotations.get(CAPACITY)?.parse().ok()).unwrap_or(i32::MAX)
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Running {
    generation: i64,
    replicas: i32,
    since: Time,
    /// The pods that stay ready while the others start.
    kept: i32,
    /// Those pods are of an earlier generation.
    replaces: bool,
    /// Its image never starts.
    broken: bool,
}

pub struct Member<'a> {
    pass: &'a Pass<'a>,
    share: &'a Share,
    key: Key,
    work: Option<&'a Work>,
    running: Option<Running>,
    reachable: bool,
}

impl<'a> Member<'a> {
    pub fn of(pass: &'a Pass<'a>, share: &'a Share) -> Self {
        let key =
            Key::new(execution_namespace(&share.name), format!("{}-{}", pass.binding.name, pass.binding.namespace));
        let work = pass.state.get::<Work>(Kind::KarmadaWork, &key).map(|work| &**work);
        let running = work.and_then(|work| serde_json::from_str(work.meta.annotations.get(RUNNING)?).ok());
        let cluster = pass.state.get::<Cluster>(Kind::KarmadaCluster, &Key::global(&share.name));
        Self { pass, share, key, work, running, reachable: cluster.is_some_and(|cluster| cluster.outage().is_none()) }
    }

    pub fn name(&self) -> &Name {
        &self.share.name
    }

    fn generation(&self) -> i64 {
        self.pass.template["metadata"]["generation"].as_i64().unwrap_or(1)
    }

    fn is_held(&self) -> bool {
        let binding = self.pass.state.get::<Binding>(Kind::KarmadaBinding, self.pass.binding);
        binding.is_some_and(|binding| binding.spec.suspension.holds(self.name()))
    }

    fn wanted_work(&self) -> Value {
        let Pass { template, binding, .. } = self.pass;
        let mut spec = template["spec"].clone();
        json_patch::merge(&mut spec, &json!({"replicas": self.share.replicas}));
        let metadata = json!({
            "namespace": binding.namespace, "name": template["metadata"]["name"],
            "annotations": {annotation::TEMPLATE_GENERATION: self.generation().to_string()},
        });
        let manifest = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec});
        json!({
            "metadata": {
                "labels": {label::BINDING_ID: self.pass.id()},
                "annotations": {annotation::BINDING_NAMESPACE: binding.namespace, annotation::BINDING_NAME: binding.name},
            },
            "spec": {"suspendDispatching": self.is_held(), "workload": {"manifests": [manifest]}},
        })
    }

    pub fn next_write(&self) -> Option<Write> {
        let namespace = Key::global(&self.key.namespace);
        if self.pass.state.record(Kind::Namespace, &namespace).is_none() {
            return Some(Write::create(Kind::Namespace, namespace, json!({}), "make room for a cluster's Works"));
        }
        let Some(work) = self.work else {
            let reason = "give a cluster its share";
            return Some(Write::create(Kind::KarmadaWork, self.key.clone(), self.wanted_work(), reason));
        };
        let change = |patch, reason| self.pass.change(Kind::KarmadaWork, &self.key, patch, reason);
        change(self.wanted_work(), "follow the binding")
            .or_else(|| change(self.dispatched()?, "dispatch"))
            .or_else(|| change(self.work_status(work)?, "report the member's status"))
    }

    /// The patch that dispatches the Work. The first is ready at once, so a scenario opens on a running fleet.
    fn dispatched(&self) -> Option<Value> {
        let (generation, replicas) = (self.generation(), self.share.replicas);
        let kept = match self.running {
            _ if self.is_held() || !self.reachable => return None,
            Some(old) if (old.generation, old.replicas) == (generation, replicas) => return None,
            // A Deployment's default maxUnavailable is a quarter, rounded down.
            Some(old) if old.generation != generation => self.ready(old).min(replicas - replicas / 4),
            Some(old) => self.ready(old),
            None => replicas,
        };
        let image =
            self.pass.template["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap_or_default();
        let broken = containers::never_starts(image);
        let replaces = self.running.is_some_and(|old| old.generation != generation || !self.has_started(old));
        let running = Running { generation, replicas, since: time::whole(self.pass.now), kept, replaces, broken };
        let sent = self.work.and_then(|work| serde_json::from_str(work.meta.annotations.get(SENT)?).ok());
        let (mut sent, pods): (Vec<(i64, Value)>, _) =
            (sent.unwrap_or_default(), &self.pass.template["spec"]["template"]);
        if sent.last().is_none_or(|(_, last)| last != pods) {
            sent.push((generation, pods.clone()));
            sent.drain(..sent.len().saturating_sub(3));
        }
        Some(json!({"metadata": {"annotations": {RUNNING: json!(running).to_string(), SENT: json!(sent).to_string()}}}))
    }

    fn fitting(&self, running: Running) -> i32 {
        running.replicas.min(capacity(self.pass.state, self.name()))
    }

    fn has_started(&self, running: Running) -> bool {
        !running.broken && self.pass.now >= time::after(running.since, START_SECONDS)
    }

    fn ready(&self, running: Running) -> i32 {
        self.fitting(running).min(if self.has_started(running) { i32::MAX } else { running.kept })
    }

    /// All its pods, and those of them that are new. The default maxSurge is a quarter, rounded up.
    fn pods(&self, running: Running) -> (i32, i32) {
        if !running.replaces || self.has_started(running) {
            return (running.replicas, running.replicas);
        }
        let (old, most) = (self.ready(running), running.replicas + (running.replicas + 3) / 4);
        let new = (most - old).min(running.replicas);
        (old + new, new)
    }

    fn work_status(&self, work: &Work) -> Option<Value> {
        let (running, held) = (self.running.filter(|_| self.reachable)?, self.is_held());
        let (ready, (pods, updated)) = (self.ready(running), self.pods(running));
        let generation = running.generation;
        let mut status = json!({"generation": generation, "observedGeneration": generation, "resourceTemplateGeneration": generation});
        let counts = [
            ("replicas", pods),
            ("updatedReplicas", updated),
            ("readyReplicas", ready),
            ("availableReplicas", ready),
            ("unavailableReplicas", pods - ready),
        ];
        for (field, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
            status[field] = count.into();
        }
        let conditions = [
            Condition::new("Dispatching", !held, if held { "SuspendDispatching" } else { "Dispatching" }, ""),
            Condition::new("Applied", true, "AppliedSuccessful", ""),
        ];
        // This is Karmada's own rule, by which one old pod that is ready vouches for one new pod that is not.
        let health = if updated >= running.replicas && ready >= updated { "Healthy" } else { "Unhealthy" };
        Some(json!({"status": {
            "conditions": self.pass.conditions(&work.status.conditions, conditions),
            "manifestStatuses": [{"identifier": {"ordinal": 0}, "health": health, "status": status}],
        }}))
    }

    /// Its item of the binding's aggregated status.
    pub fn report(&self) -> Option<Value> {
        let work = self.pass.state.record(Kind::KarmadaWork, &self.key)?.body()?;
        let manifest = work.pointer("/status/manifestStatuses/0")?;
        Some(
            json!({"clusterName": self.name(), "applied": true, "health": manifest["health"], "status": manifest["status"]}),
        )
    }

    pub fn unschedulable(&self) -> Option<i32> {
        let running = self.running.filter(|_| self.reachable)?;
        let overdue = self.pass.now >= time::after(running.since, THRESHOLD_SECONDS);
        Some(if overdue { running.replicas - self.fitting(running) } else { 0 })
    }

    pub fn next_change(&self) -> Option<Time> {
        let since = self.running?.since;
        [START_SECONDS, THRESHOLD_SECONDS]
            .map(|seconds| time::after(since, seconds))
            .into_iter()
            .find(|at| *at > self.pass.now)
    }
}

//! A stand-in for Karmada's execution and Work status controllers, which carry each Work to its member and back.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::{
    deployment::{Deployment, REVISION, START_SECONDS},
    members::{self, MemberServers},
    pass::change,
};
use crate::{
    api::{
        Change, Condition, Identity, Key, Kind, Name, Query, Record, Time,
        karmada::{Cluster, Work, annotation},
        merge_patch, time,
    },
    cluster::{Clock, Reader, embedded::Embedded},
    demo::{application::Application, databases, edits, jobs},
};

const MANAGER: &str = "karmada-controller-manager";

/// What a member has of one Work.
struct Dispatched {
    cluster: Name,
    manifest: Value,
    deployment: Option<Deployment>,
    /// Its ReplicaSets, as they were last written.
    replica_sets: Vec<Value>,
    next_change: Option<Time>,
}

struct Execution {
    hub: Arc<Embedded>,
    servers: MemberServers,
    dispatched: BTreeMap<Key, Dispatched>,
}

/// Runs until it is dropped.
pub async fn execute(hub: Arc<Embedded>, servers: MemberServers, clock: Clock) {
    let mut changes =
        stream::select(hub.watch(Query::all(Kind::KarmadaWork)), hub.watch(Query::all(Kind::KarmadaCluster)));
    let mut execution = Execution { hub, servers, dispatched: BTreeMap::new() };
    loop {
        let next = execution.dispatched.values().filter_map(|dispatched| dispatched.next_change).min();
        let works = tokio::select! {
            biased;
            Some(change) = changes.next() => execution.touched_by(change),
            () = clock.sleep_until(next.unwrap_or(time::after(clock.now(), 3600))) => execution.due(clock.now()),
        };
        works.iter().for_each(|work| execution.reconcile(work, clock.now()));
    }
}

impl Execution {
    fn touched_by(&self, change: Change) -> BTreeSet<Key> {
        match change {
            Change::Upserted(work) | Change::Deleted(work) if work.kind == Kind::KarmadaWork => [work.key()].into(),
            _ => {
                let works = self.hub.list_now(&Query::all(Kind::KarmadaWork));
                works.iter().map(Record::key).chain(self.dispatched.keys().cloned()).collect()
            }
        }
    }

    fn due(&mut self, now: Time) -> BTreeSet<Key> {
        let mut due = BTreeSet::new();
        for (key, dispatched) in &mut self.dispatched {
            if dispatched.next_change.take_if(|at| *at <= now).is_some() {
                due.insert(key.clone());
            }
        }
        due
    }

    fn reachable(&self, name: &str) -> Option<Arc<Cluster>> {
        let record = self.hub.list_now(&Query::one(Kind::KarmadaCluster, &Key::global(name))).pop()?;
        record.as_model::<Cluster>().filter(|cluster| members::is_reachable(cluster)).cloned()
    }

    fn reconcile(&mut self, key: &Key, now: Time) {
        match self.hub.list_now(&Query::one(Kind::KarmadaWork, key).full()).pop() {
            Some(record) => drop(self.carry(&record, now)),
            None => self.remove(key),
        }
    }

    /// No suspension holds a deletion.
    fn remove(&mut self, key: &Key) {
        let can_be_reached = self.dispatched.get(key).is_some_and(|old| self.reachable(&old.cluster).is_some());
        if can_be_reached && let Some(old) = self.dispatched.remove(key) {
            drop(edits::delete(&self.servers.get(&old.cluster), &old.manifest));
        }
    }

    fn carry(&mut self, record: &Record, now: Time) -> Option<()> {
        let work = record.as_model::<Work>()?;
        let cluster = self.reachable(work.cluster())?;
        let server = self.servers.get(work.cluster());
        let is_held = work.spec.suspend_dispatching == Some(true);
        let mut conditions = work.status.conditions.clone();
        let reason = if is_held { "SuspendDispatching" } else { "Dispatching" };
        conditions.set(Condition::new("Dispatching", !is_held, reason, "").observed(0, now));
        if !is_held {
            let manifest =
                self.hub.get_now(Kind::KarmadaWork, &record.key())?.pointer("/spec/workload/manifests/0")?.clone();
            let dispatched = self.dispatched.entry(record.key()).or_insert_with(|| Dispatched::new(&cluster));
            let applied = match dispatched.apply(&server, manifest, now) {
                Ok(()) => Condition::new("Applied", true, "AppliedSuccessful", ""),
                Err(why) => Condition::new("Applied", false, "AppliedFailed", why),
            };
            conditions.set(applied.observed(0, now));
        }
        let mut status = json!({"conditions": conditions});
        let capacity = members::capacity_of(&cluster.meta);
        if let Some(report) = self.dispatched.get_mut(&record.key()).and_then(|one| one.run(&server, capacity, now)) {
            status["manifestStatuses"] = json!([report]);
        }
        let write = change(record, json!({"status": status}), "report the member's status")?;
        self.hub.write_now(&write).ok().map(drop)
    }
}

impl Dispatched {
    fn new(cluster: &Cluster) -> Self {
        let cluster = cluster.meta.name.clone();
        Self { cluster, manifest: Value::Null, deployment: None, replica_sets: Vec::new(), next_change: None }
    }

    fn apply(&mut self, server: &Embedded, mut manifest: Value, now: Time) -> Result<(), String> {
        if manifest["kind"] == "Deployment" {
            let deployment = self.deployment.get_or_insert_with(|| Deployment::new(&manifest, now));
            let revision = deployment.update(&manifest, now).to_string();
            json_patch::merge(&mut manifest, &json!({"metadata": {"annotations": {REVISION: revision}}}));
        }
        // Karmada puts back what has been edited by hand.
        let identity = Identity::of(&manifest);
        if let Some(live) = server.get_now(Kind::of_manifest(&identity), &identity.key())
            && let Some(spec) = self.manifest.get_mut("spec")
        {
            spec.clone_from(&live["spec"]);
        }
        put(server, &self.manifest, &manifest)?;
        self.manifest = manifest;
        Ok(())
    }

    /// Plays the member's own controllers, and returns what Karmada then reports of the object.
    fn run(&mut self, server: &Embedded, capacity: i32, now: Time) -> Option<Value> {
        let identity = Identity::of(&self.manifest);
        let live = server.get_now(Kind::of_manifest(&identity), &identity.key())?;
        // A kind that Karmada has no rule for is always healthy.
        let mut report = json!({"identifier": {"ordinal": 0}, "health": "Healthy"});
        let status = if let Some(deployment) = &mut self.deployment {
            deployment.capacity = capacity;
            self.next_change = deployment.next_change(now);
            let metadata = &live["metadata"];
            let template = metadata["annotations"][annotation::TEMPLATE_GENERATION].as_str()?.parse::<i64>().ok();
            report["status"] = json!({"generation": metadata["generation"], "resourceTemplateGeneration": template});
            if !deployment.is_healthy(now) {
                report["health"] = "Unhealthy".into();
            }
            let status = deployment.status(&metadata["generation"], now);
            let sets = deployment.replica_sets(&live, now);
            self.keep_replica_sets(server, sets);
            status
        } else if identity.kind == "Job" {
            let job = jobs::status(&live, START_SECONDS, now);
            self.next_change = job.ends;
            job.status
        } else if identity.kind == Application::custom_kind().name() {
            databases::new_status(&live, now).unwrap_or_else(|| live["status"].clone())
        } else {
            return Some(report);
        };
        json_patch::merge(&mut report["status"], &status);
        edits::patch_as(MANAGER, server, &addressed(&live, json!({"status": status}))).ok()?;
        Some(report)
    }

    fn keep_replica_sets(&mut self, server: &Embedded, sets: Vec<Value>) {
        let is_same = |one: &Value, other: &Value| one["metadata"]["name"] == other["metadata"]["name"];
        for set in &sets {
            let old = self.replica_sets.iter().find(|old| is_same(old, set));
            drop(put(server, old.unwrap_or(&Value::Null), set));
        }
        for gone in self.replica_sets.iter().filter(|old| sets.iter().all(|set| !is_same(old, set))) {
            drop(edits::delete(server, gone));
        }
        self.replica_sets = sets;
    }
}

/// Creates an object, or writes what differs from `old`, which is how it was last written.
fn put(server: &Embedded, old: &Value, new: &Value) -> Result<(), String> {
    if old.is_null() {
        let mut new = new.clone();
        new["metadata"]["managedFields"] = json!([{"manager": MANAGER, "operation": "Update"}]);
        return server.load(&new).map(drop).map_err(|failure| failure.to_string());
    }
    merge_patch(old, new).map_or(Ok(()), |patch| edits::patch_as(MANAGER, server, &addressed(new, patch)))
}

/// The patch, with the type and the name of the object that it is for.
fn addressed(object: &Value, mut patch: Value) -> Value {
    patch["apiVersion"] = object["apiVersion"].clone();
    patch["kind"] = object["kind"].clone();
    patch["metadata"]["namespace"] = object["metadata"]["namespace"].clone();
    patch["metadata"]["name"] = object["metadata"]["name"].clone();
    patch
}

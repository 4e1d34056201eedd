//! A stand-in for a member's workload controllers. It keeps statuses, and makes no pods.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{application::Application, containers, databases, jobs};
use crate::{
    api::{Condition, Conditions, Discovery, Key, Kind, Query, Record, Time, Write, time},
    rollout::{Context, Controller, Plan, Task},
    state::State,
};

/// One node stands for all of a member's.
pub const NODE: &str = "pool";
const PROGRESSING: &str = "Progressing";

pub fn node(ready: bool) -> Value {
    let size = json!({"cpu": "64", "memory": "256Gi"});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE},
        "status": {"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}]}})
}

pub fn is_ready(node: &Value) -> bool {
    node["status"]["conditions"][0]["status"] == "True"
}

fn ingress_kind() -> Kind {
    Kind::discovered("networking.k8s.io", "v1", "Ingress", "ingresses", true)
}

fn kinds() -> [Kind; 7] {
    [
        Kind::Deployment,
        Kind::StatefulSet,
        Kind::DaemonSet,
        Kind::Service,
        Kind::Job,
        ingress_kind(),
        Application::custom_kind(),
    ]
}

pub struct Workloads {
    pub start_seconds: i64,
    pub seed: u64,
}

/// Kept as the reason of the workload's `Progressing` condition, along with when it began.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Phase {
    Starting,
    Running,
    NodesDown,
}

impl Controller for Workloads {
    fn queries(&self, _: &State, _: &Discovery) -> Vec<Query> {
        kinds().into_iter().chain([Kind::Node]).map(|kind| Query::all(kind).full()).collect()
    }

    fn tasks(&self, state: &State) -> Vec<Task> {
        kinds().into_iter().flat_map(|kind| state.table(kind).records()).map(task).collect()
    }

    fn touched(&self, state: &State, _: Option<&Record>, new: Option<&Record>) -> Vec<Task> {
        match new {
            Some(record) if record.kind == Kind::Node => self.tasks(state),
            record => record.map(task).into_iter().collect(),
        }
    }

    fn plan(&self, state: &State, task: &Task, context: Context) -> Plan {
        let record =
            kinds().into_iter().find(|kind| kind.name() == task.stage).and_then(|kind| state.record(kind, &task.key));
        let Some((record, object)) = record.and_then(|record| Some((record, record.body()?))) else {
            return Plan::default();
        };
        if record.kind == Kind::Service {
            return Plan { writes: self.address(record, &object).into_iter().collect(), ..Plan::default() };
        }
        if record.kind == ingress_kind() {
            let status = json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}});
            let write = Write::patch_status(record.kind, record.meta(), status, "give it an address");
            let is_new = object["status"]["loadBalancer"].is_null();
            return Plan { writes: is_new.then_some(write).into_iter().collect(), ..Plan::default() };
        }
        if record.kind == Kind::Job {
            return self.run_job(record, &object, context.now);
        }
        if record.kind == Application::custom_kind() {
            let report = |status| Write::patch_status(record.kind, record.meta(), status, "report on the database");
            let writes = databases::new_status(&object, context.now).map(report).into_iter().collect();
            return Plan { writes, ..Plan::default() };
        }
        let nodes_up =
            state.record(Kind::Node, &Key::global(NODE)).and_then(Record::body).is_some_and(|node| is_ready(&node));
        self.roll(record, &object, nodes_up, context.now)
    }
}

fn task(record: &Record) -> Task {
    Task { stage: record.kind.name(), key: record.key() }
}

impl Workloads {
    fn chance(&self, record: &Record) -> u32 {
        containers::stable_hash((self.seed, record.key(), record.meta().generation))
    }

    fn address(&self, record: &Record, service: &Value) -> Option<Write> {
        let [a, b, ..] = self.chance(record).to_le_bytes();
        let address = service["spec"]["clusterIP"].as_str().map_or_else(|| format!("10.96.{a}.{b}"), str::to_owned);
        match service["spec"]["type"].as_str() {
            Some("ExternalName") => None,
            _ if service["spec"]["clusterIPs"].is_null() => {
                let patch = json!({"spec": {"clusterIP": address, "clusterIPs": [address]}});
                Some(Write::patch(Kind::Service, record.meta(), patch, "allocate an address"))
            }
            Some("LoadBalancer") if service["status"]["loadBalancer"].is_null() => {
                let status = json!({"loadBalancer": {"ingress": [{"ip": format!("192.0.2.{b}")}]}});
                Some(Write::patch_status(Kind::Service, record.meta(), status, "give it a load balancer"))
            }
            _ => None,
        }
    }

    fn run_job(&self, record: &Record, job: &Value, now: Time) -> Plan {
        let jobs::JobStatus { status, ends } = jobs::status(job, self.start_seconds / 2, now);
        let mut plan = Plan { recheck: ends, ..Plan::default() };
        if status["active"] != job["status"]["active"] || job["status"]["startTime"].is_null() {
            plan.writes.push(Write::patch_status(Kind::Job, record.meta(), status, "report on its pod"));
        }
        plan
    }

    fn roll(&self, record: &Record, object: &Value, nodes_up: bool, now: Time) -> Plan {
        let conditions = Conditions::deserialize(&object["status"]["conditions"]).unwrap_or_default();
        let since = |phase: Phase| {
            conditions
                .fresh(PROGRESSING, record.meta().generation)
                .filter(|condition| condition.reason == *format!("{phase:?}"))?
                .last_transition_time
        };
        let enter = |phase| Plan {
            writes: since(phase).is_none().then(|| report(record, object, phase, now)).into_iter().collect(),
            ..Plan::default()
        };
        let flawed = containers::any_never_starts(&object["spec"]["template"]);
        // From three quarters of the cluster's usual time to five quarters.
        let takes = self.start_seconds * (75 + i64::from(self.chance(record) % 51)) / 100;
        match since(Phase::Starting).map(|started| time::after(started, takes)) {
            _ if !nodes_up => enter(Phase::NodesDown),
            None if since(Phase::Running).is_none() => enter(Phase::Starting),
            Some(ready) if !flawed && now < ready => Plan { recheck: Some(ready), ..Plan::default() },
            Some(_) if !flawed => enter(Phase::Running),
            _ => Plan::default(),
        }
    }
}

fn report(record: &Record, object: &Value, phase: Phase, now: Time) -> Write {
    let want = object["spec"]["replicas"].as_i64().unwrap_or(1);
    let generation = record.meta().generation;
    // A rolling update keeps the old replicas running while the first new one starts.
    let (updated, available, unavailable) = match phase {
        Phase::Starting => {
            (want.min(1), object["status"]["availableReplicas"].as_i64().unwrap_or(0).min(want), want.min(1))
        }
        Phase::Running => (want, want, 0),
        Phase::NodesDown => (want, 0, want),
    };
    let mut status = match record.kind.name() {
        "DaemonSet" => {
            json!({"desiredNumberScheduled": want, "currentNumberScheduled": want, "updatedNumberScheduled": updated, "numberAvailable": available})
        }
        "StatefulSet" => {
            json!({"replicas": want, "currentReplicas": want, "updatedReplicas": updated, "availableReplicas": available.min(want - unavailable)})
        }
        _ => {
            json!({"replicas": want, "updatedReplicas": updated, "availableReplicas": available, "readyReplicas": available, "unavailableReplicas": unavailable})
        }
    };
    status["observedGeneration"] = generation.into();
    // The old pods that are shown on the member are made up from this.
    let image_that_ran = match phase {
        Phase::Running => &object["spec"]["template"]["spec"]["containers"][0]["image"],
        Phase::Starting | Phase::NodesDown => &object["status"]["conditions"][0]["message"],
    };
    let message = image_that_ran.as_str().unwrap_or_default();
    let condition = Condition::new(PROGRESSING, phase != Phase::NodesDown, format!("{phase:?}"), message);
    status["conditions"] = json!([condition.observed(generation, now)]);
    Write::patch_status(record.kind, record.meta(), status, "report on its replicas")
}

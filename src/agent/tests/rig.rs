//! An agent between two embedded servers, in virtual time.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::{sync::oneshot, task::JoinHandle};

use crate::{
    agent::{Agent, clients::meta},
    api::{Cascade, Guard, Key, Kind, Operation, Problem, Write, kubefleet::WorkStatus, time},
    cluster::{Clock, Cluster, embedded::Embedded},
    testing::Wire,
};

pub struct Rig {
    pub hub: Arc<Embedded>,
    pub member: Arc<Embedded>,
    pub clock: Clock,
}

pub struct Running {
    pub task: JoinHandle<Result<(), Problem>>,
    pub stop: oneshot::Sender<()>,
    pub to_hub: Arc<Wire>,
}

pub async fn pass(seconds: f64) {
    tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
}

pub fn on_hub(name: &str) -> Key {
    Key::new("fleet-member-east", name)
}

pub fn settings(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}, "data": data})
}

pub fn edit(server: &Embedded, kind: Kind, key: &Key, patch: Value) {
    let guard = Guard::from(&meta(&server.get_now(kind, key).unwrap()));
    let operation = if patch.get("status").is_some() {
        Operation::PatchStatus(guard, patch)
    } else {
        Operation::Patch(guard, patch)
    };
    server.write_now(&Write { manager: "kubectl", ..Write::new(kind, key.clone(), operation, "") }).unwrap();
}

pub fn delete(server: &Embedded, kind: Kind, key: &Key) {
    let guard = Guard::from(&meta(&server.get_now(kind, key).unwrap()));
    server.write_now(&Write::new(kind, key.clone(), Operation::Delete(guard, Cascade::Background), "")).unwrap();
}

impl Rig {
    pub fn new() -> Self {
        let clock = Clock::starting_at(time::parse("2026-03-02T12:00:00Z").unwrap(), 1.0);
        let rig = Self { hub: Embedded::new(clock.clone(), 1), member: Embedded::new(clock.clone(), 2), clock };
        let kind = Kind::InternalMemberCluster;
        rig.hub.load(&json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": on_hub("east"), "spec": {"state": "Join", "heartbeatPeriodSeconds": 10}})).unwrap();
        rig
    }

    pub fn start(&self, instance: &str) -> Running {
        let to_hub = Wire::to(&self.hub);
        let hub = Cluster::new(to_hub.clone(), self.clock.clone());
        let member = Cluster::new(self.member.clone(), self.clock.clone());
        let agent = Agent { name: "east".into(), hub, member, instance: instance.to_owned() };
        let (stop, stopped) = oneshot::channel();
        Running { task: tokio::spawn(agent.run(async { drop(stopped.await) })), stop, to_hub }
    }

    /// Creates or changes a Work, and gives the agent a second.
    pub async fn place(&self, name: &str, strategy: Value, manifests: &[Value]) {
        let spec = json!({"spec": {"applyStrategy": strategy, "workload": {"manifests": manifests}}});
        match self.hub.get_now(Kind::Work, &on_hub(name)) {
            Some(_) => edit(&self.hub, Kind::Work, &on_hub(name), spec),
            None => drop(self.hub.write_now(&Write::create(Kind::Work, on_hub(name), spec, "")).unwrap()),
        }
        pass(1.0).await;
    }

    pub fn status(&self, name: &str) -> WorkStatus {
        serde_json::from_value(self.hub.get_now(Kind::Work, &on_hub(name)).unwrap()["status"].take()).unwrap()
    }

    /// For each manifest, its first condition's reason and the paths that differ.
    pub fn results(&self, name: &str) -> Vec<String> {
        let results = self.status(name).manifest_conditions.into_iter().map(|entry| {
            let paths = entry
                .findings()
                .into_iter()
                .flat_map(|(kind, found)| found.differences.iter().map(move |found| format!(" {kind} {}", found.path)));
            format!("{}{}", entry.conditions.iter().next().unwrap().reason, paths.collect::<String>())
        });
        results.collect()
    }

    pub fn placed(&self, name: &str) -> Value {
        self.member.get_now(Kind::ConfigMap, &Key::new("default", name)).unwrap_or_default()
    }

    pub fn meddle(&self, name: &str, patch: Value) {
        edit(&self.member, Kind::ConfigMap, &Key::new("default", name), patch);
    }

    pub fn membership(&self) -> Value {
        self.hub.get_now(Kind::InternalMemberCluster, &on_hub("east")).unwrap()["status"]["agentStatus"][0].take()
    }
}

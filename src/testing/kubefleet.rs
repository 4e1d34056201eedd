//! Small hubs for tests, written in the notation of the worked cases.
//!
//! `old` and `new` are Bound and ready on the previous and the latest snapshot, `sch` is Scheduled
//! and `uns` Unscheduled. Suffixes: `!` failed, `?` no fresh conditions, `d` diff-reported,
//! `x` deleting, `t45` untrackable and available for 45 s. Bindings and clusters are a, b, c…

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::{
    api::{
        Change, Detail, Key, Kind, Operation, Record, Time, Write,
        kubefleet::{ApplyStrategy, annotation, label},
        time,
    },
    state::{State, kubefleet::Family},
};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn now() -> Time {
    time::parse("2026-03-02T10:00:00Z").unwrap()
}

pub fn ago(seconds: i64) -> String {
    time::stamp(time::after(now(), -seconds))
}

pub fn condition(name: &str, holds: bool, reason: &str, age: i64) -> Value {
    json!({"type": name, "status": if holds { "True" } else { "False" }, "reason": reason, "message": "", "observedGeneration": 1, "lastTransitionTime": ago(age)})
}

#[derive(Debug, Clone)]
pub struct Fleet {
    pub objects: Vec<(Kind, Value)>,
}

impl Fleet {
    /// `policy` is `All` or `N=3`; `budget` is `maxUnavailable/maxSurge`.
    pub fn new(policy: &str, budget: &str, bindings: &str) -> Self {
        let amount = |text: &str| text.parse::<i64>().map_or(json!(text), Value::from);
        let (unavailable, surge) = budget.split_once('/').unwrap();
        let policy = policy.strip_prefix("N=").map_or(
            json!({"placementType": "PickAll"}),
            |count| json!({"placementType": "PickN", "numberOfClusters": amount(count)}),
        );
        let mut fleet = Self { objects: Vec::new() };
        fleet.add(
            Kind::ClusterPlacement,
            "web",
            json!({"spec": {"policy": policy,
            "strategy": {"rollingUpdate": {"maxUnavailable": amount(unavailable), "maxSurge": amount(surge)}}}}),
        );
        for index in [0, 1] {
            fleet.add(Kind::ClusterResourceSnapshot, &format!("web-{index}-snapshot"), json!({
                "metadata": {"annotations": {annotation::RESOURCE_HASH: format!("h{index}")},
                    "labels": {label::PARENT: "web", label::RESOURCE_INDEX: index.to_string(), label::IS_LATEST: (index == 1).to_string()}},
                "spec": {"selectedResources": [{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "shop"}, "spec": {"replicas": index}}]}}));
        }
        for (name, code) in ('a'..='z').map(String::from).zip(bindings.split_whitespace()) {
            fleet.add(Kind::ClusterBinding, &name, binding(&name, code));
            let agent = json!({"type": "MemberAgent", "lastReceivedHeartbeat": ago(10), "conditions": [condition("Joined", true, "", 900), condition("Healthy", true, "", 900)]});
            fleet.add(
                Kind::MemberCluster,
                &name,
                json!({"metadata": {"labels": {"name": name}}, "status": {"agentStatus": [agent]}}),
            );
        }
        fleet
    }

    pub fn add(&mut self, kind: Kind, name: &str, body: Value) -> &mut Self {
        let mut object = json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": {"name": name, "generation": 1, "resourceVersion": "1", "creationTimestamp": ago(3600)}});
        json_patch::merge(&mut object, &body);
        self.objects.push((kind, object));
        self
    }

    pub fn object(&mut self, kind: Kind, name: &str) -> &mut Value {
        &mut self.objects.iter_mut().find(|(is, object)| *is == kind && object["metadata"]["name"] == name).unwrap().1
    }

    pub fn patch(&mut self, kind: Kind, name: &str, patch: Value) -> &mut Self {
        json_patch::merge(self.object(kind, name), &patch);
        self
    }

    pub fn remove(&mut self, kind: Kind, name: &str) -> &mut Self {
        self.objects.retain(|(is, object)| *is != kind || object["metadata"]["name"] != name);
        self
    }

    pub fn carry_out(&mut self, writes: &[Write]) {
        for write in writes {
            match &write.operation {
                Operation::Patch(_, patch) | Operation::PatchStatus(_, patch) => {
                    let object = self.object(write.kind, &write.key.name);
                    let before = object["spec"].clone();
                    json_patch::merge(object, patch);
                    if object["spec"] != before {
                        object["metadata"]["generation"] =
                            (object["metadata"]["generation"].as_i64().unwrap() + 1).into();
                    }
                }
                _ => drop(self.remove(write.kind, &write.key.name)),
            }
        }
    }

    /// Reports a binding as available at its present generation.
    pub fn heal(&mut self, name: &str) {
        let binding = self.object(Kind::ClusterBinding, name);
        let mut available = condition("Available", true, "AllWorkAreAvailable", 0);
        available["observedGeneration"] = binding["metadata"]["generation"].clone();
        binding["status"] = json!({"conditions": [available]});
    }

    pub fn state(&self) -> State {
        let mut state = State::default();
        for kind in Kind::KNOWN {
            let records = self
                .objects
                .iter()
                .filter(|(is, _)| is == kind)
                .map(|(_, object)| Record::decode(*kind, &object.to_string(), Detail::Full));
            state.apply(*kind, Change::Listed(records.collect()), now());
        }
        state
    }
}

pub fn family(state: &State) -> Family<'_> {
    Family::of(state, &Key::global("web")).unwrap()
}

fn binding(name: &str, code: &str) -> Value {
    let (state, snapshot) = match &code[..3] {
        "old" => ("Bound", "web-0-snapshot"),
        "new" => ("Bound", "web-1-snapshot"),
        "uns" => ("Unscheduled", "web-0-snapshot"),
        _ => ("Scheduled", ""),
    };
    let conditions = match &code[3..] {
        _ if state == "Scheduled" => json!([]),
        "?" => json!([]),
        "!" => json!([condition("Available", false, "NotAllWorkAreAvailable", 900)]),
        "d" => json!([condition("DiffReported", true, "AllWorkHaveDiffReported", 900)]),
        "" | "x" => json!([condition("Available", true, "AllWorkAreAvailable", 900)]),
        timer => {
            json!([condition("Available", true, "NotAllWorkAreAvailabilityTrackable", timer[1..].parse().unwrap())])
        }
    };
    json!({"metadata": {"labels": {label::PARENT: "web"}, "deletionTimestamp": code.ends_with('x').then(|| ago(5))},
        "spec": {"state": state, "targetCluster": name, "resourceSnapshotName": snapshot, "applyStrategy": ApplyStrategy::default()},
        "status": {"conditions": conditions}})
}

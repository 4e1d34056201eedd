//! A Karmada control plane for tests: Deployment `shop/web` under PropagationPolicy `shop/web`.

use serde_json::{Value, json};

use crate::{
    api::{Change, Detail, Failure, Key, Kind, Operation, Record, Time, Write, karmada::*, time},
    state::{State, Touched, karmada::Family, touched_by},
    systems::karmada::decide::deschedule::question,
};

pub fn now() -> Time {
    time::parse("2026-03-02T10:00:00Z").unwrap()
}

pub fn key() -> Key {
    Key::new("shop", "web-deployment")
}

/// Each cluster is its name, its share and the status that it reports, where null is no report.
pub fn binding(clusters: &[(&str, i32, Value)]) -> Value {
    let placement =
        json!({"replicaScheduling": {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Aggregated"}});
    let shares: Vec<_> = clusters.iter().map(|(name, share, _)| json!({"name": name, "replicas": share})).collect();
    let reports = clusters.iter().filter(|(.., status)| !status.is_null()).map(|(name, share, status)| {
        let health = if status.get("readyReplicas") == Some(&json!(share)) { "Healthy" } else { "Unhealthy" };
        json!({"clusterName": name, "applied": true, "health": health, "status": status})
    });
    json!({
        "apiVersion": "work.karmada.io/v1alpha2", "kind": "ResourceBinding",
        "metadata": {
            "namespace": "shop", "name": "web-deployment", "uid": "b-1", "generation": 2, "resourceVersion": "7",
            "creationTimestamp": "2026-03-02T09:59:00Z", "labels": {label::BINDING_ID: "id-1"},
            "annotations": {
                annotation::APPLIED_PLACEMENT: placement.to_string(), annotation::POLICY_NAMESPACE: "shop", annotation::POLICY_NAME: "web",
            },
        },
        "spec": {
            "resource": {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "shop", "name": "web", "uid": "d-1"},
            "replicas": clusters.iter().map(|(_, share, _)| share).sum::<i32>(), "clusters": shares,
        },
        "status": {
            "schedulerObservedGeneration": 2, "aggregatedStatus": reports.collect::<Vec<_>>(),
            "conditions": [{"type": "Scheduled", "status": "True", "reason": "Success"}],
        },
    })
}

pub fn ready(count: i32) -> Value {
    json!({"readyReplicas": count})
}

pub fn answer(counts: &[(&str, i32)]) -> Answer {
    Answer {
        estimator: "test".into(),
        error: None,
        counts: counts.iter().map(|(name, count)| Count::of(*name, *count)).collect(),
    }
}

pub struct Plane {
    pub state: State,
}

impl Plane {
    pub fn with(binding: &Value) -> Self {
        let mut plane = Self { state: State::default() };
        let others = [Kind::KarmadaPolicy, Kind::KarmadaClusterPolicy, Kind::KarmadaCluster, Kind::Estimate];
        let others = others.into_iter().chain([Kind::KarmadaWork]).chain(OVERRIDE_KINDS).chain(TEMPLATE_KINDS);
        for kind in BINDING_KINDS.into_iter().chain(others) {
            plane.state.apply(kind, Change::Listed(Vec::new()), now());
        }
        plane.put(binding);
        plane.put(&json!({
            "apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy",
            "metadata": {"namespace": "shop", "name": "web", "resourceVersion": "3"}, "spec": {},
        }));
        plane
    }

    pub fn put(&mut self, object: &Value) -> Touched {
        let kind = Kind::of(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap()).unwrap();
        let change = Change::Upserted(Record::decode(kind, &object.to_string(), Detail::Full));
        let touched = touched_by(&self.state, &change, now());
        self.state.apply(kind, change, now());
        touched
    }

    pub fn lose(&mut self, kind: Kind, failure: Failure) {
        self.state.apply(kind, Change::Interrupted(Failure::NotServed), now());
        self.state.apply(kind, Change::Interrupted(failure), now());
    }

    pub fn object(&self, kind: Kind, key: &Key) -> Value {
        self.state.record(kind, key).unwrap().body().unwrap()
    }

    pub fn policy(&self) -> Value {
        self.object(Kind::KarmadaPolicy, &Key::new("shop", "web"))
    }

    /// Merges as a server does, raising the generation when the spec changes.
    pub fn patch(&mut self, kind: Kind, key: &Key, patch: &Value) -> Touched {
        let mut object = self.object(kind, key);
        let spec = object["spec"].clone();
        json_patch::merge(&mut object, patch);
        if object["spec"] != spec
            && let Some(generation) = object["metadata"]["generation"].as_i64()
        {
            object["metadata"]["generation"] = (generation + 1).into();
        }
        self.put(&object)
    }

    pub fn patch_binding(&mut self, patch: &Value) -> Touched {
        self.patch(Kind::KarmadaBinding, &key(), patch)
    }

    pub fn patch_policy(&mut self, patch: &Value) -> Touched {
        self.patch(Kind::KarmadaPolicy, &Key::new("shop", "web"), patch)
    }

    pub fn carry_out(&mut self, writes: &[Write]) {
        for write in writes {
            if let Operation::Patch(_, patch) = &write.operation {
                self.patch(write.kind, &write.key, patch);
            }
        }
    }

    pub fn family(&self) -> Family<'_> {
        Family::of(&self.state, &key()).unwrap()
    }

    /// Gives these answers to the binding's present question, if it has one.
    pub fn receive(&mut self, answers: Vec<Answer>) {
        if let Some(question) = question(self.family().binding) {
            let findings = Findings { question, asked_at: now(), valid_seconds: 240, threshold_seconds: 300, answers };
            self.put(&findings.to_object(&key()));
        }
    }
}

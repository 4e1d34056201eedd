//! The dashboard's view of the loops, and its ways to step them.

use super::*;
use crate::{
    api::{Detail, secrets::MASK},
    engine::{Engine, Loop, bodies, changed_fields, effect::changes_what_runs},
};

#[tokio::test(start_paused = true)]
async fn a_frozen_engine_makes_exactly_the_write_that_is_named() {
    let (gate, cluster) = Gate::open();
    let engine = Engine::spawn(&cluster, &[Loop::new("copier", Copier)], 1);
    let reconciler = engine.reconciler();
    assert!(reconciler.send_bookkeeping(None).unwrap_err().contains("Freeze them first"));
    reconciler.set_frozen(true);
    want(&gate.server, "z", 2);
    pass(1).await;
    want(&gate.server, "a", 2);
    pass(60).await;
    let pending = reconciler.queue(&|_| true, usize::MAX).first;
    assert_eq!((pending.len(), gate.attempts("").len(), reconciler.status().frozen_since), (4, 0, Some(start())));
    assert!(reconciler.send(&pending[1].id).unwrap_err().contains("must go first"));
    let limited = reconciler.queue(&|_| true, 1);
    assert_eq!((&limited.first[..], limited.counts.values().sum::<usize>()), (&pending[..1], 4));
    assert!(reconciler.queue(&|_| false, 1).counts.is_empty());

    for (name, held) in [("z", 1), ("z", 2), ("a", 1)] {
        let pending = reconciler.queue(&|_| true, usize::MAX).first;
        let next = &pending[0];
        assert_eq!(next.id.reason, format!("copy {} is missing", held - 1));
        reconciler.send(&next.id).unwrap();
        assert!(reconciler.send(&next.id).unwrap_err().contains("still on its way"));
        pass(1).await;
        assert_eq!(copies(&gate.server, name).len(), held);
        assert_eq!(reconciler.journal()[0].changed, format!("created {}", next.object.1.name));
        assert!(reconciler.preview(&next.id).is_none());
        assert!(reconciler.send(&next.id).unwrap_err().contains("has just changed"));
    }
    assert_eq!(gate.attempts("").len(), 3);
    want(&gate.server, "a", 300);
    reconciler.set_frozen(false);
    pass(1).await;
    assert_eq!((copies(&gate.server, "a").len(), reconciler.journal().len()), (300, 200));
}

/// Raises a count in each set's status for ever, at once or after a wait.
struct Counter {
    every: Option<i64>,
}

impl Controller for Counter {
    fn queries(&self, _: &State, _: &Discovery) -> Vec<Query> {
        vec![Query::all(SET).full()]
    }

    fn tasks(&self, state: &State) -> Vec<Task> {
        Copier.tasks(state)
    }

    fn touched(&self, state: &State, old: Option<&Record>, new: Option<&Record>) -> Vec<Task> {
        Copier.touched(state, old, new)
    }

    fn plan(&self, state: &State, task: &Task, context: Context) -> Plan {
        let set = state.record(SET, &task.key).unwrap();
        let count = set.body().unwrap()["status"]["replicas"].as_i64().unwrap_or(0);
        let due = time::after(start(), count * self.every.unwrap_or(0));
        if context.now < due {
            return Plan { recheck: Some(due), ..Plan::default() };
        }
        Plan {
            writes: vec![Write::patch_status(SET, set.meta(), json!({"replicas": count + 1}), "")],
            ..Plan::default()
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_of_bookkeeping_ends_although_there_is_always_more() {
    for (every, writes) in [(None, 1000), (Some(2), 5)] {
        let (gate, cluster) = Gate::open();
        let engine = Engine::spawn(&cluster, &[Loop::new("counter", Counter { every })], 1);
        let reconciler = engine.reconciler();
        reconciler.set_frozen(true);
        pass(0).await;
        want(&gate.server, "a", 0);
        while reconciler.queue(&|_| true, usize::MAX).first.is_empty() {
            tokio::task::yield_now().await;
        }
        reconciler.send_bookkeeping(None).unwrap();
        pass(60).await;
        assert_eq!((gate.attempts("").len(), reconciler.queue(&|_| true, usize::MAX).first.len()), (writes, 1));
        assert_eq!(reconciler.journal()[0].changed, format!("replicas {} → {writes}", writes - 1));
    }
}

#[test]
fn only_a_move_changes_what_runs() {
    let meta = Meta::default();
    let patch = |kind, patch| Write::patch(kind, &meta, patch, "");
    let create = |kind, body| Write::create(kind, meta.key(), body, "");
    let moves = [
        patch(Kind::ClusterBinding, json!({"spec": {"resourceSnapshotName": "web-2-snapshot"}})),
        patch(Kind::Work, json!({"spec": {"workload": {"manifests": []}}})),
        patch(Kind::KarmadaBinding, json!({"spec": {"clusters": []}})),
        patch(Kind::Pod, json!({"metadata": {"labels": {"controller-revision-hash": "web-2"}}})),
        create(Kind::Pod, json!({})),
        Write::delete(Kind::Binding, &meta, ""),
    ];
    let bookkeeping = [
        patch(Kind::ClusterBinding, json!({"metadata": {"finalizers": []}})),
        patch(Kind::Pod, json!({"metadata": {"labels": {"stage": "normal"}}})),
        create(Kind::ClusterBinding, json!({"spec": {"state": "Scheduled", "resourceSnapshotName": ""}})),
        create(Kind::ClusterResourceSnapshot, json!({"spec": {}})),
        create(Kind::Event, json!({})),
        Write::patch_status(Kind::CloneSet, &meta, json!({}), ""),
    ];
    assert_eq!(moves.iter().find(|write| !changes_what_runs(write)), None);
    assert_eq!(bookkeeping.iter().find(|write| changes_what_runs(write)), None);
}

#[test]
fn secrets_and_environment_variables_are_never_shown() {
    let pod = |image, value| json!({"spec": {"containers": [{"name": "web", "image": image, "env": [{"name": "KEY", "value": value}]}]}});
    let cases = [
        (Kind::Pod, pod("web:2", "hunter2")),
        (Kind::Secret, json!({"data": {"key": "hunter2"}})),
        (Kind::Work, json!({"spec": {"manifests": [{"kind": "Secret", "data": {"key": "hunter2"}}]}})),
        (Kind::ConfigMap, json!({"data": {"pod.json": pod("web:2", "hunter2").to_string()}})),
        (Kind::Binding, json!({"status": {"path": "/spec/containers/0/env/0/value", "valueInHub": "hunter2"}})),
    ];
    for (kind, body) in cases {
        let shown = bodies::shown(kind, body.clone()).to_string();
        assert!(shown.contains(MASK) && !shown.contains("hunter2"), "{shown}");
        assert!(!changed_fields::describe(&Write::patch(kind, &Meta::default(), body, ""), None).contains("hunter2"));
    }
    let before = Record::decode(Kind::Pod, &pod("web:1", "hunter1").to_string(), Detail::Full);
    let write = Write::patch(Kind::Pod, &Meta::default(), pod("web:2", "hunter2"), "");
    assert_eq!(changed_fields::describe(&write, Some(&before)), "web image web:1 → web:2");
}

//! The engine on an embedded cluster, in virtual time.

use super::*;
use crate::engine::{Engine, Loop, preview};

fn copier() -> [Loop; 1] {
    [Loop::new("copier", Copier)]
}

#[tokio::test(start_paused = true)]
async fn an_error_backs_off_for_that_task_alone() {
    let (gate, cluster) = Gate::open();
    gate.refuse(Some(("bad", Failure::Forbidden("quota exceeded".into()))));
    want(&gate.server, "bad", 1);
    want(&gate.server, "odd", "many");
    let engine = Engine::spawn(&cluster, &copier(), 1);
    pass(20).await;
    want(&gate.server, "good", 2);
    pass(1).await;
    assert_eq!(copies(&gate.server, "good").len(), 2);
    pass(80).await;
    let waits: Vec<_> =
        gate.attempts("bad").windows(2).map(|pair| (pair[1] - pair[0]).num_milliseconds() / 250).collect();
    assert_eq!(waits, [1, 2, 4, 8, 16, 32, 64, 120, 120], "in quarters of a second");
    let blocked = engine.reconciler().blocked();
    assert_eq!((&blocked[0].task, &*blocked[0].why), (&task("odd"), "copies is not a number"));
    assert!(blocked[1].why.contains("forbidden: quota exceeded (tried 10 times"), "{blocked:?}");
    assert_eq!(engine.reconciler().status().blocked, 2);
    assert_eq!(gate.server.list_now(&Query::all(Kind::Event)).len(), 10, "one report for each failure");

    gate.refuse(None);
    want(&gate.server, "odd", 0);
    pass(31).await;
    assert_eq!(copies(&gate.server, "bad").len(), 1);
    assert_eq!(engine.reconciler().status().blocked, 0);
    let writes = gate.attempts("").len();
    pass(600).await;
    assert_eq!(gate.attempts("").len(), writes);
}

#[tokio::test(start_paused = true)]
async fn discovery_is_hurried_only_while_a_block_is_new() {
    let (gate, _) = Gate::open();
    let (wire, cluster) = gate.wire();
    let _engine = Engine::spawn(&cluster, &copier(), 1);
    for name in ["odd", "odder"] {
        let before = wire.discoveries();
        want(&gate.server, name, "many");
        pass(10).await;
        assert!(wire.discoveries() >= before + 2);
        pass(100).await;
        let before = wire.discoveries();
        pass(300).await;
        assert_eq!(wire.discoveries() - before, 10);
    }
}

/// Annotates a set a minute after it was made, in two writes; and with `forever`, makes a no-op write.
struct Stamper {
    forever: bool,
}

impl Controller for Stamper {
    fn queries(&self, _: &State, _: &Discovery) -> Vec<Query> {
        vec![Query::all(SET)]
    }

    fn tasks(&self, state: &State) -> Vec<Task> {
        Copier.tasks(state)
    }

    fn touched(&self, state: &State, old: Option<&Record>, new: Option<&Record>) -> Vec<Task> {
        Copier.touched(state, old, new)
    }

    fn plan(&self, state: &State, task: &Task, context: Context) -> Plan {
        let meta = state.record(SET, &task.key).unwrap().meta();
        let due = time::after(meta.creation_timestamp.unwrap(), 60);
        let stamp = Write::patch(SET, meta, json!({"metadata": {"labels": {"stamped": "yes"}}}), "");
        let writes = match meta.labels.get("stamped") {
            None if context.now < due => return Plan { recheck: Some(due), ..Plan::default() },
            None => vec![stamp, Write::patch_status(SET, meta, json!({"replicas": 1}), "").after_previous()],
            Some(_) => self.forever.then_some(Write { version: Some("v1"), ..stamp }).into_iter().collect(),
        };
        Plan { writes, ..Plan::default() }
    }
}

#[tokio::test(start_paused = true)]
async fn a_recheck_follows_the_clusters_clock_and_a_no_op_is_not_repeated() {
    for (forever, writes) in [(false, 2), (true, 3)] {
        let (gate, cluster) = Gate::open();
        want(&gate.server, "a", 0);
        let _engine = Engine::spawn(&cluster, &[Loop::new("stamper", Stamper { forever })], 1);
        cluster.clock.set(start(), 10.0);
        pass(5).await;
        assert_eq!(gate.attempts("").len(), 0);
        pass(2).await;
        assert_eq!(gate.server.get_now(SET, &task("a").key).unwrap()["status"]["replicas"], 1);
        assert_eq!(gate.attempts("").len(), writes);
    }
}

#[tokio::test(start_paused = true)]
async fn a_preview_follows_the_queries_and_writes_nothing() {
    let (gate, cluster) = Gate::open();
    [("a", 2), ("b", 1), ("done", 0)].into_iter().for_each(|(name, count)| want(&gate.server, name, count));
    let planned = preview(&*cluster.reader, &copier(), None, start()).await.unwrap();
    let counts: Vec<_> = planned.into_iter().map(|planned| (planned.task, planned.plan.writes.len())).collect();
    assert_eq!(counts, [(task("a"), 2), (task("b"), 1)]);
    assert!(gate.server.list_now(&Query::all(COPY)).is_empty());
}

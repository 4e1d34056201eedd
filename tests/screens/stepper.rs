//! The reconciler's screen, on a queue that never changes.

use std::sync::{Arc, Mutex};

use rollscope::{
    api::{Key, Kind, RolloutKind, RolloutRef},
    cluster::dump::Dump,
    observe::reconciler::{
        BlockedTask, LoopHealth, LoopStatus, PendingWrite, Queue, Reconciler, ReconcilerStatus, SentWrite, WriteId,
        WritePreview,
    },
    rollout::Task,
    ui::Dashboard,
};
use serde_json::json;
use tokio::sync::watch;

use super::driver::{Driver, watching};
use crate::support::samples::KUBEFLEET;

#[derive(Default)]
pub struct Frozen {
    /// What it has been told to do.
    pub orders: Mutex<Vec<String>>,
    changed: watch::Sender<()>,
}

impl Reconciler for Frozen {
    fn status(&self) -> ReconcilerStatus {
        let loops = vec![LoopStatus {
            name: "kubefleet",
            health: LoopHealth::Running,
            words: "frozen".to_owned(),
            notes: Vec::new(),
        }];
        ReconcilerStatus { loops, frozen_since: "2026-03-02T09:59:19Z".parse().ok(), ..ReconcilerStatus::default() }
    }

    fn queue(&self, is_wanted: &dyn Fn(Option<&RolloutRef>) -> bool, limit: usize) -> Queue {
        let write = |name: &str, position, reason: &str, changes_what_runs| PendingWrite {
            id: WriteId {
                loop_name: "kubefleet",
                task: Task { stage: "rollout", key: Key::global(name) },
                position,
                title: format!("patch ClusterResourceBinding {name}-us-east-1"),
                reason: reason.to_owned(),
            },
            rollout: Some(RolloutRef { kind: RolloutKind::ClusterPlacement, key: Key::global(name) }),
            object: (Kind::ClusterBinding, Key::global(name)),
            changes_what_runs,
        };
        let all = [
            write("checkout", 0, "update us-east-1 to snapshot 1", true),
            write("checkout", 1, "record that us-east-1 has started", false),
            write("audit", 0, "record a difference", false),
        ];
        let mut queue = Queue::default();
        for write in all.into_iter().filter(|write| is_wanted(write.rollout.as_ref())) {
            *queue.counts.entry(write.rollout.clone()).or_default() += 1;
            queue.first.push(write);
        }
        queue.first.truncate(limit);
        queue
    }

    fn preview(&self, _: &WriteId) -> Option<WritePreview> {
        let binding = |snapshot| Some(json!({"spec": {"resourceSnapshotName": snapshot, "state": "Bound"}}));
        let before = binding("checkout-0-snapshot");
        let after = binding("checkout-1-snapshot");
        Some(WritePreview { before, raw: after.clone(), after, only_at_version: Some("48211".into()), reports: None })
    }

    fn blocked(&self) -> Vec<BlockedTask> {
        Vec::new()
    }

    fn journal(&self) -> Vec<SentWrite> {
        Vec::new()
    }

    fn set_frozen(&self, is_frozen: bool) {
        self.orders.lock().unwrap().push(format!("set frozen to {is_frozen}"));
    }

    fn send(&self, write: &WriteId) -> Result<(), String> {
        self.orders.lock().unwrap().push(write.reason.clone());
        Ok(())
    }

    fn send_bookkeeping(&self, _: Option<Vec<RolloutRef>>) -> Result<(), String> {
        self.orders.lock().unwrap().push("send bookkeeping".to_owned());
        Ok(())
    }

    fn toggle_breakpoint(&self, _: &RolloutRef) -> bool {
        self.orders.lock().unwrap().push("toggle a breakpoint".to_owned());
        true
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }
}

fn driver(loops: Arc<Frozen>) -> Driver {
    Driver::start(async {
        Dashboard { reconciler: Some(loops), ..watching(Dump::open(&KUBEFLEET.path()).unwrap(), KUBEFLEET.now) }
    })
}

#[test]
fn at_each_size() {
    let screens =
        super::snapshots::SIZES.map(|(width, height)| driver(Arc::default()).sized(width, height).press("5").text());
    insta::assert_snapshot!(screens.concat());
}

#[test]
fn every_screen_names_the_next_write_which_follows_the_filter() {
    let loops = Arc::new(Frozen::default());
    let mut driver = driver(loops.clone());
    driver.expect("", &[&["FROZEN 41s", "X sends: update us-east-1 to snapshot 1 (crp/checkout)"]]).press("X");
    driver.expect("5/audit\n2", &[&["X sends: record a difference (crp/audit)"]]).press("X");
    assert_eq!(*loops.orders.lock().unwrap(), ["update us-east-1 to snapshot 1", "record a difference"]);
}

//! Times `undo` and `pause --all` beside KubeFleet's hub agent, with its default delays, on a real API server.
//!
//!     ROLLSCOPE_STOCK_HUB_AGENT=FILE cargo bench --bench actions -- [PLACEMENTS]
//!
//! With 1,000 placements it takes half an hour on two cores, most of it for the hub to create them.
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and fails by panicking")]

#[path = "../tests/stock/programs.rs"]
#[allow(dead_code, reason = "only the hub agent is needed here")]
mod programs;
#[path = "../tests/stock/rig.rs"]
#[allow(dead_code, reason = "only the hub agent is needed here")]
mod rig;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    thread,
    time::{Duration, Instant},
};

use rig::{BAD, Hub, PLACEMENTS, items};
use serde_json::{Value, json};

/// The stock hub makes no snapshot within 30 s of the last, so each edit waits for that to pass.
const SNAPSHOT_INTERVAL: Duration = Duration::from_secs(31);
const IN_MOTION: usize = 50;

fn main() {
    let count = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1000);
    let hub = Hub::start("", &["a", "b", "c"], &json!({"placementType": "PickAll"}), &json!({"maxUnavailable": 1}));
    hub.until_all_on("1", 3);
    undo(&hub);
    pause_all(&hub, count);
}

fn undo(hub: &Hub) {
    let snapshots = || items(&hub.server, &format!("{PLACEMENTS}/clusterresourcesnapshots")).len();
    thread::sleep(SNAPSHOT_INTERVAL);
    let began = Instant::now();
    hub.ship(BAD);
    hub.until("the hub's snapshot", || snapshots() == 2);
    println!("the hub's own delay, from an edit to its snapshot: {:.1?}", began.elapsed());
    hub.until("a cluster to fail", || hub.clusters_with("Available", "False").len() == 1);
    thread::sleep(SNAPSHOT_INTERVAL);
    let began = Instant::now();
    let mut undo = hub.rollscope.spawn("undo web");
    hub.until("the old content", || hub.clusters_on(BAD).is_empty());
    println!("undo, until the failed cluster's Work has the old content: {:.1?}", began.elapsed());
    assert_eq!(undo.exit_code(), 0);
}

fn placements(hub: &Hub) -> Vec<Value> {
    items(&hub.server, &format!("{PLACEMENTS}/clusterresourceplacements?resourceVersion=0"))
}

fn until_all(hub: &Hub, holds: impl Fn(&Value) -> bool) {
    while !placements(hub).iter().all(&holds) {
        hub.heartbeats();
        thread::sleep(Duration::from_secs(3));
    }
}

fn says(placement: &Value, name: &str) -> bool {
    let mut conditions = placement["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|one| {
        one["type"] == format!("ClusterResourcePlacement{name}")
            && one["status"] == "True"
            && one["observedGeneration"] == placement["metadata"]["generation"]
    })
}

/// Each placement has one cluster. Those that are in motion have a Work that its member has not answered.
fn pause_all(hub: &Hub, count: usize) {
    let create = |number: usize| {
        let metadata = json!({"name": format!("app-{number}")});
        hub.server.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        hub.server.create(&json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ClusterResourcePlacement", "metadata": metadata,
            "spec": {"policy": {"placementType": "PickFixed", "clusterNames": ["a"]},
                "resourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": metadata["name"]}]}}));
    };
    let in_motion = IN_MOTION.min(count / 2);
    (1..count - in_motion).for_each(create);
    until_all(hub, |placement| says(placement, "WorkSynchronized"));
    hub.answer_all();
    until_all(hub, |placement| says(placement, "Available"));
    (count - in_motion..count).for_each(create);
    until_all(hub, |placement| says(placement, "WorkSynchronized"));

    let began = Instant::now();
    let mut pause = hub.rollscope.spawn("pause --all --tag bench");
    pause.wait_for("Done with those that are not complete");
    println!("{}", pause.log().lines().next().unwrap());
    println!("pause --all of {count}, until those in motion are held: {:.1?}", began.elapsed());
    assert!(pause.child.wait().unwrap().success());
    println!("until all are held and read back: {:.1?}", began.elapsed());
    until_all(hub, |placement| says(placement, "Scheduled"));
    println!("until the hub has rescheduled them all: {:.1?}", began.elapsed());
}

//! The stand-in for staged update runs.

use serde_json::json;

use super::{edits, played::Played};
use crate::{
    api::{Key, Kind, Query, Write, kubefleet::annotation},
    rollout::{Action, Awaited, Next, Phase},
};

const LEDGER: &str = "crp/ledger";

#[test]
fn a_run_obeys_its_approval_its_wait_and_a_pause_and_shipping_starts_another() {
    let demo = Played::open("kubefleet", 1).quiet();
    let updated = || demo.clusters_on("ledger-1-snapshot");
    for (kind, name) in [(Kind::ClusterPlacement, "ledger"), (Kind::ClusterUpdateRun, "ledger-1")] {
        let object = demo.simulation.fleet.lock().hub.get_now(kind, &Key::global(name)).unwrap();
        assert!(!object.to_string().contains("NotSupported"));
    }
    demo.wait(30);
    assert_eq!(
        (updated(), demo.clusters_on("ledger-0-snapshot"), demo.summary(LEDGER).next),
        (1, 5, Next::Person(Awaited::Approve))
    );

    demo.act(Action::Approve, LEDGER);
    demo.act(Action::pause(""), LEDGER);
    demo.wait(30);
    assert_eq!((updated(), demo.summary(LEDGER).phase), (2, Phase::Paused));

    demo.act(Action::Resume, LEDGER);
    demo.wait(25);
    assert!(updated() == 3 && matches!(demo.summary(LEDGER).next, Next::At(_)));
    demo.wait(18);
    assert_eq!(updated(), 5);
    demo.wait(45);
    assert_eq!((updated(), demo.summary(LEDGER).phase), (6, Phase::Complete));

    for index in [2, 3] {
        assert!(demo.press('V', LEDGER).ends_with(&format!("started run ledger-{index}")));
        demo.wait(15);
        assert!(demo.summary(LEDGER).reason.starts_with(&format!("run ledger-{index} waits for an approval")));
        assert_eq!(demo.clusters_on(&format!("ledger-{index}-snapshot")), 1);
    }
}

#[test]
fn with_the_stock_delays_the_first_run_after_an_edit_takes_the_old_snapshot() {
    let demo = Played::open(concat!(env!("CARGO_MANIFEST_DIR"), "/src/demo/tests/delays.yaml"), 1);
    let fleet = &demo.simulation.fleet;
    let hub = fleet.lock().hub.clone();
    let index_taken_by = |name: &str, state: &str| {
        let run = json!({"spec": {"placementName": "staged", "stagedRolloutStrategyName": "staged", "state": state}});
        hub.write_now(&Write::create(Kind::ClusterUpdateRun, Key::global(name), run, "")).unwrap();
        demo.wait(1);
        hub.get_now(Kind::ClusterUpdateRun, &Key::global(name)).unwrap()["status"]["resourceSnapshotIndexUsed"].take()
    };
    let snapshot = |name: &str| hub.get_now(Kind::ClusterResourceSnapshot, &Key::global(name));
    assert_eq!(index_taken_by("first", "Run"), "0");
    demo.wait(35);
    let job = fleet.lock().server_of(&"a".into()).get_now(Kind::Job, &Key::new("staged", "migrate-1-4")).unwrap();
    assert_eq!(job["status"]["conditions"][0]["type"], "Complete");

    demo.press('V', "crp/staged");
    demo.wait(40);
    assert_eq!(snapshot("staged-1-snapshot"), None);
    assert_eq!(index_taken_by("early", "Initialize"), "0");
    assert!(snapshot("staged-0-snapshot").unwrap()["metadata"]["annotations"][annotation::CHANGE_DETECTED].is_string());
    demo.wait(12);
    assert_eq!(index_taken_by("still-early", "Initialize"), "0");
    demo.wait(2);
    assert_eq!(index_taken_by("late", "Initialize"), "1");
    demo.wait(10);
    assert_eq!([demo.clusters_on("staged-0-snapshot"), demo.clusters_on("staged-1-snapshot")], [1, 0]);

    let approvals = || hub.list_now(&Query::all(Kind::ClusterApproval)).len();
    assert_eq!(approvals(), 1);
    edits::delete(&hub, &hub.get_now(Kind::ClusterUpdateRun, &Key::global("first")).unwrap()).unwrap();
    demo.wait(5);
    assert_eq!([approvals(), demo.clusters_on("staged-0-snapshot")], [0, 1]);
}

#[test]
fn with_the_stock_delays_a_snapshot_follows_the_edit_by_15_seconds_and_the_last_snapshot_by_30() {
    let demo = Played::open(concat!(env!("CARGO_MANIFEST_DIR"), "/src/demo/tests/delays.yaml"), 1);
    let hub = demo.simulation.fleet.lock().hub.clone();
    for (name, seconds) in [("rolling-1-snapshot", 15), ("rolling-2-snapshot", 28)] {
        let exists = || hub.get_now(Kind::ClusterResourceSnapshot, &Key::global(name)).is_some();
        demo.press('V', "crp/rolling");
        demo.wait(seconds - 1);
        assert!(!exists(), "{name}");
        demo.wait(4);
        assert!(exists(), "{name}");
    }
}

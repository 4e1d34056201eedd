//! The hub changes hands while a bad version has halted a rollout over several clusters.

use serde_json::{Value, json};

use super::{
    handover::{our_hub, stop},
    programs::{EAGER, Stock},
    rig::{BAD, Hub, PLACEMENTS, WEB, items},
};

#[test]
#[ignore = "needs KubeFleet's programs: see docs/compatibility.md"]
fn a_halted_rollout_stays_halted_through_a_hand_over_and_then_finishes() {
    let policy = json!({"placementType": "PickN", "numberOfClusters": 3});
    let mut hub = Hub::start(EAGER, &["a", "b", "c", "d", "e", "f"], &policy, &json!({"maxUnavailable": 1}));
    hub.until_all_on("1", 3);

    let before = halt(&hub);
    hub.agent = None;
    let ours = our_hub(&hub.server);
    carries_on(&hub, &before, 4);

    let before = halt(&hub);
    stop(ours);
    hub.agent = Some(Stock::hub_agent(&hub.server, EAGER));
    carries_on(&hub, &before, 5);
}

fn halt(hub: &Hub) -> Vec<Value> {
    hub.ship(BAD);
    hub.until("one cluster to fail", || {
        hub.clusters_on(BAD).len() == 1 && hub.clusters_with("Available", "False") == hub.clusters_on(BAD)
    });
    made_by_the_hub(hub)
}

fn made_by_the_hub(hub: &Hub) -> Vec<Value> {
    ["clusterresourcesnapshots", "clusterschedulingpolicysnapshots", "clusterresourcebindings", "works"]
        .iter()
        .flat_map(|plural| items(&hub.server, &format!("{PLACEMENTS}/{plural}")))
        .map(|object| json!([object["metadata"]["name"], object["metadata"]["uid"], object["spec"]]))
        .collect()
}

/// The new hub changes nothing, then rolls out a fix and widens the placement to `wanted` clusters.
fn carries_on(hub: &Hub, before: &[Value], wanted: usize) {
    hub.heartbeats();
    // An edit that changes nothing else shows when the new hub has scheduled the placement and reported on it.
    let generation =
        hub.server.patch(WEB, &json!({"spec": {"revisionHistoryLimit": 20 + wanted}}))["metadata"]["generation"].take();
    hub.until("the new hub to report", || {
        hub.server.get(WEB)["status"]["conditions"]
            .as_array()
            .unwrap()
            .iter()
            .any(|one| one["reason"] == "RolloutNotStartedYet" && one["observedGeneration"] == generation)
    });
    assert_eq!(made_by_the_hub(hub), before);
    let chosen = hub.versions();
    let fix = format!("fix-{wanted}");
    hub.ship(&fix);
    hub.until_all_on(&fix, wanted - 1);
    hub.server.patch(WEB, &json!({"spec": {"policy": {"numberOfClusters": wanted}}}));
    hub.until_all_on(&fix, wanted);
    let widened = hub.versions();
    assert!(chosen.keys().all(|cluster| widened.contains_key(cluster)), "{chosen:?} became {widened:?}");
}

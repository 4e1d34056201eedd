//! `plan` against the stock rollout controller: each move of theirs was planned, and each planned move is made.

use serde_json::json;

use super::{
    history::{History, Move},
    programs::EAGER,
    rig::{BAD, CLUSTERS, Hub, OPAQUE, WEB},
};
use crate::support::server::documents;

/// A pass reads and then writes, and other controllers write in between.
const MOST_WRITES_DURING_A_PASS: u64 = 25;

const OVERRIDES: &str = "
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ResourceOverride
metadata: {name: site, namespace: shop}
spec:
  placement: {name: web}
  resourceSelectors: [{group: '', version: v1, kind: ConfigMap, name: settings}]
  policy:
    overrideRules:
    - clusterSelector: {clusterSelectorTerms: [{labelSelector: {matchLabels: {tier: edge}}}]}
      jsonPatchOverrides: [{op: replace, path: /data/version, value: edge}]
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourceOverride
metadata: {name: mark}
spec:
  placement: {name: web}
  clusterResourceSelectors: [{group: '', version: v1, kind: Namespace, name: shop}]
  policy:
    overrideRules:
    - clusterSelector: {clusterSelectorTerms: []}
      jsonPatchOverrides: [{op: add, path: /metadata/labels/marked, value: 'yes'}]
";

#[test]
#[ignore = "needs KubeFleet's programs: see docs/compatibility.md"]
fn plan_predicts_each_binding_that_the_stock_controller_moves() {
    let policy = json!({"placementType": "PickFixed", "clusterNames": ["a", "b", "c", "d", "e"]});
    let budget = json!({"maxUnavailable": "25%", "maxSurge": 1, "unavailablePeriodSeconds": 4});
    let hub = Hub::start(EAGER, &["a", "b", "c", "d", "e", "f", "g"], &policy, &budget);
    hub.until_all_on("1", 5);
    failures(&hub);
    round(&hub, "an untrackable version", 5, || {
        hub.ship(OPAQUE);
        hub.until_all_on(OPAQUE, 5);
    });
    round(&hub, "a trackable one again", 5, || {
        hub.ship("4");
        hub.until_all_on("4", 5);
    });
    rescheduling(&hub);
    overrides(&hub);
}

fn failures(hub: &Hub) {
    round(hub, "a bad version halts", 2, || {
        hub.ship(BAD);
        hub.until("two to fail", || hub.clusters_with("Available", "False") == ["a", "b"]);
    });
    round(hub, "an outdated cluster that fails is moved beyond the budget", 1, || {
        hub.sick.replace(Some(("e", "1")));
        hub.until("e to be moved", || hub.clusters_on(BAD) == ["a", "b", "e"]);
    });
    round(hub, "a fix", 5, || {
        hub.ship("2");
        hub.until_all_on("2", 5);
    });
}

fn rescheduling(hub: &Hub) {
    let choose = |clusters: &[&str]| {
        hub.server.patch(WEB, &json!({"spec": {"policy": {"clusterNames": clusters}}}));
        hub.until("the clusters to change", || hub.clusters_on("4") == clusters);
        hub.until_all_on("4", clusters.len());
    };
    round(hub, "two clusters are swapped", 4, || choose(&["c", "d", "e", "f", "g"]));
    round(hub, "two are dropped", 2, || choose(&["c", "e", "g"]));
    round(hub, "one is added", 1, || choose(&["a", "c", "e", "g"]));
}

fn overrides(hub: &Hub) {
    let [on_edge, on_all] = &documents(OVERRIDES)[..] else { unreachable!() };
    round(hub, "an override for one cluster", 1, || {
        hub.server.patch(&format!("{CLUSTERS}/memberclusters/e"), &json!({"metadata": {"labels": {"tier": "edge"}}}));
        hub.server.create(on_edge);
        hub.until("e to be overridden", || {
            hub.clusters_on("edge") == ["e"] && hub.clusters_with("Available", "True").len() == 4
        });
    });
    // It reaches the namespace's contents too, and the ConfigMap has no labels to add to.
    round(hub, "an override that fails halts", 1, || {
        hub.server.create(on_all);
        hub.until("it to fail", || hub.clusters_with("Overridden", "False") == ["a"]);
    });
    round(hub, "it is fixed", 4, || {
        let mut policy = on_all["spec"]["policy"].clone();
        policy["overrideRules"][0]["jsonPatchOverrides"] =
            json!([{"op": "add", "path": "/metadata/labels", "value": {"marked": "yes"}}]);
        hub.server.patch(&hub.server.path_of(on_all), &json!({"spec": {"policy": policy}}));
        hub.until("all to be overridden", || {
            hub.works().iter().all(|work| work["spec"].to_string().contains("marked"))
                && hub.clusters_with("Available", "True").len() == 4
        });
    });
    round(hub, "an override is deleted", 1, || {
        hub.server.expect("DELETE", &hub.server.path_of(on_edge), None);
        hub.until_all_on("4", 4);
    });
}

/// Runs `change`, waits until `plan` has nothing left to move, and checks every move made meanwhile.
fn round(hub: &Hub, name: &str, expected_moves: usize, change: impl Fn()) {
    hub.heartbeats();
    let history = History(&hub.server);
    let start = history.revision();
    change();
    hub.until(&format!("{name}: the planned moves"), || {
        hub.rollscope.item("plan crp/web")["rollout"]["picked"] == json!([])
    });
    let moves = history.moves(start, history.revision());
    let lags: Vec<_> = moves.iter().map(|moved| lag(&history, moved, start)).collect();
    eprintln!("{name}: moves planned this many writes earlier: {lags:?}");
    assert_eq!(moves.len(), expected_moves, "{name}: {moves:#?}");
}

/// How many writes before a move `plan` last picked it: 0 for the state that the move replaced.
fn lag(history: &History, moved: &Move, start: u64) -> usize {
    let plan = |revision| history.plan(revision, moved.time);
    let picks = |revision| plan(revision)["picked"].as_array().unwrap().contains(&json!(moved.binding));
    (start.max(moved.revision - MOST_WRITES_DURING_A_PASS)..moved.revision)
        .rev()
        .position(picks)
        .unwrap_or_else(|| panic!("{moved:?} was not planned: {:#}", plan(moved.revision - 1)))
}

//! A leader is killed in the middle of a rolling update. The server's own history shows what both did.

use std::collections::BTreeMap;

use super::*;
use crate::support::{Background, signal};

const CLUSTERS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const MAX_UNAVAILABLE: usize = 2;
const SETTINGS: &str = "/api/v1/namespaces/web/configmaps/settings";
const NEW: &str = "web-1-snapshot";
const BINDINGS: &str = "clusterresourcebindings";
const KINDS: [&str; 4] = [BINDINGS, "works", "clusterresourcesnapshots", "clusterschedulingpolicysnapshots"];

/// Places `web` on six clusters of its own, whose agents the test plays.
pub fn prepare(server: &Server, rollscope: &Rollscope) {
    // This comes first, so that the loops have seen it by the time they see the placement.
    server.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "web", "name": "settings"}, "data": {"version": "1"}}));
    let taints = json!([{"key": "reserved", "effect": "NoSchedule"}]);
    CLUSTERS.iter().for_each(|name| add_cluster(server, name, &taints));
    CLUSTERS.iter().for_each(|name| join(server, name));
    server.create(&json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ClusterResourcePlacement", "metadata": {"name": "web"},
        "spec": {"resourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": "web"}],
            "policy": {"placementType": "PickFixed", "clusterNames": CLUSTERS},
            "strategy": {"rollingUpdate": {"maxUnavailable": MAX_UNAVAILABLE}}}}));
    finish(server, "0");
    await_rest(rollscope);
}

/// `standby` must be standing by for `leader`.
pub fn kill_in_mid_rollout(server: &Server, rollscope: &Rollscope, leader: Background, standby: &Background) {
    let before = KINDS.map(|plural| server.get(&of_web(plural)));
    let moved = || parts_of(server, "web", BINDINGS).iter().filter(|binding| revision(binding) == NEW).count();
    server.patch(SETTINGS, &json!({"data": {"version": "2"}}));
    eventually("the first wave's Works", || (unreported(server).len() == MAX_UNAVAILABLE).then_some(()));

    // One of the two becomes available, so the leader is killed with one cluster done, one down and one being moved.
    report_available(server, &unreported(server)[0]);
    eventually("the next move", || (moved() == 3).then_some(()));
    signal(leader.child.id(), "KILL");
    drop(leader);

    // The budget that this frees can be spent only by the successor, and only once.
    report_available(server, &unreported(server)[0]);
    standby.wait_for("took the Lease");
    eventually("the successor's first move", || (moved() >= 4).then_some(()));
    await_rest(rollscope);
    assert_eq!((moved(), unreported(server).len()), (4, MAX_UNAVAILABLE));
    finish(server, "1");
    await_rest(rollscope);

    let [bindings, works, snapshots, policies] = [0, 1, 2, 3].map(|kind| history(server, KINDS[kind], &before[kind]));
    assert_eq!(policies, [Value::Null; 0]);
    assert_eq!(named(&snapshots, "ADDED"), [NEW]);
    assert_eq!(named(&snapshots, "DELETED"), [""; 0]);
    each_changed_once(&before[0], &bindings);
    each_changed_once(&before[1], &works);
    assert_eq!(most_unavailable(&bindings, &works), MAX_UNAVAILABLE);
    for work in parts_of(server, "web", "works") {
        assert_eq!(work["spec"]["workload"]["manifests"][1]["data"]["version"], "2");
    }
}

fn of_web(plural: &str) -> String {
    format!("{PLACEMENTS}/{plural}?labelSelector=kubernetes-fleet.io/parent-CRP%3Dweb")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn revision(binding: &Value) -> &str {
    text(&binding["spec"]["resourceSnapshotName"])
}

fn version(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"]).parse().unwrap()
}

fn unreported(server: &Server) -> Vec<Value> {
    parts_of(server, "web", "works").into_iter().filter(|work| !holds(work, "Available")).collect()
}

/// Reports each Work available until the placement is, at this snapshot.
fn finish(server: &Server, index: &str) {
    eventually("the rollout to finish", || {
        unreported(server).iter().for_each(|work| report_available(server, work));
        let placement = server.get(&format!("{PLACEMENTS}/clusterresourceplacements/web"));
        let status = &placement["status"];
        let everywhere = status["placementStatuses"][CLUSTERS.len() - 1]["clusterName"].is_string();
        (everywhere
            && status["observedResourceIndex"] == index
            && holds(&placement, "ClusterResourcePlacementAvailable"))
        .then_some(())
    });
}

/// Every event since `list` was read.
fn history(server: &Server, plural: &str, list: &Value) -> Vec<Value> {
    let newest = parts_of(server, "web", plural).iter().map(version).max().unwrap();
    let path = format!("{}&watch=true&timeoutSeconds=1&resourceVersion={}", of_web(plural), version(list));
    eventually("the whole history", || {
        let events: Vec<Value> = match server.get(&path) {
            Value::String(lines) => lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect(),
            only => vec![only],
        };
        assert!(events.iter().all(|event| event["type"] != "ERROR"), "{events:?}");
        (events.last().map_or(version(list), |event| version(&event["object"])) >= newest).then_some(events)
    })
}

fn named<'a>(events: &'a [Value], what: &str) -> Vec<&'a str> {
    events
        .iter()
        .filter(|event| event["type"] == what)
        .map(|event| text(&event["object"]["metadata"]["name"]))
        .collect()
}

/// There is one object for each cluster, it is the same one throughout, and its spec was written once.
fn each_changed_once(list: &Value, events: &[Value]) {
    let generation = |object: &Value| {
        (text(&object["metadata"]["uid"]).to_owned(), object["metadata"]["generation"].as_i64().unwrap())
    };
    let expected: BTreeMap<_, _> =
        list["items"].as_array().unwrap().iter().map(generation).map(|(uid, first)| (uid, first + 1)).collect();
    assert_eq!(expected.len(), CLUSTERS.len());
    assert_eq!(named(events, "MODIFIED").len(), events.len());
    assert_eq!(events.iter().map(|event| generation(&event["object"])).collect::<BTreeMap<_, _>>(), expected);
}

/// A cluster is unavailable from its binding's move until its agent reports on the new Work.
fn most_unavailable(bindings: &[Value], works: &[Value]) -> usize {
    let first = |events: &[Value], is_it: &dyn Fn(&Value) -> bool| {
        events.iter().map(|event| &event["object"]).find(|object| is_it(object)).map(version).unwrap()
    };
    // One etcd numbers the versions of both kinds.
    let outages = CLUSTERS.map(|cluster| {
        let moved = first(bindings, &|binding| binding["spec"]["targetCluster"] == cluster && revision(binding) == NEW);
        let back = first(works, &|work| {
            work["metadata"]["namespace"] == format!("fleet-member-{cluster}") && holds(work, "Available")
        });
        moved..back
    });
    outages.iter().map(|outage| outages.iter().filter(|other| other.contains(&outage.start)).count()).max().unwrap()
}

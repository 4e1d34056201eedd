//! Snapshots, Works and status, with no faults.

use serde_json::{Value, json};

use super::{members::BROKEN, objects::*, world::World};
use crate::api::{Key, Kind, kubefleet::annotation, pause};

pub fn placed_on(clusters: &[&str]) -> World {
    let mut world = World::of(clusters);
    world.create(&placement(false, Value::Null));
    world.settle();
    world
}

pub fn ship(world: &mut World, version: &str) {
    world.patch(Kind::ConfigMap, &Key::new("shop", "app"), json!({"data": {"version": version}}));
    world.settle();
}

pub fn change(world: &mut World, spec: Value) {
    world.patch(CRP, &web(), json!({"spec": spec}));
    world.settle();
}

pub fn versions(world: &World) -> Vec<Value> {
    world.placed().into_values().map(|data| data["version"].clone()).collect()
}

pub fn first_binding(world: &World) -> Key {
    Key::global(&*world.names(Kind::ClusterBinding)[0])
}

fn manifests(world: &World, work: &str) -> Vec<Value> {
    world.get(Kind::Work, &Key::new("fleet-member-a", work))["spec"]["workload"]["manifests"]
        .as_array()
        .unwrap()
        .clone()
}

#[test]
fn a_snapshot_holds_only_what_is_portable_in_the_order_of_applying() {
    let mut world = World::of(&["a"]);
    let spec = json!({"clusterIP": "10.0.0.1", "clusterIPs": ["10.0.0.1"], "ports": [{"port": 80, "nodePort": 30080}]});
    let applied = json!({"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"}});
    world.create(&object(
        Kind::Service,
        "shop",
        "front",
        json!({"metadata": applied, "spec": spec, "status": {"loadBalancer": {}}}),
    ));
    world.create(&config("kube-root-ca.crt", "1"));
    world.create(&object(Kind::Secret, "shop", "token", json!({"type": "kubernetes.io/service-account-token"})));
    world.create(&object(Kind::Secret, "shop", "key", json!({"type": "Opaque"})));
    world.create(&object(Kind::Lease, "shop", "leader", json!({})));
    world.create(&placement(false, Value::Null));
    world.settle();
    let manifests = manifests(&world, "web-work");
    assert_eq!(
        manifests.iter().map(|one| &one["metadata"]["name"]).collect::<Vec<_>>(),
        ["shop", "key", "app", "front"]
    );
    assert_eq!(manifests[3], object(Kind::Service, "shop", "front", json!({"spec": {"ports": [{"port": 80}]}})));
}

#[test]
fn an_empty_selection_has_the_stock_hash_and_still_a_work() {
    let mut world = placed_on(&["a"]);
    change(
        &mut world,
        json!({"resourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": "none"}]}),
    );
    let master = world.get(Kind::ClusterResourceSnapshot, &Key::global("web-1-snapshot"));
    let hash = "83ff749c5d8eb5a0b62d714175bcbaef1409b371fc5a229a002db6fcc1f144e1";
    assert_eq!(master["metadata"]["annotations"][annotation::RESOURCE_HASH], hash);
    assert_eq!(manifests(&world, "web-work").len(), 0);
}

#[test]
fn a_large_selection_is_split_and_a_lost_part_is_made_again() {
    let mut world = World::of(&["a"]);
    for name in ["big1", "big2"] {
        world.create(&config(name, &"x".repeat(420_000)));
    }
    world.create(&placement(false, Value::Null));
    world.settle();
    world.delete(Kind::ClusterResourceSnapshot, &Key::global("web-0-0"));
    world.settle();
    assert_eq!(world.names(Kind::ClusterResourceSnapshot), ["web-0-0", "web-0-snapshot"]);
    assert_eq!(world.names(Kind::Work), ["web-0", "web-work"]);
    let selected = world.get(CRP, &web())["status"]["selectedResources"].take();
    assert_eq!(
        selected.as_array().unwrap().iter().map(|one| &one["name"]).collect::<Vec<_>>(),
        ["shop", "app", "big1", "big2"]
    );
    world.delete(Kind::ConfigMap, &Key::new("shop", "big1"));
    world.settle();
    assert_eq!(world.names(Kind::Work), ["web-work"]);
}

#[test]
fn wrong_selectors_are_reported_and_leave_the_members_alone() {
    let mut world = placed_on(&["a"]);
    let select = |kind, name| json!({"group": "", "version": "v1", "kind": kind, "name": name});
    for (selectors, why) in [
        (json!([select("Namespace", "shop"), select("Namespace", "shop")]), "selected twice"),
        (json!([select("Namespace", "kube-system")]), "reserved namespace"),
        (json!([select("ConfigMap", "app")]), "is namespaced"),
        (json!([select("Widget", "app")]), "serves no Widget"),
    ] {
        change(&mut world, json!({"resourceSelectors": selectors}));
        let scheduled = world.condition(CRP, &web(), "Scheduled");
        assert!(scheduled.starts_with("False InvalidResourceSelectors") && scheduled.contains(why), "{scheduled}");
        assert_eq!(versions(&world), ["1"]);
    }
    world.create(&config("other", "1"));
    let narrowed = json!({"group": "", "version": "v1", "kind": "Namespace", "name": "shop", "selectionScope": "NamespaceWithResourceSelectors"});
    change(&mut world, json!({"resourceSelectors": [narrowed, select("ConfigMap", "other")]}));
    assert_eq!(
        manifests(&world, "web-work").iter().map(|one| &one["metadata"]["name"]).collect::<Vec<_>>(),
        ["shop", "other"]
    );
}

#[test]
fn what_cannot_be_seen_blocks_new_snapshots() {
    let mut world = placed_on(&["a"]);
    let mut discovery = world.server.discover_now();
    discovery.incomplete = vec!["metrics.k8s.io/v1beta1".into(), "example.com/v1".into()];
    world.discover(discovery.clone());
    ship(&mut world, "2");
    assert!(world.condition(CRP, &web(), "SelectionComplete").ends_with("as example.com/v1 did not answer"));
    assert_eq!(versions(&world), ["1"]);
    discovery.incomplete.pop();
    world.discover(discovery);
    world.settle();
    assert_eq!(
        (versions(&world), world.condition(CRP, &web(), "SelectionComplete")),
        (vec![json!("2")], String::new())
    );
    world.forbidden = Some(Kind::Secret);
    world.restart();
    ship(&mut world, "3");
    assert!(world.condition(CRP, &web(), "SelectionComplete").contains("secrets cannot be read: forbidden"));
    assert_eq!(versions(&world), ["2"]);
}

#[test]
fn a_bad_version_halts_and_its_fix_goes_through() {
    let mut world = placed_on(&["a", "b", "c"]);
    ship(&mut world, BROKEN);
    assert_eq!(versions(&world), [BROKEN, "1", "1"]);
    assert!(world.condition(CRP, &web(), "RolloutStarted").starts_with("False RolloutNotStartedYet"));
    ship(&mut world, "3");
    assert_eq!(versions(&world), ["3"; 3]);
    assert_eq!(world.get(CRP, &web())["status"]["observedResourceIndex"], "2");
}

#[test]
fn a_move_costs_three_writes_if_its_agent_answers_at_once_and_is_reported_if_not() {
    let mut world = placed_on(&["a"]);
    ship(&mut world, "2");
    let made = world.writes.iter().filter(|write| matches!(write.kind, Kind::ClusterBinding | Kind::Work));
    let made: Vec<_> = made.map(|write| (write.kind, write.is_status())).collect();
    let one_move = [(Kind::ClusterBinding, false), (Kind::Work, false), (Kind::ClusterBinding, true)];
    assert_eq!(made[1..], one_move.repeat(2), "after the binding's creation");
    world.agents_are_up = false;
    ship(&mut world, "3");
    let binding = world.get(Kind::ClusterBinding, &first_binding(&world));
    let conditions = binding["status"]["conditions"].as_array().unwrap();
    assert!(conditions.iter().all(|one| one["observedGeneration"] == binding["metadata"]["generation"]));
    assert_eq!(
        conditions.iter().map(|one| &one["reason"]).collect::<Vec<_>>(),
        ["RolloutStarted", "NoOverrideSpecified", "AllWorkSynced", "ApplyInProgress"]
    );
}

#[test]
fn an_untrackable_version_waits_out_its_period_on_each_cluster() {
    let mut world = placed_on(&["a", "b"]);
    ship(&mut world, "untrackable");
    assert_eq!(versions(&world), ["untrackable", "1"]);
    world.wait(61);
    world.settle();
    assert_eq!(versions(&world), ["untrackable"; 2]);
}

#[test]
fn a_pause_holds_every_move_but_a_stepped_binding_gets_its_works() {
    let mut world = placed_on(&["a", "b"]);
    ship(&mut world, BROKEN);
    world.patch(CRP, &web(), json!({"metadata": {"annotations": {pause::ANNOTATION: "{}"}}}));
    world.create(&cluster("c", json!({})));
    ship(&mut world, "3");
    assert_eq!(versions(&world), [BROKEN, "1"]);
    world.patch(
        Kind::ClusterBinding,
        &first_binding(&world),
        json!({"spec": {"resourceSnapshotName": "web-2-snapshot"}}),
    );
    world.settle();
    assert_eq!(versions(&world), ["3", "1"]);
}

#[test]
fn overrides_substitute_fail_delete_and_go_away() {
    let mut world = World::with(1, &[("a", json!({"zone": "east"}))]);
    world.create(&override_with(setting_site("${MEMBER-CLUSTER-NAME}@${MEMBER-CLUSTER-LABEL-KEY-zone}")));
    let everywhere = json!({"clusterResourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": "shop"}],
        "policy": {"overrideRules": [{"clusterSelector": {}, "jsonPatchOverrides": [{"op": "add", "path": "/metadata/labels", "value": {"by": "fleet"}}]}]}});
    world.create(&object(Kind::ClusterOverride, "", "all", json!({"spec": everywhere})));
    world.create(&placement(false, Value::Null));
    world.settle();
    assert_eq!(world.placed()["a"]["site"], "a@east");
    assert!(manifests(&world, "web-work").iter().all(|one| one["metadata"]["labels"]["by"] == "fleet"));
    let tweak = Key::new("shop", "tweak");
    let set = |world: &mut World, rules| {
        world.patch(Kind::Override, &tweak, json!({"spec": {"policy": {"overrideRules": rules}}}));
        world.settle();
    };
    set(&mut world, setting_site("hunter2 ${MEMBER-CLUSTER-LABEL-KEY-rack}"));
    let failed = world.condition(Kind::ClusterBinding, &first_binding(&world), "Overridden");
    assert!(
        failed.starts_with("False OverriddenFailed")
            && failed.ends_with("a has no label rack")
            && !failed.contains("hunter2")
    );
    assert_eq!(world.placed()["a"]["site"], "a@east");
    set(&mut world, json!([{"clusterSelector": {}, "overrideType": "Delete"}]));
    assert_eq!(world.placed().len(), 0);
    world.delete(Kind::Override, &tweak);
    world.settle();
    assert_eq!(world.placed()["a"], json!({"version": "1"}));
    assert_eq!(world.names(Kind::OverrideSnapshot).len() + world.names(Kind::Override).len(), 0);
}

#[test]
fn an_envelope_gets_a_work_of_its_own_and_its_findings_name_it() {
    let mut world = placed_on(&["a"]);
    world.create(&object(
        Kind::Envelope,
        "shop",
        "box",
        json!({"data": {"one": config("x", "1"), "two": config("y", "2")}}),
    ));
    world.settle();
    let name = world.names(Kind::Work).remove(1);
    assert_eq!(name, "web-work-envelope-44a57edaa9bf59f8");
    assert_eq!(manifests(&world, &name), [config("y", "2"), config("x", "1")]);
    let drift = json!({"observationTime": "2026-03-02T10:00:09Z", "firstDriftedObservedTime": "2026-03-02T10:00:05Z",
        "observedInMemberClusterGeneration": 4, "observedDrifts": [{"path": "/data/version", "valueInHub": "2", "valueInMember": "7"}]});
    let reported = json!({"identifier": {"version": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "y"}, "driftDetails": drift});
    world.patch(Kind::Work, &Key::new("fleet-member-a", &*name), json!({"status": {"manifestConditions": [reported]}}));
    world.settle();
    let listed = &world.get(CRP, &web())["status"]["placementStatuses"][0]["driftedPlacements"][0];
    assert_eq!(listed["envelope"], json!({"type": "ResourceEnvelope", "namespace": "shop", "name": "box"}));
    assert_eq!(
        (&listed["observedDrifts"], &listed["targetClusterObservedGeneration"]),
        (&drift["observedDrifts"], &json!(4))
    );
    world.patch(
        Kind::Envelope,
        &Key::new("shop", "box"),
        json!({"data": {"one": {"metadata": {"namespace": "blog"}}}}),
    );
    world.settle();
    assert!(
        world
            .condition(Kind::ClusterBinding, &first_binding(&world), "WorkSynchronized")
            .starts_with("False SyncWorkFailed")
    );
}

#[test]
fn an_override_of_a_namespace_reaches_what_is_in_an_envelope_and_not_the_envelope() {
    let mut world = World::of(&["a"]);
    let labels = json!({"metadata": {"labels": {"team": "shop"}}});
    world.patch(Kind::ConfigMap, &Key::new("shop", "app"), labels.clone());
    world.create(&object(
        Kind::Envelope,
        "shop",
        "box",
        json!({"data": {"one": object(Kind::ConfigMap, "shop", "x", labels)}}),
    ));
    let rule = json!({"clusterSelector": {}, "jsonPatchOverrides": [{"op": "add", "path": "/metadata/labels/by", "value": "fleet"}]});
    let spec = json!({"clusterResourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": "shop"}], "policy": {"overrideRules": [rule]}});
    world.create(&object(Kind::ClusterOverride, "", "all", json!({"spec": spec})));
    world.create(&placement(false, Value::Null));
    world.settle();
    let enclosed = manifests(&world, "web-work-envelope-44a57edaa9bf59f8");
    assert_eq!(enclosed[0]["metadata"]["labels"], json!({"team": "shop", "by": "fleet"}));
}

#[test]
fn an_apply_strategy_reaches_the_works_and_changes_the_conditions() {
    let mut world = placed_on(&["a"]);
    change(&mut world, json!({"strategy": {"applyStrategy": {"type": "ReportDiff"}}}));
    assert!(world.condition(CRP, &web(), "DiffReported").starts_with("True DiffReportingCompleted"));
    assert_eq!(world.condition(CRP, &web(), "Available"), "");
}

#[test]
fn what_is_not_done_gets_a_condition() {
    let mut world = placed_on(&["a"]);
    world.create(&object(Kind::ClusterUpdateRun, "", "run", json!({"spec": {"placementName": "web"}})));
    change(&mut world, json!({"strategy": {"type": "External"}}));
    ship(&mut world, "2");
    assert!(world.condition(Kind::ClusterUpdateRun, &Key::global("run"), "Supported").contains("staged update runs"));
    assert!(world.condition(CRP, &web(), "Supported").contains("staged update runs"));
    change(&mut world, json!({"strategy": {"deleteStrategy": {"propagationPolicy": "Abandon"}}}));
    world.delete(CRP, &web());
    world.settle();
    assert!(world.condition(CRP, &web(), "Supported").contains("holds this placement's deletion"));
    assert_eq!(versions(&world), ["1"]);
    change(&mut world, json!({"strategy": {"deleteStrategy": null}}));
    assert_eq!(world.names(CRP).len() + world.names(Kind::Work).len(), 0);
}

#[test]
fn the_name_of_a_snapshot_that_a_binding_runs_is_never_used_again() {
    let mut world = placed_on(&["a"]);
    // This is what a crash between pruning and creating leaves, when the history limit is 1.
    world.delete(Kind::ClusterResourceSnapshot, &Key::global("web-0-snapshot"));
    world.restart();
    ship(&mut world, "2");
    assert_eq!(world.names(Kind::ClusterResourceSnapshot), ["web-1-snapshot"]);
    assert_eq!(versions(&world), ["2"]);
}

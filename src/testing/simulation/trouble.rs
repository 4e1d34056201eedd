//! One thing going wrong at a chosen moment, and what the hub must not do about it.

use serde_json::json;

use super::{
    objects::*,
    placing::{change, first_binding, placed_on, ship, versions},
};
use crate::api::{Change, Failure, Key, Kind, pause};

#[test]
fn a_kind_that_drops_out_of_discovery_is_not_taken_off_the_members_at_once() {
    let mut world = placed_on(&["a"]);
    let whole = world.server.discover_now();
    let mut short = whole.clone();
    short.served.retain(|served| served.kind != Kind::ConfigMap);
    for discovery in [&short, &whole, &short] {
        world.discover(discovery.clone());
        world.settle();
        assert_eq!(world.names(Kind::ClusterResourceSnapshot), ["web-0-snapshot"]);
    }
    world.wait(120);
    world.settle();
    assert_eq!(world.placed().len(), 0);
}

#[test]
fn a_kind_that_can_no_longer_be_watched_holds_up_only_the_snapshots() {
    let broken = Failure::Server { code: 500, message: "conversion webhook failed".into(), retry_after: None };
    for (kind, failure) in [(Kind::Secret, Failure::Forbidden("no".into())), (Kind::Job, broken)] {
        let mut world = placed_on(&["a"]);
        world.create(&object(kind, "shop", "kept", json!({})));
        world.settle();
        world.signal(kind, Change::Interrupted(failure));
        world.create(&cluster("b", json!({})));
        ship(&mut world, "2");
        assert_eq!(versions(&world), ["1"; 2]);
        assert!(world.condition(CRP, &web(), "SelectionComplete").contains("cannot be read"));

        world.invariants.always_placed = vec![r#""name":"kept""#];
        world.signal(kind, Change::Resumed);
        world.settle();
        assert_eq!(versions(&world), ["2"; 2]);
    }
}

#[test]
fn a_work_that_the_server_refuses_is_reported_and_its_fix_goes_through() {
    let mut world = placed_on(&["a", "b"]);
    world.denied = Some("unwelcome");
    ship(&mut world, "unwelcome");
    let synchronized = world.condition(Kind::ClusterBinding, &first_binding(&world), "WorkSynchronized");
    assert!(synchronized.starts_with("False SyncWorkFailed") && synchronized.ends_with("denied it"), "{synchronized}");
    assert_eq!(versions(&world), ["1"; 2]);
    ship(&mut world, "3");
    assert_eq!(versions(&world), ["3"; 2]);
}

#[test]
fn the_works_of_a_leaving_cluster_are_not_deleted_under_its_agent() {
    let mut world = placed_on(&["a", "b"]);
    world.agents_are_up = false;
    world.delete(Kind::MemberCluster, &Key::global("a"));
    world.settle();
    let work = world.get(Kind::Work, &Key::new("fleet-member-a", "web-work"));
    assert!(work.is_object() && work["metadata"]["deletionTimestamp"].is_null(), "{work}");
    world.agents_are_up = true;
    world.settle();
    assert_eq!((world.clusters(), world.names(Kind::ClusterBinding).len()), (vec!["b".to_owned()], 1));
}

#[test]
fn a_pause_stops_a_wave_that_is_being_written() {
    let mut world = placed_on(&["a", "b", "c", "d", "e"]);
    change(&mut world, json!({"strategy": {"rollingUpdate": {"maxUnavailable": 5}}}));
    world.patch(Kind::ConfigMap, &Key::new("shop", "app"), json!({"data": {"version": "2"}}));
    while !world.writes.iter().any(|write| write.reason == "update a to snapshot 1") {
        if !world.turn() {
            world.wait(1);
        }
    }
    world.patch(CRP, &web(), json!({"metadata": {"annotations": {pause::ANNOTATION: "{}"}}}));
    world.catch_up();
    world.settle();
    assert_eq!(versions(&world), ["2", "1", "1", "1", "1"]);
}

#[test]
fn a_label_requirement_that_lacks_its_values_takes_nothing_off_the_members() {
    let lacking = json!({"labelSelector": {"matchExpressions": [{"key": "env", "operator": "In"}]}});
    let mut selector = lacking.clone();
    json_patch::merge(&mut selector, &json!({"group": "", "version": "v1", "kind": "Namespace"}));
    for spec in [json!({"resourceSelectors": [selector]}), json!({"policy": {"affinity": requiring(lacking.clone())}})]
    {
        let mut world = placed_on(&["a"]);
        change(&mut world, spec);
        assert_eq!(versions(&world), ["1"]);
        let scheduled = world.condition(CRP, &web(), "Scheduled");
        assert!(scheduled.starts_with("False") && scheduled.contains("env needs values"), "{scheduled}");
    }
    let mut world = placed_on(&["a"]);
    world.create(&override_with(setting_site("kept")));
    world.settle();
    let mut rules = setting_site("edited");
    rules[0]["clusterSelector"]["clusterSelectorTerms"] = json!([lacking]);
    world.patch(Kind::Override, &Key::new("shop", "tweak"), json!({"spec": {"policy": {"overrideRules": rules}}}));
    world.settle();
    assert_eq!(world.placed()["a"]["site"], "kept");
}

#[test]
fn an_override_cannot_turn_a_manifest_into_another_object() {
    for path in ["/metadata/namespace", "/metadata/name", "/metadata", "/kind", "/apiVersion", ""] {
        let mut world = placed_on(&["a"]);
        world.invariants.always_placed = vec![r#""name":"app","namespace":"shop""#];
        let patch = json!({"op": "replace", "path": path, "value": "kube-system"});
        world.create(&override_with(json!([{"clusterSelector": {}, "jsonPatchOverrides": [patch]}])));
        world.settle();
        let overridden = world.condition(Kind::ClusterBinding, &first_binding(&world), "Overridden");
        assert!(overridden.starts_with("False") && overridden.contains("may not be overridden"), "{overridden}");
    }
}

//! Joining, leaving and picking clusters, with no faults.

use serde_json::{Value, json};

use super::{objects::*, world::World};
use crate::api::{Key, Kind, kubefleet::member_namespace};

fn place(world: &mut World, policy: Value) -> Vec<String> {
    world.create(&placement(false, policy));
    world.settle();
    world.clusters()
}

fn change(world: &mut World, policy: Value) -> Vec<String> {
    world.patch(Kind::ClusterPlacement, &web(), json!({"spec": {"policy": policy}}));
    world.settle();
    world.clusters()
}

fn report(world: &mut World, cluster: &str, status: Value) {
    world.patch(Kind::InternalMemberCluster, &Key::new(member_namespace(cluster), cluster), json!({"status": status}));
    world.settle();
}

fn reason(world: &World, cluster: &str) -> String {
    let snapshot = world.get(Kind::ClusterPolicySnapshot, &Key::global("web-0"));
    let decision =
        snapshot["status"]["targetClusters"].as_array().unwrap().iter().find(|one| one["clusterName"] == cluster);
    decision.unwrap()["reason"].as_str().unwrap().to_owned()
}

fn preferring(weight: i32, term: Value) -> Value {
    json!({"clusterAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": weight, "preference": term}]}})
}

#[test]
fn a_cluster_joins_and_leaves() {
    let mut world = World::of(&["a", "b"]);
    assert!(world.condition(Kind::MemberCluster, &Key::global("a"), "Joined").starts_with("True MemberClusterJoined"));
    let rights = world.get(Kind::RoleBinding, &Key::new("fleet-member-a", "fleet-rolebinding-a"));
    assert_eq!(rights["subjects"], json!([{"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": "a"}]));
    assert_eq!(place(&mut world, Value::Null), ["a", "b"]);
    world.delete(Kind::MemberCluster, &Key::global("a"));
    world.create(&cluster("c", json!({})));
    world.settle();
    assert_eq!(world.clusters(), ["b", "c"]);
    assert_eq!(world.names(Kind::MemberCluster), ["b", "c"]);
    assert_eq!(world.names(Kind::ClusterBinding).len(), 2);
    assert!(!world.names(Kind::Namespace).contains(&member_namespace("a")));
}

#[test]
fn a_cluster_whose_agent_is_dead_is_removed_after_fifteen_minutes() {
    let mut world = World::of(&["a"]);
    place(&mut world, Value::Null);
    world.agents_are_up = false;
    world.delete(Kind::MemberCluster, &Key::global("a"));
    for (wait, left) in [(800, 1), (100, 0)] {
        world.wait(wait);
        world.settle();
        assert_eq!(world.names(Kind::MemberCluster).len(), left);
    }
    assert_eq!(world.names(Kind::Work).len(), 0);
}

#[test]
fn a_silent_cluster_is_picked_only_once_it_is_heard_again() {
    let mut world = World::of(&["a"]);
    world.agents_are_up = false;
    world.wait(301);
    assert_eq!(place(&mut world, Value::Null).len(), 0);
    assert!(reason(&world, "a").contains("no heartbeat"));
    world.agents_are_up = true;
    world.settle();
    assert_eq!(world.clusters(), ["a"]);
}

#[test]
fn a_policy_edited_during_an_outage_of_the_hub_drops_no_healthy_cluster() {
    for seed in 0..4 {
        let mut world = World::with(seed, &[("a", json!({}))]);
        place(&mut world, json!({"placementType": "PickAll"}));
        world.wait(600);
        let beat = world.get(Kind::InternalMemberCluster, &Key::new("fleet-member-a", "a"));
        let mut agents = beat["status"]["agentStatus"].clone();
        agents[0]["lastReceivedHeartbeat"] = "2026-03-02T10:10:00Z".into();
        world.patch(
            Kind::InternalMemberCluster,
            &Key::new("fleet-member-a", "a"),
            json!({"status": {"agentStatus": agents}}),
        );
        world.restart();
        change(&mut world, json!({"tolerations": [{"operator": "Exists"}]}));
        assert!(!world.writes.iter().any(|write| write.reason.contains("no longer picked")));
    }
}

#[test]
fn filters_apply_only_when_picking() {
    let mut world = World::with(1, &[("a", json!({"env": "prod"})), ("b", json!({"env": "prod"})), ("c", json!({}))]);
    let taint = json!({"spec": {"taints": [{"key": "spot", "value": "yes", "effect": "NoSchedule"}]}});
    world.patch(Kind::MemberCluster, &Key::global("b"), taint.clone());
    let policy = json!({"affinity": requiring(json!({"labelSelector": {"matchLabels": {"env": "prod"}}}))});
    assert_eq!(place(&mut world, policy), ["a"]);
    assert!(reason(&world, "b").contains("taint spot") && reason(&world, "c").contains("affinity"));
    world.patch(Kind::MemberCluster, &Key::global("a"), taint);
    world.settle();
    assert_eq!(world.clusters(), ["a"]);
    assert_eq!(change(&mut world, json!({"tolerations": [{"key": "spot", "value": "yes"}]})), ["a", "b"]);
}

#[test]
fn properties_filter_and_sort() {
    let mut world = World::of(&["a", "b", "c", "d"]);
    for (name, cpu) in [("a", "8"), ("b", "3500m"), ("c", "2")] {
        report(&mut world, name, json!({"resourceUsage": {"available": {"cpu": cpu}}}));
    }
    let cpu = "resources.kubernetes-fleet.io/available-cpu";
    let sorter = preferring(10, json!({"propertySorter": {"name": cpu, "sortOrder": "Descending"}}));
    assert_eq!(
        place(&mut world, json!({"placementType": "PickN", "numberOfClusters": 2, "affinity": sorter})),
        ["a", "b"]
    );
    assert!(reason(&world, "b").ends_with("affinity score 3"), "2.5 rounds away from zero");
    let at_most = |value| {
        requiring(
            json!({"propertySelector": {"matchExpressions": [{"name": cpu, "operator": "Le", "values": [value]}]}}),
        )
    };
    assert_eq!(change(&mut world, json!({"affinity": at_most("3.5")})), ["b", "c"]);
    assert_eq!(change(&mut world, json!({"affinity": at_most("lots")})), ["b", "c"]);
    assert!(world.condition(Kind::ClusterPlacement, &web(), "Scheduled").contains("needs one quantity"));
}

#[test]
fn pick_n_scales_by_score_and_then_by_name_without_a_new_snapshot() {
    let mut world = World::with(1, &[("a", json!({"tier": "gold"})), ("b", json!({})), ("c", json!({}))]);
    let gold = preferring(5, json!({"labelSelector": {"matchLabels": {"tier": "gold"}}}));
    assert_eq!(
        place(&mut world, json!({"placementType": "PickN", "numberOfClusters": 2, "affinity": gold})),
        ["a", "c"]
    );
    assert_eq!(change(&mut world, json!({"numberOfClusters": 4})), ["a", "b", "c"]);
    assert!(
        world.condition(Kind::ClusterPlacement, &web(), "Scheduled").starts_with("False SchedulingPolicyUnfulfilled")
    );
    assert_eq!(world.get(Kind::ClusterPlacement, &web())["status"]["placementStatuses"].as_array().unwrap().len(), 3);
    assert_eq!(change(&mut world, json!({"numberOfClusters": 2})), ["a", "c"]);
    assert_eq!(world.names(Kind::ClusterPolicySnapshot), ["web-0"]);
}

#[test]
fn spread_evens_out_zones_and_stops_at_the_skew() {
    let zones = [("a", "east"), ("b", "west"), ("c", "west"), ("d", "west")];
    let mut world = World::with(1, &zones.map(|(name, zone)| (name, json!({"zone": zone}))));
    let spread = |when| json!([{"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": when}]);
    let policy =
        json!({"placementType": "PickN", "numberOfClusters": 2, "topologySpreadConstraints": spread("DoNotSchedule")});
    assert_eq!(place(&mut world, policy), ["a", "d"]);
    assert_eq!(change(&mut world, json!({"numberOfClusters": 4})), ["a", "c", "d"]);
    assert!(reason(&world, "b").contains("maxSkew of zone"));
    assert_eq!(change(&mut world, json!({"topologySpreadConstraints": spread("ScheduleAnyway")})).len(), 4);
}

#[test]
fn pick_fixed_ignores_taints_and_names_what_is_missing() {
    let mut world = World::of(&["a", "b"]);
    world.patch(
        Kind::MemberCluster,
        &Key::global("a"),
        json!({"spec": {"taints": [{"key": "x", "effect": "NoSchedule"}]}}),
    );
    assert_eq!(place(&mut world, json!({"placementType": "PickFixed", "clusterNames": ["a", "z"]})), ["a"]);
    assert_eq!(reason(&world, "z"), "There is no such cluster");
    let missing = &world.get(Kind::ClusterPlacement, &web())["status"]["placementStatuses"][1];
    assert_eq!((missing.get("clusterName"), &missing["conditions"][0]["reason"]), (None, &json!("ScheduleFailed")));
    assert_eq!(change(&mut world, json!({"clusterNames": []})), ["a"]);
}

#[test]
fn a_namespaced_placement_needs_its_namespace_on_a_cluster_that_lists_them() {
    let mut world = World::of(&["a", "b", "c", "d"]);
    let collected = json!([{"type": "NamespaceCollectionSucceeded", "status": "True", "reason": "Succeeded"}]);
    report(&mut world, "a", json!({"conditions": collected, "namespaces": {"shop": "w"}}));
    report(&mut world, "b", json!({"conditions": collected, "namespaces": {"blog": "w"}}));
    // Without the condition the list is ignored, and with it a missing list is an empty one.
    report(&mut world, "c", json!({"namespaces": {"blog": "w"}}));
    report(&mut world, "d", json!({"conditions": collected}));
    world.create(&placement(true, Value::Null));
    world.settle();
    assert_eq!(world.clusters(), ["a", "c"]);
    assert_eq!(world.names(Kind::Work), ["shop.web-work"; 2]);
}

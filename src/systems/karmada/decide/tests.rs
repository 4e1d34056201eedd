//! The scheduler, the claim and the overriders, on the examples of Karmada's own manual.

use serde_json::{Value, json};

use super::{
    claim, overriders,
    schedule::{Demand, Schedule, members},
};
use crate::{
    api::{Identity, Key, Labels, karmada::Placement},
    testing::karmada::{Plane, binding},
};

fn web() -> Identity {
    Identity::new("apps/v1", "Deployment", Key::new("shop", "web"))
}

/// `a` and `b` are in the EU, `c` is tainted, and `d` serves no Deployments.
fn schedule(placement: Value, replicas: i32, present: &[(&str, i32)]) -> Schedule {
    let mut plane = Plane::with(&binding(&[]));
    let only_pods = json!({"apiEnablements": [{"groupVersion": "v1", "resources": [{"kind": "Pod"}]}]});
    for (name, spec, status) in [
        ("a", json!({"region": "eu"}), json!({})),
        ("b", json!({"region": "eu"}), json!({})),
        ("c", json!({"taints": [{"key": "old", "effect": "NoSchedule"}]}), json!({})),
        ("d", json!({}), only_pods),
    ] {
        plane.put(&json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": name}, "spec": spec, "status": status}));
    }
    let template = web();
    let placement = Placement::from(placement);
    let present = present.iter().map(|(name, share)| ((*name).into(), *share)).collect();
    Demand { present, ..Demand::new(&template, &placement, Some(replicas), None) }.schedule(&members(&plane.state))
}

/// `a=3 b=3~`, where `~` marks a guess.
fn shown(schedule: &Schedule) -> String {
    let share = |(name, share)| format!("{name}={share}{}", if schedule.unsure.contains(name) { "~" } else { "" });
    schedule.shares.iter().map(share).collect::<Vec<_>>().join(" ")
}

#[test]
fn filters_and_divisions() {
    let weights = json!([{"targetCluster": {"clusterNames": ["a"]}, "weight": 1}, {"targetCluster": {"clusterNames": ["b"]}, "weight": 2}]);
    let weighted = |preference: Value| json!({"replicaScheduling": {"replicaSchedulingType": "Divided", "weightPreference": preference}});
    let dynamic = weighted(json!({"dynamicWeight": "AvailableReplicas"}));
    let not_eu =
        json!({"fieldSelector": {"matchExpressions": [{"key": "region", "operator": "NotIn", "values": ["eu"]}]}});
    let groups =
        json!([{"affinityName": "first", "clusterNames": ["c"]}, {"affinityName": "then", "clusterNames": ["b"]}]);
    let spread = |least: usize, most: usize| json!({"spreadConstraints": [{"minGroups": least, "maxGroups": most}]});
    type Before<'a> = &'a [(&'a str, i32)];
    let cases: [(Value, i32, Before, &str); 12] = [
        (json!({}), 3, &[], "a=3 b=3"),
        (json!({}), 3, &[("c", 3)], "a=3 b=3 c=3"),
        (json!({}), 0, &[("a", 3)], ""),
        (
            json!({"clusterTolerations": [{"key": "old", "operator": "Exists"}], "clusterAffinity": not_eu}),
            3,
            &[],
            "c=3",
        ),
        (json!({"clusterAffinities": groups}), 3, &[], "b=3"),
        (weighted(json!({"staticWeightList": weights})), 9, &[], "a=3 b=6"),
        (weighted(Value::Null), 3, &[], "a=2~ b=1~"),
        (dynamic.clone(), 3, &[("a", 4), ("b", 2)], "a=2 b=1"),
        (dynamic, 8, &[("a", 4), ("b", 2)], "a=5~ b=3~"),
        (spread(1, 1), 3, &[("b", 3)], "b=3"),
        (spread(1, 1), 3, &[], "a=3~"),
        (spread(3, 3), 3, &[("a", 3)], "a=3"),
    ];
    for (placement, replicas, present, wanted) in cases {
        assert_eq!(shown(&schedule(placement.clone(), replicas, present)), wanted, "{placement}");
    }
    let refusal = schedule(json!({"clusterAffinity": {"clusterNames": ["c", "d"]}}), 3, &[("a", 3)]);
    assert_eq!(
        (shown(&refusal), refusal.failure.unwrap()),
        (String::new(), "No cluster fits: c has the taint old, d does not serve Deployment.".to_owned())
    );
}

#[test]
fn a_policy_in_the_namespace_wins_then_priority_then_the_closer_selector_then_the_name() {
    let mut plane = Plane::with(&binding(&[]));
    for (namespace, name, priority, selected) in [
        ("", "wide", 9, "web"),
        ("shop", "z", 1, ""),
        ("shop", "b", 0, "web"),
        ("shop", "a", 0, ""),
        ("shop", "c", 0, "web"),
    ] {
        let kind = if namespace.is_empty() { "ClusterPropagationPolicy" } else { "PropagationPolicy" };
        plane.put(&json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": kind, "metadata": {"namespace": namespace, "name": name},
            "spec": {"priority": priority, "resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": selected}]}}));
    }
    let mut contenders = claim::contenders(&plane.state, &web(), &Labels::default());
    contenders.retain(|policy| policy.meta.name != "web");
    assert_eq!(contenders.iter().map(|policy| &*policy.meta.name).collect::<Vec<_>>(), ["z", "b", "c", "a", "wide"]);
    assert_eq!(claim::winner(&contenders, Some(&Key::global("wide"))).unwrap().meta.name, "wide");
}

#[test]
fn each_overrider_changes_its_part() {
    let pod = json!({"kind": "Pod", "metadata": {"labels": {"old": "1"}}, "data": "{\"port\": 80}",
        "spec": {"containers": [{"name": "web", "image": "hub.example:5000/shop/web:1.0", "args": ["-a", "-b"]}]}});
    let image = |component: &str, operator: &str, value: &str| json!({"imageOverrider": [{"component": component, "operator": operator, "value": value}]});
    let its_image = "/spec/containers/0/image";
    let in_document = json!([{"subPath": "/port", "operator": "replace", "value": 81}]);
    for (overriders, path, wanted) in [
        (image("Registry", "replace", "mirror.example"), its_image, json!("mirror.example/shop/web:1.0")),
        (image("Registry", "remove", ""), its_image, json!("shop/web:1.0")),
        (image("Repository", "add", "-eu"), its_image, json!("hub.example:5000/shop/web-eu:1.0")),
        (image("Tag", "replace", "sha256:ab"), its_image, json!("hub.example:5000/shop/web@sha256:ab")),
        (
            json!({"argsOverrider": [{"containerName": "web", "operator": "remove", "value": ["-a"]}]}),
            "/spec/containers/0/args",
            json!(["-b"]),
        ),
        (
            json!({"labelsOverrider": [{"operator": "replace", "value": {"old": "2", "absent": "3"}}]}),
            "/metadata/labels",
            json!({"old": "2"}),
        ),
        (json!({"fieldOverrider": [{"fieldPath": "/data", "json": in_document}]}), "/data", json!("{\"port\":81}")),
    ] {
        let mut changed = pod.clone();
        overriders::apply(&overriders, &mut changed).unwrap();
        assert_eq!(changed.pointer(path), Some(&wanted), "{overriders}");
    }
    let missing = json!({"plaintext": [{"operator": "replace", "path": "/spec/none/0", "value": "hunter2"}]});
    assert_eq!(
        overriders::apply(&missing, &mut pod.clone()).unwrap_err(),
        "it cannot replace /spec/none/0, as the object has no such place"
    );
}

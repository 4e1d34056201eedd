//! Reading Karmada from a file.

use serde_json::{Value, json};

use super::objects::*;
use crate::support::Rollscope;

fn items(objects: &[Value], arguments: &str) -> Value {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    Rollscope::offline().feed(&format!("{arguments} --from - -o json"), list.as_bytes()).json()["items"].take()
}

#[test]
fn one_pasted_binding_is_enough_for_get_plan_and_why() {
    let mut web = binding("web", "shop", &[("a", 7, 4), ("b", 3, 3), ("c", 2, 2)]);
    web["status"]["aggregatedStatus"][2]["status"] = json!({"readyReplicas": "two"});
    let objects = [web];
    let row = &items(&objects, "get --now 2026-03-02T10:00:00Z")[0];
    let fields = ["ref", "phase", "total", "updated", "done", "drifted"].map(|field| &row[field]);
    assert_eq!(json!(fields), json!(["karmada/shop/web-deployment", "stuck", 3, 3, 1, null]));

    let plan = &items(&objects, "plan karmada/shop/web-deployment")[0];
    let clusters = plan["deschedule"]["clusters"].as_array().unwrap();
    let rows: Vec<_> = clusters
        .iter()
        .map(|row| ["desired", "ready", "undesired", "unschedulable", "newDesired"].map(|field| &row[field]))
        .collect();
    assert_eq!(json!(rows), json!([[7, 4, true, null, 7], [3, 3, false, 0, 3], [2, null, true, null, 2]]));
    assert_eq!((&plan["deschedule"]["eligible"], &plan["writes"]), (&json!(true), &json!([])));

    let causes = &items(&objects, "why")[0]["causes"];
    let codes: Vec<_> = causes.as_array().unwrap().iter().map(|cause| &cause["code"]).collect();
    assert_eq!(codes, ["workload-unhealthy", "short-of-share", "no-estimator", "clock-assumed"]);
}

#[test]
fn a_dump_of_one_namespace_holds_no_work_of_another() {
    let hub: Value = serde_json::from_str(include_str!("../samples/karmada-paused.json")).unwrap();
    let objects = hub["items"].as_array().unwrap();
    let works = |objects: &[Value]| objects.iter().filter(|object| object["kind"] == "Work").count();
    assert!(works(objects) > 0);
    assert_eq!(works(items(objects, "dump -n p").as_array().unwrap()), works(objects));
    assert_eq!(works(items(objects, "dump -n other").as_array().unwrap()), 0);
}

#[test]
fn a_cluster_wide_binding_is_shown_and_never_descheduled() {
    let role = json!({
        "apiVersion": "work.karmada.io/v1alpha2", "kind": "ClusterResourceBinding", "metadata": {"name": "reader-clusterrole"},
        "spec": {"resource": {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "name": "reader"}, "clusters": [{"name": "a"}]},
        "status": {"aggregatedStatus": [{"clusterName": "a", "applied": true, "health": "Unknown"}]},
    });
    let objects = [role];
    assert_eq!(items(&objects, "get karmada/reader-clusterrole")[0]["phase"], "complete");
    assert_eq!(items(&objects, "plan")[0]["deschedule"]["eligible"], false);
}

#[test]
fn a_malformed_estimator_flag_is_a_usage_error() {
    for (flag, words) in [
        ("--estimator 127.0.0.1:1", "start with the cluster's name"),
        ("--estimator a=127.0.0.1", "is not HOST:PORT"),
        ("--estimator-interval 0s", "at least 1s"),
    ] {
        let outcome = Rollscope::offline().run(&format!("get {flag}"));
        assert!(outcome.code == 2 && outcome.stderr.contains(words), "{outcome:?}");
    }
}

//! Times are seconds from `now`. What Karmada writes at each step is as in the reference's part on pausing.

use serde_json::{Value, json};

use crate::{
    api::{Change, Detail, Key, Kind, LabelSelector, Record, RolloutRef, Time, karmada::*, time},
    rollout::{Code, Moment, Phase, Report, RolloutCount, System, TargetState},
    state::{Touched, karmada_policy, touched_by},
    systems::karmada::KarmadaPolicy,
    testing::karmada::*,
};

const CLUSTERS: [&str; 2] = ["a", "b"];

fn at(second: i64) -> Time {
    time::after(now(), second)
}

fn policy() -> RolloutRef {
    RolloutRef::karmada_policy(Key::new("shop", "web"))
}

fn report(plane: &Plane, second: i64) -> Report {
    KarmadaPolicy.report(Moment { state: &plane.state, now: at(second), stuck_after: 300 }, &policy())
}

fn updated(plane: &Plane, second: i64) -> Vec<String> {
    let report = report(plane, second);
    let mut names: Vec<_> =
        report.targets().filter(|target| target.updated).map(|target| target.name.to_string()).collect();
    names.sort();
    assert_eq!(report.summary.counts.unwrap().updated, names.len());
    names
}

fn config_map(edited: i64) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {
        "namespace": "shop", "name": "conf", "labels": {"team": "pay"}, "managedFields": [{"time": at(edited)}],
    }})
}

fn config_binding() -> Value {
    let mut config = binding(&[]);
    let reports = CLUSTERS.map(|name| json!({"clusterName": name, "applied": true, "health": "Healthy"}));
    json_patch::merge(
        &mut config,
        &json!({
            "metadata": {"name": "conf-configmap"},
            "spec": {"resource": {"apiVersion": "v1", "kind": "ConfigMap", "name": "conf"}, "clusters": CLUSTERS.map(|name| json!({"name": name}))},
            "status": {"aggregatedStatus": reports},
        }),
    );
    config
}

/// `dispatching` is the Work's condition, and when it turned.
fn config_work(cluster: &str, edited: i64, is_suspended: bool, dispatching: (&str, i64)) -> Value {
    json!({
        "apiVersion": "work.karmada.io/v1alpha1", "kind": "Work",
        "metadata": {
            "namespace": execution_namespace(cluster), "name": "conf-1", "generation": 2, "managedFields": [{"time": at(edited)}],
            "annotations": {annotation::BINDING_NAMESPACE: "shop", annotation::BINDING_NAME: "conf-configmap"},
        },
        "spec": {"suspendDispatching": is_suspended, "workload": {"manifests": [config_map(0)]}},
        "status": {"conditions": [{"type": "Dispatching", "status": dispatching.0, "lastTransitionTime": at(dispatching.1)}]},
    })
}

/// A Deployment and a ConfigMap, settled on both clusters.
fn application() -> Plane {
    let status = json!({"readyReplicas": 2, "resourceTemplateGeneration": 1});
    let mut plane = Plane::with(&binding(&[("a", 2, status.clone()), ("b", 2, status)]));
    plane.put(&config_binding());
    plane.put(&config_map(-100));
    for cluster in CLUSTERS {
        plane.put(&config_work(cluster, -100, false, ("True", -100)));
    }
    plane
}

fn hold(plane: &mut Plane, second: i64, clusters: &[&str]) {
    plane.patch_policy(&json!({
        "metadata": {"managedFields": [{"time": at(second)}]},
        "spec": {"suspension": {"dispatchingOnClusters": {"clusterNames": clusters}}},
    }));
}

fn held_application() -> Plane {
    let mut plane = application();
    hold(&mut plane, 0, &CLUSTERS);
    for cluster in CLUSTERS {
        plane.put(&config_work(cluster, 0, true, ("False", 0)));
    }
    plane
}

#[test]
fn a_cluster_is_done_when_all_its_bindings_are() {
    let mut plane = application();
    assert_eq!((report(&plane, 0).summary.phase, updated(&plane, 0).len()), (Phase::Complete, 2));
    let mut refused = config_binding();
    refused["status"]["aggregatedStatus"][1] = json!({"clusterName": "b", "appliedMessage": "denied"});
    plane.put(&refused);
    let report = report(&plane, 0);
    assert_eq!((report.summary.phase, report.summary.counts.unwrap().done), (Phase::Stuck, 1));
    assert_eq!(report.summary.reason, "conf-configmap: ConfigMap conf cannot be applied on b: denied");
    let failed = report.target(&"b".into()).unwrap();
    assert_eq!((failed.state, &*failed.detail), (TargetState::Failed, "conf-configmap: apply failed"));
    assert_eq!(updated(&plane, 0), ["a"]);
}

#[test]
fn a_held_edit_counts_only_once_it_is_released_and_applied() {
    let mut plane = held_application();
    assert_eq!(updated(&plane, 5), ["a", "b"], "a hold with no edit leaves them as they were");
    plane.put(&config_map(10));
    assert_eq!(updated(&plane, 10), [""; 0], "the edit has not reached the Works");
    for cluster in CLUSTERS {
        plane.put(&config_work(cluster, 10, true, ("False", 0)));
    }
    assert_eq!(updated(&plane, 15), [""; 0]);

    hold(&mut plane, 20, &["b"]);
    assert_eq!(updated(&plane, 20), [""; 0], "the release has not reached the Work");
    plane.put(&config_work("a", 20, false, ("False", 0)));
    assert_eq!(updated(&plane, 29), [""; 0], "nothing has dispatched the Work");
    plane.put(&config_work("a", 20, false, ("True", 30)));
    assert_eq!(updated(&plane, 30), [""; 0], "the condition turns before the manifest is applied");
    assert_eq!(report(&plane, 30).summary.review_at, Some(at(33)));
    assert_eq!(updated(&plane, 33), ["a"]);
}

#[test]
fn an_edit_that_reaches_a_work_together_with_the_hold_is_held() {
    // The controller was behind, and the agent of b has not answered at all.
    let mut plane = application();
    hold(&mut plane, 0, &CLUSTERS);
    plane.put(&config_map(1));
    plane.put(&config_work("a", 40, true, ("False", 41)));
    plane.put(&config_work("b", 40, true, ("True", -100)));
    assert_eq!(updated(&plane, 60), [""; 0]);

    let mut plane = held_application();
    plane.put(&json!({
        "apiVersion": "policy.karmada.io/v1alpha1", "kind": "OverridePolicy",
        "metadata": {"namespace": "shop", "name": "tuning", "creationTimestamp": at(-1)},
        "spec": {"overrideRules": [{"targetCluster": {"clusterNames": ["b"]}}]},
    }));
    assert_eq!(updated(&plane, 60), ["a"]);
}

#[test]
fn a_held_cluster_is_not_updated_while_a_template_cannot_be_read() {
    let mut plane = held_application();
    plane.state.apply(Kind::ConfigMap, Change::Listed(Vec::new()), now());
    assert_eq!(updated(&plane, 5), [""; 0]);
}

#[test]
fn a_cluster_that_was_down_during_an_edit_does_not_have_it() {
    let mut plane = application();
    plane.put(&json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": "b"},
        "status": {"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": at(-50)}]}}));
    assert_eq!(updated(&plane, 0), ["a", "b"]);
    plane.put(&config_map(-10));
    assert_eq!(updated(&plane, 0), ["a"]);
}

#[test]
fn a_new_job_keeps_every_cluster_from_being_updated_until_it_is_applied_there() {
    let mut plane = held_application();
    plane.patch_policy(&json!({"spec": {"resourceSelectors": [{"apiVersion": "batch/v1", "kind": "Job"}]}}));
    plane.put(&json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"namespace": "shop", "name": "migrate"}}));
    assert_eq!(updated(&plane, 5), [""; 0], "it has no binding");
    let mut job = binding(&[]);
    job["metadata"]["name"] = "migrate-job".into();
    job["spec"]["resource"] = json!({"apiVersion": "batch/v1", "kind": "Job", "namespace": "shop", "name": "migrate"});
    job["status"] = Value::Null;
    plane.put(&job);
    assert_eq!(updated(&plane, 5), [""; 0], "it is not scheduled");
    job["spec"]["clusters"] = json!([{"name": "b", "replicas": 1}]);
    plane.put(&job);
    assert_eq!(updated(&plane, 5), ["a"]);
}

#[test]
fn a_dependency_counts_on_the_policys_own_clusters() {
    let mut plane = application();
    let mut dependency = config_binding();
    dependency["metadata"]["annotations"] = Value::Null;
    dependency["spec"]["clusters"] = Value::Null;
    dependency["spec"]["requiredBy"] = json!([
        {"namespace": "shop", "name": "web-deployment", "clusters": CLUSTERS.map(|name| json!({"name": name}))},
        {"namespace": "shop", "name": "other-deployment", "clusters": [{"name": "elsewhere"}]},
    ]);
    plane.put(&dependency);
    assert_eq!((report(&plane, 0).summary.phase, report(&plane, 0).targets().count()), (Phase::Complete, 2));

    dependency["status"]["aggregatedStatus"][0] = json!({"clusterName": "a", "appliedMessage": "denied"});
    let change = Change::Upserted(Record::decode(Kind::KarmadaBinding, &dependency.to_string(), Detail::Summary));
    let listed = touched_by(&plane.state, &change, now());
    assert_eq!(karmada_policy::touched(&plane.state, &change, &listed), Touched::Rollouts(vec![policy()]));
    plane.put(&dependency);
    assert_eq!((report(&plane, 0).summary.phase, updated(&plane, 0)), (Phase::Stuck, vec!["b".to_owned()]));
}

#[test]
fn a_policy_with_no_binding_is_not_complete() {
    let mut plane = application();
    plane.state.apply(Kind::KarmadaBinding, Change::Listed(Vec::new()), now());
    let summary = report(&plane, 0).summary;
    assert_eq!((summary.phase, summary.causes[0].code), (Phase::Waiting, Code::PolicyUnused));
}

#[test]
fn a_selected_custom_resource_that_has_no_binding_yet_is_waited_for() {
    let mut plane = application();
    let selector =
        json!({"apiVersion": "example.com/v1", "kind": "Database", "labelSelector": {"matchLabels": {"team": "pay"}}});
    plane.patch_policy(
        &json!({"metadata": {"managedFields": [{"time": at(0)}]}, "spec": {"resourceSelectors": [selector]}}),
    );
    let moment = Moment { state: &plane.state, now: now(), stuck_after: 300 };
    let queries = KarmadaPolicy.evidence(moment, &report(&plane, 0).summary, RolloutCount::One);
    let query = queries.into_iter().find(|query| query.kind.name() == "Database").unwrap();
    for (team, phases) in [("other", [Phase::Complete; 2]), ("pay", [Phase::Progressing, Phase::Stuck])] {
        let database = json!({"metadata": {"namespace": "shop", "name": "main", "labels": {"team": team}}});
        let listed = Change::Listed(vec![Record::decode(query.kind, &database.to_string(), Detail::Full)]);
        plane.state.evidence.entry(query.clone()).or_default().apply(listed, now());
        assert_eq!([10, 61].map(|second| report(&plane, second).summary.phase), phases);
    }
}

#[test]
fn a_selector_sees_the_labels_that_a_work_carries() {
    let mut plane = application();
    plane.state.apply(Kind::ConfigMap, Change::Listed(Vec::new()), now());
    let selects = |selector: &str, rollout: &RolloutRef| {
        let selector: LabelSelector = selector.parse().unwrap();
        plane.state.label_sets(rollout).iter().any(|labels| selector.matches(labels))
    };
    let config = rollout(Key::new("shop", "conf-configmap"));
    assert!(selects("team=pay", &config) && selects("team=pay", &policy()));
    assert!(!selects("team=pay", &rollout(key())) && !selects("team!=pay", &config));
}

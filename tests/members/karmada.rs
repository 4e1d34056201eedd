//! Deployment shop/web has one replica on the cluster `a`.

use serde_json::{Value, json};

use super::{at, crashing, kubeconfig, pod};
use crate::{
    karmada::objects::{WEB, binding, policy, work, workload},
    support::{Rollscope, Server, eventually, grant_roles, server_with},
};

const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/shop/deployments/web";
const BINDING: &str = "/apis/work.karmada.io/v1alpha2/namespaces/shop/resourcebindings/web-deployment";

fn marks() -> Value {
    json!({"work.karmada.io/namespace": "karmada-es-a", "work.karmada.io/name": "web-687f7fb96f"})
}

/// A hub that has everything but the Cluster.
fn hub(groups: &[&str], ready: i32) -> Server {
    let hub = server_with(groups);
    let mut work = work("a");
    work["metadata"]["annotations"] =
        json!({"resourcebinding.karmada.io/namespace": "shop", "resourcebinding.karmada.io/name": "web-deployment"});
    work["spec"]["workload"]["manifests"][0]["metadata"]["annotations"] =
        json!({"resourcetemplate.karmada.io/generation": "1"});
    work["status"] = json!({});
    let mut binding = binding("web", "shop", &[("a", 1, ready)]);
    let status = json!({"availableReplicas": ready, "generation": 1, "observedGeneration": 1});
    json_patch::merge(&mut binding["status"]["aggregatedStatus"][0]["status"], &status);
    binding["spec"]["resource"]["uid"] = hub.create(&workload("Deployment", "web", "web:2"))["metadata"]["uid"].take();
    for object in [policy("shop"), binding, work] {
        hub.create(&object);
    }
    grant_roles(&hub, "viewer", &["viewer.yaml", "operator.yaml"]);
    hub
}

fn member(ready: i32) -> (Server, Value) {
    let member = Server::bare();
    member.create(
        &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "annotations": marks()}}),
    );
    let mut deployment = workload("Deployment", "web", "web:2");
    deployment["metadata"]["annotations"] = marks();
    deployment["status"] = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": ready, "availableReplicas": ready});
    let deployment = member.create(&deployment);
    grant_roles(&member, "viewer", &["member-viewer.yaml"]);
    (member, deployment)
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn the_pods_own_reason_is_read_with_no_flag() {
    let hub = hub(&["karmada.io"], 0);
    let (member, deployment) = member(0);
    member.create(&pod(&deployment, "web-1", "web:2", &crashing()));
    let crashes = "is stuck: Deployment web keeps crashing on a: CrashLoopBackOff";
    let why = Rollscope::using(&kubeconfig(&hub, &[("a", at(&member))])).run(&format!("why {WEB}")).ok();
    assert!(why.contains(crashes), "{why}");
    let named = Rollscope::using(&kubeconfig(&hub, &[("prod", at(&member))]));
    assert!(named.run(&format!("why {WEB} --member a=prod")).ok().contains(crashes));
    assert!(!named.run(&format!("why {WEB}")).ok().contains("crashing"));
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_hand_edit_and_a_deletion_on_a_held_member_are_seen() {
    let hub = hub(&["karmada.io"], 1);
    let (member, _) = member(1);
    let rollscope = Rollscope::using(&kubeconfig(&hub, &[("a", at(&member))]));
    rollscope.run(&format!("pause {WEB}")).ok();
    // What Karmada's controllers would then write.
    hub.patch(BINDING, &json!({"spec": {"suspension": {"dispatching": true}}}));
    hub.patch(&format!("{BINDING}/status"), &json!({"status": {"schedulerObservedGeneration": 2}}));
    hub.patch(&hub.path_of(&work("a")), &json!({"spec": {"suspendDispatching": true}}));
    assert_eq!(rollscope.item(&format!("get {WEB}"))["drifted"], 0);

    let containers = json!({"spec": {"template": {"spec": {"containers": [{"name": "web", "image": "web:hotfix"}]}}}});
    member.patch(&format!("{DEPLOYMENT}?fieldManager=kubectl-set"), &containers);
    let item = rollscope.item(&format!("get {WEB}"));
    assert_eq!((&item["drifted"], &item["clusters"][0]["handSetImage"]), (&json!(1), &json!("web:hotfix")), "{item}");
    let drift = rollscope.run("drift").stdout;
    assert!(["web:2", "web:hotfix", "kubectl-set"].iter().all(|word| drift.contains(word)), "{drift}");

    member.expect("DELETE", DEPLOYMENT, None);
    assert_eq!(rollscope.item(&format!("get {WEB}"))["done"], 0);
    assert!(rollscope.run(&format!("why {WEB}")).ok().contains("missing-on-member"));
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_pause_does_not_need_the_aggregated_server() {
    let hub = hub(&["work.karmada.io", "policy.karmada.io"], 1);
    hub.create(&json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1alpha1.cluster.karmada.io"},
        "spec": {"group": "cluster.karmada.io", "version": "v1alpha1", "groupPriorityMinimum": 2000, "versionPriority": 10,
            "insecureSkipTLSVerify": true, "service": {"namespace": "default", "name": "gone"}}}));
    let is_down = || hub.call("GET", "/apis/cluster.karmada.io/v1alpha1/clusters", None).0 == 503;
    eventually("the aggregated API to be unavailable", || is_down().then_some(()));
    let rollscope = Rollscope::using(&kubeconfig(&hub, &[]));
    rollscope.run(&format!("pause {WEB}")).ok();
    assert_eq!(rollscope.item(&format!("get {WEB}"))["phase"], "paused");
    rollscope.in_terminal("", 140, 30).wait_for_line(&["web-deployment", "paused"]).wait_for_line(&["WATCH", "live"]);
}

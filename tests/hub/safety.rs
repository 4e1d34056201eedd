//! Actions beside a GitOps tool, and on a release that is failing.

use serde_json::json;

use crate::support::{Rollscope, grant_roles, server_with};

const WEB: &str = "/apis/placement.kubernetes-fleet.io/v1beta1/clusterresourceplacements/web";

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_pause_warns_of_another_manager_and_a_resume_gives_the_fields_back() {
    let server = server_with(&["kubernetes-fleet.io"]);
    grant_roles(&server, "operator", &["viewer.yaml", "operator.yaml"]);
    let operator = Rollscope::using(&server.kubeconfig_of("operator"));
    let apply = |max_unavailable: u32| {
        let placement = json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ClusterResourcePlacement", "metadata": {"name": "web"},
            "spec": {"resourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": "shop"}],
                "strategy": {"rollingUpdate": {"maxUnavailable": max_unavailable, "maxSurge": 1}}}});
        server.call("APPLY", &format!("{WEB}?fieldManager=flux"), Some(&placement)).0
    };
    assert_eq!(apply(2), 201);
    assert!(operator.run("pause web").ok().contains("flux manages these settings"));
    assert_eq!(apply(3), 409);
    operator.run("resume web").ok();
    assert_eq!(server.get(WEB)["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"], 2);
    assert_eq!(apply(3), 200);
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_script_must_say_force_to_spread_a_failing_revision() {
    let server = server_with(&["karmada.io"]);
    let rollscope = Rollscope::using(&server.kubeconfig());
    let held = json!({"dispatchingOnClusters": {"clusterNames": ["west"]}});
    let resource = json!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "shop", "name": "web"});
    let policy = server.create(&json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy",
        "metadata": {"namespace": "shop", "name": "web"}, "spec": {"resourceSelectors": [resource], "suspension": held}}));
    let gave_up =
        json!({"conditions": [{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]});
    server.create(&json!({"apiVersion": "work.karmada.io/v1alpha2", "kind": "ResourceBinding",
        "metadata": {"namespace": "shop", "name": "web-deployment", "annotations": {"propagationpolicy.karmada.io/name": "web"}},
        "spec": {"resource": resource, "clusters": [{"name": "east"}, {"name": "west"}], "suspension": held},
        "status": {"aggregatedStatus": [{"clusterName": "east", "applied": true, "health": "Unhealthy", "status": gave_up}]}}));
    let suspension = || server.get(&server.path_of(&policy))["spec"]["suspension"].take();
    for action in ["step", "resume"] {
        assert!(rollscope.run(&format!("{action} web-deployment")).refused("fails on east").contains("--force"));
    }
    assert_eq!(suspension(), held);
    rollscope.run("resume web-deployment --force").ok();
    assert!(suspension().is_null());
}

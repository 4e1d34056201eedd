//! What an API server says besides yes and no.

use std::{
    net::TcpListener,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::support::{
    Rollscope, Server, eventually,
    proxy::Proxy,
    sample::{self, CHECKOUT},
};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

fn placement_updates() -> Value {
    json!([{"apiGroups": ["placement.kubernetes-fleet.io"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["clusterresourceplacements"]}])
}

fn until_writes_fail(server: &Server, words: &str) {
    let trial = || server.call("PATCH", &format!("{CHECKOUT}?dryRun=All"), Some(&json!({}))).1.to_string();
    eventually(words, || trial().contains(words).then_some(()));
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn busy_warning_and_refusing_servers_are_understood() {
    let server = sample::hub();
    let proxy = Proxy::before(&server);
    let throttled = Rollscope::using(&proxy.kubeconfig(&json!({"token": "any"})));
    for (method, command) in [("GET", "get"), ("PATCH", "pause crp/checkout")] {
        proxy.conduct.lock().unwrap().throttles_once = Some(method);
        let began = Instant::now();
        throttled.run(command).ok();
        assert!(began.elapsed() >= Duration::from_secs(2), "{command} did not wait for Retry-After");
    }
    assert!(server.get(CHECKOUT)["metadata"]["annotations"]["rollscope/pause"].is_string());

    let admin = Rollscope::using(&server.kubeconfig());
    server.create(
        &json!({"apiVersion": ADMISSION, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": "freeze"},
        "spec": {"matchConstraints": {"resourceRules": placement_updates()},
            "validations": [{"expression": "false", "message": "there is a change freeze", "reason": "Forbidden"}]}}),
    );
    let binding = json!({"apiVersion": ADMISSION, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": "freeze"},
        "spec": {"policyName": "freeze", "validationActions": ["Deny"]}});
    server.create(&binding);
    until_writes_fail(&server, "change freeze");
    let refusal = admin.run("resume crp/checkout --force").refused("there is a change freeze");
    assert!(refusal.contains("admission control") && !refusal.contains("can-i"), "{refusal}");

    server.patch(&server.path_of(&binding), &json!({"spec": {"validationActions": ["Warn"]}}));
    let resumed = eventually("the policy to only warn", || {
        Some(admin.run("resume crp/checkout --force")).filter(|outcome| outcome.code == 0)
    });
    assert_eq!(resumed.stderr.matches("there is a change freeze").count(), 1, "{resumed:#?}");

    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    server.create(&json!({"apiVersion": ADMISSION, "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "fleet-validating-webhook-configuration"},
        "webhooks": [{"name": "fleet.clusterresourceplacementv1beta1.validating", "clientConfig": {"url": format!("https://{closed}")},
            "rules": placement_updates(), "sideEffects": "None", "admissionReviewVersions": ["v1"], "failurePolicy": "Fail"}]}));
    until_writes_fail(&server, "failed calling webhook");
    admin
        .run("control --reconcile kubefleet --headless --listen 127.0.0.1:0")
        .refused("kubectl delete validatingwebhookconfiguration fleet-validating-webhook-configuration");
}

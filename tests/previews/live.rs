//! Previews on a real API server, with only the published roles.

use serde_json::{Value, json};

use super::{changed_lines, effects, risks};
use crate::support::{Rollscope, Server, grant_roles, sample};

const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/checkout/deployments/checkout";

/// The sample hub, with the objects of its latest snapshot.
fn hub() -> (Server, Value) {
    let server = sample::hub();
    let snapshot = server.get(&format!("{}/clusterresourcesnapshots/checkout-1-snapshot", sample::API));
    let mut manifests = snapshot["spec"]["selectedResources"].as_array().unwrap().clone();
    let deployment = manifests.iter_mut().find(|manifest| manifest["kind"] == "Deployment").unwrap();
    let labels = json!({"app": "checkout"});
    json_patch::merge(
        deployment,
        &json!({"spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}}),
    );
    server.create(deployment);
    (server, deployment.clone())
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn the_server_supplies_defaults_and_refusals_and_stores_nothing() {
    let (server, mut deployment) = hub();
    let admin = Rollscope::using(&server.kubeconfig());
    let plan = |rollscope: &Rollscope, object: &Value| {
        rollscope.feed("plan -f - -o json", object.to_string().as_bytes()).json()
    };
    let stored = server.get(DEPLOYMENT);
    deployment["spec"]["template"]["spec"]["containers"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "proxy", "image": "proxy:1"}));
    let has_default = |document: &Value| {
        let lines = changed_lines(&document["items"][0], "us-east-1");
        lines.iter().filter(|line| line.contains("terminationMessagePolicy")).count()
    };
    let tried = plan(&admin, &deployment);
    assert_eq!((tried["items"][0]["ref"].as_str(), &tried["notes"]), (Some("crp/checkout"), &json!([])));

    grant_roles(&server, "viewer", &["viewer.yaml"]);
    let untried = plan(&Rollscope::using(&server.kubeconfig_of("viewer")), &deployment);
    assert!(
        untried["notes"][0].as_str().unwrap().contains("The server has not tried Deployment checkout"),
        "{untried:#}"
    );
    assert_eq!(has_default(&tried), has_default(&untried) + 1);
    assert_eq!(effects(&untried["items"][0]), effects(&tried["items"][0]));

    for (patch, words) in
        [(json!({"replicaz": 2}), "unknown field"), (json!({"replicas": -1}), "must be greater than or equal to 0")]
    {
        let mut wrong = deployment.clone();
        json_patch::merge(&mut wrong["spec"], &patch);
        let item = plan(&admin, &wrong)["items"][0].take();
        assert_eq!(
            (item["ref"].as_str(), risks(&item), effects(&item).len()),
            (Some("crp/checkout"), vec!["invalid".to_owned()], 0)
        );
        assert!(item["risks"][0]["message"].as_str().unwrap().contains(words), "{item:#}");
    }
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls", "namespace": "checkout"}, "type": "kubernetes.io/dockerconfigjson",
        "stringData": {".dockerconfigjson": "hunter2"}});
    let refused = plan(&admin, &secret);
    assert!(risks(&refused["items"][0]) == ["invalid"] && !refused.to_string().contains("hunter2"), "{refused:#}");
    admin
        .feed("plan -f -", b"apiVersion: example.com/v1\nkind: Gadget\nmetadata: {name: a}\n")
        .refused("line 1: the hub serves no Gadget");
    assert_eq!(server.get(DEPLOYMENT), stored);
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_drain_cordons_evicts_and_tells_what_the_hub_has_refused() {
    let server = sample::hub();
    grant_roles(&server, "viewer", &["viewer.yaml", "maintainer.yaml"]);
    let rollscope = Rollscope::using(&server.kubeconfig_of("viewer"));
    let member = "/apis/cluster.kubernetes-fleet.io/v1beta1/memberclusters/us-east-2";
    let own = json!({"key": "team", "value": "pay", "effect": "NoSchedule"});
    server.patch(member, &json!({"spec": {"taints": [own]}}));
    rollscope.run("drain us-east-2 --dry-run=server").ok();
    assert_eq!(server.get(member)["spec"]["taints"], json!([own]));

    let evictions = format!("{}/clusterresourceplacementevictions", sample::API);
    let next_eviction = |known: usize| {
        crate::support::eventually("an eviction", || {
            let all = server.get(&evictions)["items"].as_array()?.clone();
            all.iter().find(|one| one["status"].is_null()).filter(|_| all.len() > known).cloned()
        })
    };
    let mut drain = rollscope.spawn("drain us-east-2");
    let eviction = next_eviction(0);
    assert_eq!(eviction["spec"], json!({"placementName": "checkout", "clusterName": "us-east-2"}));
    assert_eq!(
        server.get(member)["spec"]["taints"],
        json!([own, {"key": "cordon-key", "value": "cordon-value", "effect": "NoSchedule"}])
    );
    let refusal = json!({"type": "Executed", "status": "False", "reason": "NotExecuted", "message": "Eviction is blocked by a budget", "lastTransitionTime": sample::stamp(chrono::Utc::now())});
    server.patch(&format!("{}/status", server.path_of(&eviction)), &json!({"status": {"conditions": [refusal]}}));
    assert!(
        drain.exit_code() == 3
            && drain.log().contains("crp/checkout: The hub refused the eviction: Eviction is blocked by a budget")
    );
    rollscope.in_terminal("", 220, 40).wait_for("crp/checkout").press("2").wait_for_line(&[
        "us-east-2",
        "1 eviction refused",
        "cordoned",
        "team=pay:NoSchedule",
    ]);

    // One that is cut off leaves an eviction that nobody has answered.
    let cut_off = rollscope.spawn("drain us-east-2");
    next_eviction(1);
    drop(cut_off);
    rollscope.run("uncordon us-east-2").ok();
    assert_eq!(
        (server.get(member)["spec"]["taints"].take(), server.get(&evictions)["items"].as_array().unwrap().len()),
        (json!([own]), 1)
    );
}

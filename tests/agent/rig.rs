//! A hub and a member, each a real server. On the hub's side the agent has only the rights that a hub grants.

use serde_json::{Value, json};

use crate::support::{Background, Rollscope, Server, eventually, signal};

pub const FLEET: &str = "placement.kubernetes-fleet.io/v1beta1";
pub const GROUPS: &[&str] = &["kubernetes-fleet.io"];
pub const MEMBERSHIP: &str =
    "/apis/cluster.kubernetes-fleet.io/v1beta1/namespaces/fleet-member-east/internalmemberclusters/east";
pub const WEB: &str = "/apis/apps/v1/namespaces/shop/deployments/web";
pub const SETTINGS: &str = "/api/v1/namespaces/shop/configmaps/settings";

pub fn work_path(name: &str) -> String {
    format!("/apis/{FLEET}/namespaces/fleet-member-east/works/{name}")
}

pub fn in_shop(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    json_patch::merge(
        &mut fields,
        &json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "shop"}}),
    );
    fields
}

pub fn shop() -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
}

pub fn settings(data: Value) -> Value {
    in_shop("v1", "ConfigMap", "settings", json!({"data": data}))
}

pub fn web(variables: &[&str]) -> Value {
    let env: Vec<_> = variables.iter().map(|name| json!({"name": name, "value": "1"})).collect();
    let labels = json!({"app": "web"});
    in_shop(
        "apps/v1",
        "Deployment",
        "web",
        json!({"spec": {"replicas": 2, "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web:1", "env": env}]}}}}),
    )
}

pub fn invite(server: &Server) {
    let rbac = "rbac.authorization.k8s.io";
    let metadata = json!({"name": "east", "namespace": "fleet-member-east"});
    server.create(&json!({"apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": metadata,
        "rules": [{"apiGroups": ["cluster.kubernetes-fleet.io", "placement.kubernetes-fleet.io"], "resources": ["*"], "verbs": ["*"]}]}));
    server.create(&json!({"apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": metadata,
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "east"}, "subjects": [{"kind": "User", "name": "agent"}]}));
    server.create(&json!({"apiVersion": "cluster.kubernetes-fleet.io/v1beta1", "kind": "InternalMemberCluster", "metadata": metadata,
        "spec": {"state": "Join", "heartbeatPeriodSeconds": 600}}));
}

pub fn start(hub: &Server, member: &Server) -> Background {
    Rollscope::using(&hub.kubeconfig_of("agent"))
        .spawn(&format!("agent east --member-kubeconfig {}", member.kubeconfig().display()))
}

/// Creates or changes a Work. Settings left out of `strategy` go back to their defaults.
pub fn place(server: &Server, name: &str, mut strategy: Value, manifests: &[Value]) {
    if server.call("GET", &work_path(name), None).0 == 404 {
        server.create(
            &json!({"apiVersion": FLEET, "kind": "Work", "metadata": {"name": name, "namespace": "fleet-member-east"},
            "spec": {"applyStrategy": strategy, "workload": {"manifests": manifests}}}),
        );
        return;
    }
    for setting in ["type", "whenToApply", "whenToTakeOver", "comparisonOption", "serverSideApplyConfig"] {
        strategy[setting] = strategy[setting].take();
    }
    server.patch(&work_path(name), &json!({"spec": {"applyStrategy": strategy, "workload": {"manifests": manifests}}}));
}

/// Waits until the status is of the present spec and each manifest's last condition has its reason.
#[track_caller]
pub fn reported(server: &Server, name: &str, reasons: &[&str]) -> Vec<Value> {
    let mut shown = Value::Null;
    eventually(&format!("Work {name} to report {reasons:?}"), || {
        let work = server.get(&work_path(name));
        let entries = work["status"]["manifestConditions"].as_array()?.clone();
        if shown != work["status"] {
            shown = work["status"].clone();
            eprintln!("{name}: {shown}");
        }
        let found: Vec<_> =
            entries.iter().filter_map(|entry| entry["conditions"].as_array()?.last()?["reason"].as_str()).collect();
        (found == reasons && work["status"]["conditions"][0]["observedGeneration"] == work["metadata"]["generation"])
            .then_some(entries)
    })
}

#[track_caller]
pub fn wait_until_gone(server: &Server, path: &str) {
    eventually(&format!("{path} to go"), || (server.call("GET", path, None).0 == 404).then_some(()));
}

pub fn stop(mut agent: Background) {
    signal(agent.child.id(), "TERM");
    assert_eq!(agent.exit_code(), 0);
}

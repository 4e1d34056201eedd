//! Members as a source of evidence. One real API server is the hub, and another the member.

mod karmada;
mod kubefleet;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::Server;

/// The way to a real server, as the user `viewer`.
fn at(server: &Server) -> Value {
    let address = format!("https://127.0.0.1:{}", server.port());
    json!({"server": address, "certificate-authority": server.dir().join("certs/apiserver.crt")})
}

/// The current context is the hub's. Each member has a context of its name.
fn kubeconfig(hub: &Server, members: &[(&str, Value)]) -> PathBuf {
    let all: Vec<_> = [("hub", at(hub))].into_iter().chain(members.iter().cloned()).collect();
    let clusters: Vec<_> = all.iter().map(|(name, way)| json!({"name": name, "cluster": way})).collect();
    let context = |(name, _): &(&str, Value)| json!({"name": name, "context": {"cluster": name, "user": "viewer"}});
    let config = json!({"apiVersion": "v1", "kind": "Config", "current-context": "hub", "clusters": clusters,
        "contexts": all.iter().map(context).collect::<Vec<_>>(), "users": [{"name": "viewer", "user": {"token": "viewer"}}]});
    let path = hub.dir().join(format!("kubeconfig-{}", fastrand::u32(..)));
    std::fs::write(&path, config.to_string()).unwrap();
    path
}

/// A pod of the workload, in this state of its only container.
fn pod(workload: &Value, name: &str, image: &str, state: &Value) -> Value {
    let is_ready = state["running"].is_object();
    let metadata = json!({"name": name, "namespace": workload["metadata"]["namespace"], "labels": workload["spec"]["selector"]["matchLabels"]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "web", "image": image}]},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }}],
            "containerStatuses": [{"name": "web", "ready": is_ready, "state": state}]}})
}

fn crashing() -> Value {
    json!({"waiting": {"reason": "CrashLoopBackOff", "message": "cannot reach postgres://shop:hunter2@db/orders"}})
}

//! How long the CloneSet controller takes to plan a large set again after one pod changes.
//!
//! `cargo bench --bench cloneset -- [PODS]`
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and fails by panicking")]

#[path = "../tests/support/mod.rs"]
mod support;

use std::{net::TcpListener, thread};

use serde_json::{Value, json};
use support::{Rollscope, Server, eventually, server_with};

const PODS: &str = "/api/v1/namespaces/shop/pods";
const SET: &str = "/apis/apps.kruise.io/v1beta1/namespaces/shop/clonesets/web";
const CHANGES: usize = 40;
const LOADERS: usize = 4;

fn template(image: &str) -> Value {
    let env: Vec<_> =
        (0..20).map(|n| json!({"name": format!("SETTING_{n}"), "value": "a value of ordinary length"})).collect();
    let main = json!({"name": "main", "image": image, "env": env, "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}}});
    json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [main, {"name": "proxy", "image": "proxy:1"}]}})
}

/// Every pod is old and ready, so each plan has the whole set to put in order.
fn load(server: &Server, pods: usize) {
    let strategy = json!({"rollingUpdate": {"podUpdatePolicy": "InPlaceIfPossible", "maxUnavailable": 1}});
    let set = server.create(&json!({"apiVersion": "apps.kruise.io/v1beta1", "kind": "CloneSet", "metadata": {"name": "web", "namespace": "shop"},
        "spec": {"replicas": pods, "selector": {"matchLabels": {"app": "web"}}, "template": template("web:2"), "updateStrategy": strategy}}));
    let owners = json!([{"apiVersion": set["apiVersion"], "kind": "CloneSet", "name": "web", "uid": set["metadata"]["uid"], "controller": true}]);
    server.create(&json!({"apiVersion": "apps/v1", "kind": "ControllerRevision", "revision": 1, "data": {"spec": {"template": template("web:1")}},
        "metadata": {"name": "web-old", "namespace": "shop", "ownerReferences": owners}}));
    thread::scope(|scope| {
        for first in 0..LOADERS {
            let owners = &owners;
            scope.spawn(move || (first..pods).step_by(LOADERS).for_each(|index| load_pod(server, index, owners)));
        }
    });
}

fn load_pod(server: &Server, index: usize, owners: &Value) {
    let id = format!("{index:05}");
    let mut pod = template("web:1");
    let labels = json!({"apps.kruise.io/cloneset-instance-id": id, "controller-revision-hash": "web-old", "lifecycle.apps.kruise.io/state": "Normal"});
    let spec = json!({"nodeName": format!("node-{}", index % 200), "readinessGates": [{"conditionType": "InPlaceUpdateReady"}]});
    json_patch::merge(
        &mut pod,
        &json!({"metadata": {"name": format!("web-{id}"), "labels": labels, "ownerReferences": owners}, "spec": spec}),
    );
    server.expect("POST", PODS, Some(&pod));
    // Scrambled, so that name order is no help to the sort.
    let since = chrono::Utc::now() - chrono::TimeDelta::seconds(3600 + (index * 7919 % 86_400) as i64);
    let conditions = ["InPlaceUpdateReady", "ContainersReady", "Ready"]
        .map(|name| json!({"type": name, "status": "True", "lastTransitionTime": since}));
    let containers = [("main", "web:1"), ("proxy", "proxy:1")]
        .map(|(name, image)| json!({"name": name, "image": image, "imageID": image, "ready": true, "restartCount": 0}));
    server.patch(
        &format!("{PODS}/web-{id}/status"),
        &json!({"status": {"phase": "Running", "conditions": conditions, "containerStatuses": containers}}),
    );
}

/// How many plans there have been, and their seconds in all.
fn plans(address: &str) -> Option<(f64, f64)> {
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let metrics = agent.get(format!("http://{address}/metrics")).call().ok()?.body_mut().read_to_string().ok()?;
    let read = |part: &str| {
        let prefix = format!("rollscope_plan_duration_seconds_{part}{{loop=\"cloneset\"}} ");
        metrics.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok())
    };
    read("count").zip(read("sum"))
}

fn main() {
    let size = std::env::args().skip(1).find(|argument| !argument.starts_with("--"));
    let pods: usize =
        size.map_or(5000, |size| size.parse().ok().filter(|size| *size > 0).expect("PODS must be a number above 0"));
    let server = server_with(&["kruise.io"]);
    load(&server, pods);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let _controller = Rollscope::using(&server.kubeconfig())
        .spawn(&format!("control --reconcile cloneset --headless --listen {address}"));
    // With no kubelet the first pod never finishes, so the controller then has nothing more to write.
    eventually("the update to begin", || (server.get(SET)["status"]["updatedReplicas"] == 1).then_some(()));
    let mut millis: Vec<f64> = (0..CHANGES)
        .map(|change| {
            let before = eventually("the metrics", || plans(&address));
            server.patch(
                &format!("{PODS}/web-{:05}", change * 131 % pods),
                &json!({"metadata": {"labels": {"change": change.to_string()}}}),
            );
            let after = eventually("another plan", || plans(&address).filter(|after| after.0 > before.0));
            1000.0 * (after.1 - before.1) / (after.0 - before.0)
        })
        .collect();
    millis.sort_by(f64::total_cmp);
    println!("CloneSet of {pods} pods, planned again after each of {CHANGES} changes to one pod");
    println!("median {:.2} ms, slowest {:.2} ms", millis[CHANGES / 2], millis[CHANGES - 1]);
}

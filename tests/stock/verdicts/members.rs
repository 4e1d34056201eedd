//! A stand-in scheduler, kubelet and database operator for every namespace, and what really runs on a member.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::trial::Workload;
use crate::{
    kruise::kubelet::{self, holds, image},
    support::Server,
};

/// How long a pod takes to start if its image has `slow` in it.
pub const SLOW_START: Duration = Duration::from_secs(10);

fn pods(server: &Server, path: &str) -> Vec<Value> {
    server.get(path)["items"].as_array().unwrap().clone()
}

fn tend_databases(server: &Server) {
    let (_, list) = server.call("GET", "/apis/example.com/v1/databases", None);
    for database in list["items"].as_array().into_iter().flatten() {
        let generation = &database["metadata"]["generation"];
        if database["status"]["observedGeneration"] != *generation {
            let status = json!({"observedGeneration": generation, "conditions": [{"type": "Ready", "status": "True"}]});
            server.call("PATCH", &format!("{}/status", server.path_of(database)), Some(&json!({"status": status})));
        }
    }
}

pub fn run_pods(server: &Server, is_over: &AtomicBool) {
    let mut first_seen = BTreeMap::new();
    while !is_over.load(Ordering::Relaxed) {
        tend_databases(server);
        for pod in pods(server, "/api/v1/pods") {
            let seen = *first_seen
                .entry((pod["metadata"]["uid"].to_string(), image(&pod).to_owned()))
                .or_insert_with(Instant::now);
            let is_running = pod["spec"]["nodeName"].is_string() && pod["metadata"]["deletionTimestamp"].is_null();
            if is_running && image(&pod).contains("slow") && seen.elapsed() < SLOW_START {
                continue;
            }
            if !is_running || pod["spec"]["restartPolicy"] != "Never" {
                kubelet::tend(server, &pod);
            } else if pod["status"]["phase"] == "Pending" {
                let phase = if image(&pod).contains("bad") { "Failed" } else { "Succeeded" };
                server.call(
                    "PATCH",
                    &format!("{}/status", kubelet::path(&pod)),
                    Some(&json!({"status": {"phase": phase}})),
                );
            }
        }
        thread::sleep(Duration::from_millis(500));
    }
}

/// Read from the pods themselves, and from no controller's status.
pub fn runs(member: &Server, namespace: &str, workload: Workload, replicas: usize, version: &str) -> bool {
    let root = format!("/api/v1/namespaces/{namespace}");
    let mut pods = pods(member, &format!("{root}/pods"));
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    match workload {
        Workload::ConfigMap => {
            member.call("GET", &format!("{root}/configmaps/web"), None).1["data"]["version"] == version
        }
        Workload::Job => pods.iter().any(|pod| image(pod) == version && pod["status"]["phase"] == "Succeeded"),
        _ => {
            let is_up = |pod: &Value| pod["status"]["containerStatuses"][0]["image"] == version && holds(pod, "Ready");
            pods.len() == replicas && pods.iter().all(is_up)
        }
    }
}

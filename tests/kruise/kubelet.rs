//! The least that a scheduler and a kubelet do to a pod, done at once.

use serde_json::{Value, json};

use crate::support::server::Server;

pub const PODS: &str = "/api/v1/namespaces/shop/pods";

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub fn path(pod: &Value) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", pod["metadata"]["namespace"].as_str().unwrap(), name(pod))
}

pub fn image(pod: &Value) -> &str {
    pod["spec"]["containers"][0]["image"].as_str().unwrap()
}

pub fn condition<'a>(pod: &'a Value, name: &str) -> Option<&'a Value> {
    pod["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == name)
}

pub fn holds(pod: &Value, name: &str) -> bool {
    condition(pod, name).is_some_and(|condition| condition["status"] == "True")
}

/// An image with `bad` in it never becomes ready, and one with `crash` in it is in CrashLoopBackOff.
///
/// Its writes are guarded and may lose to the controller's. The next call makes up for that.
pub fn tend(server: &Server, pod: &Value) {
    let path = path(pod);
    if !pod["metadata"]["deletionTimestamp"].is_null() {
        server.call("DELETE", &format!("{path}?gracePeriodSeconds=0"), None);
    } else if pod["spec"]["nodeName"].is_null() {
        let node = format!("node-{}", name(pod).bytes().map(u32::from).sum::<u32>() % 3);
        server.call(
            "POST",
            &format!("{path}/binding"),
            Some(&json!({"metadata": {"name": name(pod)}, "target": {"name": node}})),
        );
    } else {
        let mut gates = pod["spec"]["readinessGates"].as_array().into_iter().flatten();
        let crashes = image(pod).contains("crash");
        let up = !crashes && !image(pod).contains("bad");
        let ready = up && gates.all(|gate| holds(pod, gate["conditionType"].as_str().unwrap()));
        if pod["status"]["containerStatuses"][0]["image"] == image(pod) && holds(pod, "Ready") == ready {
            return;
        }
        let mut conditions = pod["status"]["conditions"].as_array().cloned().unwrap_or_default();
        conditions.retain(|condition| condition["type"] != "Ready" && condition["type"] != "ContainersReady");
        for (name, holds) in [("ContainersReady", up), ("Ready", ready)] {
            let status = if holds { "True" } else { "False" };
            conditions.push(json!({"type": name, "status": status, "lastTransitionTime": chrono::Utc::now()}));
        }
        let state = if crashes { json!({"waiting": {"reason": "CrashLoopBackOff"}}) } else { json!({"running": {}}) };
        let container = json!({"name": pod["spec"]["containers"][0]["name"], "image": image(pod), "imageID": format!("id-{}", image(pod)),
            "ready": up, "restartCount": if crashes { 3 } else { 0 }, "state": state});
        let status = json!({"phase": "Running", "conditions": conditions, "containerStatuses": [container]});
        let patch = json!({"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": status});
        server.call("PATCH", &format!("{path}/status"), Some(&patch));
    }
}

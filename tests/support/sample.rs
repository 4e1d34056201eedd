//! The sample hub, on a real server and moved to the present.

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};

use super::{Server, asset, server::documents, server_with};

pub const API: &str = "/apis/placement.kubernetes-fleet.io/v1beta1";
pub const CHECKOUT: &str = "/apis/placement.kubernetes-fleet.io/v1beta1/clusterresourceplacements/checkout";

pub fn stamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

fn shift(value: &mut Value, by: chrono::TimeDelta) {
    match value {
        Value::String(text) => {
            if let Ok(time) = text.parse::<DateTime<Utc>>() {
                *text = stamp(time + by)
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| shift(item, by)),
        Value::Object(fields) => fields.values_mut().for_each(|field| shift(field, by)),
        _ => {}
    }
}

pub fn objects() -> Vec<Value> {
    let mut objects = documents(&std::fs::read_to_string(asset("sample-hub.yaml")).unwrap());
    let by = Utc::now() - "2026-03-02T10:00:00Z".parse::<DateTime<Utc>>().unwrap();
    objects.iter_mut().for_each(|object| shift(object, by));
    objects
}

/// No timer is left running: eu-west-1 is still applying, and eu-central-1 has failed for good.
pub fn hub() -> Server {
    let server = server_with(&["kubernetes-fleet.io"]);
    objects().iter().for_each(|object| drop(server.create(object)));
    report(&server, "eu-west-1", "Applied", "False", "ApplyInProgress");
    report(&server, "eu-central-1", "Overridden", "False", "OverriddenFailed");
    server
}

pub fn bindings(server: &Server) -> Vec<Value> {
    let list =
        server.get(&format!("{API}/clusterresourcebindings?labelSelector=kubernetes-fleet.io/parent-CRP=checkout"));
    list["items"].as_array().unwrap().clone()
}

pub fn binding(server: &Server, cluster: &str) -> Value {
    bindings(server).into_iter().find(|binding| binding["spec"]["targetCluster"] == cluster).unwrap()
}

/// The clusters whose binding is on the latest snapshot.
pub fn updated(server: &Server) -> Vec<String> {
    let latest =
        bindings(server).into_iter().filter(|binding| binding["spec"]["resourceSnapshotName"] == "checkout-1-snapshot");
    latest.map(|binding| binding["spec"]["targetCluster"].as_str().unwrap().to_owned()).collect()
}

/// Makes this the binding's only condition, as its controller would.
pub fn report(server: &Server, cluster: &str, name: &str, status: &str, reason: &str) {
    let binding = binding(server, cluster);
    let condition = json!({"type": name, "status": status, "reason": reason, "message": "", "observedGeneration": binding["metadata"]["generation"], "lastTransitionTime": stamp(Utc::now())});
    server.patch(
        &format!("{}/status", server.path_of(&binding)),
        &json!({"status": {"conditions": [condition], "failedPlacements": null}}),
    );
}

pub fn heal(server: &Server, cluster: &str) {
    report(server, cluster, "Available", "True", "AllWorkAreAvailable");
}

pub fn beat(server: &Server, cluster: &str) {
    let path = format!("/apis/cluster.kubernetes-fleet.io/v1beta1/memberclusters/{cluster}/status");
    let mut agents = server.get(&path)["status"]["agentStatus"].take();
    agents[0]["lastReceivedHeartbeat"] = stamp(Utc::now()).into();
    server.patch(&path, &json!({"status": {"agentStatus": agents}}));
}

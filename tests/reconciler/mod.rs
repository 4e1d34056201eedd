//! `rollscope control --reconcile` against a real API server.

mod attended;
mod failover;
mod headless;

use chrono::{SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};

use crate::support::{Rollscope, Server, eventually};

const PLACEMENTS: &str = "/apis/placement.kubernetes-fleet.io/v1beta1";
const OWN_LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/rollscope-kubefleet";

#[test]
fn flags_that_do_not_fit_together_are_refused() {
    let rollscope = Rollscope::offline();
    for misuse in [
        "--headless",
        "--take-over",
        "--reconcile argo",
        "--reconcile kubefleet --listen 127.0.0.1:0",
        "--reconcile kubefleet --headless --listen nowhere",
        "web --reconcile kubefleet --headless",
    ] {
        assert_eq!(rollscope.run(&format!("control {misuse}")).code, 2, "{misuse}");
    }
    rollscope.run("control --reconcile cloneset --headless -n shop").refused("every namespace");
    rollscope.run("control --reconcile cloneset --headless --from dump.yaml").refused("needs a cluster");
    rollscope.run("plan --reconcile kubefleet --from dump.yaml").refused("a dump does not have them");
}

/// Writes the hub agent's Lease as if it had been renewed this long ago. It lasts an hour, so that a
/// slow machine cannot make it lapse.
fn renew_stock_lease(server: &Server, hours_ago: i64) {
    let renewed = (Utc::now() - TimeDelta::hours(hours_ago)).to_rfc3339_opts(SecondsFormat::Micros, true);
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
        "metadata": {"namespace": "fleet-system", "name": "136224848560.hub.fleet.azure.com"},
        "spec": {"holderIdentity": "hub-agent-0", "leaseDurationSeconds": 3600, "renewTime": renewed}});
    if server.call("PATCH", &server.path_of(&lease), Some(&lease)).0 == 404 {
        server.create(&lease);
    }
}

fn holder(server: &Server) -> String {
    server.call("GET", OWN_LEASE, None).1["spec"]["holderIdentity"].as_str().unwrap_or_default().to_owned()
}

fn add_cluster(server: &Server, name: &str, taints: &Value) {
    server.create(&json!({"apiVersion": "cluster.kubernetes-fleet.io/v1beta1", "kind": "MemberCluster", "metadata": {"name": name},
        "spec": {"identity": {"kind": "User", "name": "agent", "apiGroup": "rbac.authorization.k8s.io"}, "taints": taints}}));
}

fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true)
}

fn all_true(names: [&str; 2], generation: &Value) -> [Value; 2] {
    names.map(|name| json!({"type": name, "status": "True", "reason": name, "message": "", "observedGeneration": generation, "lastTransitionTime": now()}))
}

/// Sends an agent's first heartbeat, once the hub has made a place for it.
fn join(server: &Server, cluster: &str) {
    let path = format!(
        "/apis/cluster.kubernetes-fleet.io/v1beta1/namespaces/fleet-member-{cluster}/internalmemberclusters/{cluster}/status"
    );
    let agent = json!({"type": "MemberAgent", "lastReceivedHeartbeat": now(), "conditions": all_true(["Joined", "Healthy"], &json!(1))});
    let joined = json!({"status": {"agentStatus": [agent]}});
    eventually("the cluster's place on the hub", || {
        (server.call("PATCH", &path, Some(&joined)).0 == 200).then_some(())
    });
}

fn report_available(server: &Server, work: &Value) {
    let conditions = all_true(["Applied", "Available"], &work["metadata"]["generation"]);
    server.patch(&format!("{}/status", server.path_of(work)), &json!({"status": {"conditions": conditions}}));
}

/// Whether a condition is true of the object's present spec.
fn holds(object: &Value, name: &str) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|one| {
        one["type"] == name && one["status"] == "True" && one["observedGeneration"] == object["metadata"]["generation"]
    })
}

fn await_rest(rollscope: &Rollscope) {
    eventually("nothing left to write", || {
        rollscope.run("plan --reconcile kubefleet").ok().contains("nothing to write").then_some(())
    });
}

/// Places a namespace that holds one Secret on every cluster.
fn place(server: &Server, name: &str) {
    server.create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": name, "name": "login"}, "stringData": {"password": "hunter2"}}));
    server.create(&json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ClusterResourcePlacement", "metadata": {"name": name},
        "spec": {"resourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": name}]}}));
}

fn parts_of(server: &Server, placement: &str, plural: &str) -> Vec<Value> {
    let list = server.get(&format!("{PLACEMENTS}/{plural}?labelSelector=kubernetes-fleet.io/parent-CRP%3D{placement}"));
    list["items"].as_array().unwrap().clone()
}

fn has_snapshot(server: &Server, placement: &str) -> bool {
    !parts_of(server, placement, "clusterresourcesnapshots").is_empty()
}

fn await_snapshot(server: &Server, placement: &str) {
    eventually(&format!("a snapshot of {placement}"), || has_snapshot(server, placement).then_some(()));
}

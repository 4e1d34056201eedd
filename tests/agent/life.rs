//! From joining to leaving.

use serde_json::{Value, json};

use super::rig::*;
use crate::support::{Rollscope, Server, eventually, server_with};

const WAITING: &str = "ManifestNotAvailableYet";

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn an_agent_serves_a_cluster_from_joining_to_leaving() {
    let hub = server_with(GROUPS);
    let mut member = Server::bare();
    let mut too_early = start(&hub, &member);
    too_early.wait_for("the member cluster has no AppliedWork CRD");
    assert_eq!(too_early.exit_code(), 1);
    member.install_crds(GROUPS, &Rollscope::offline().run("crds").ok());
    member.start_garbage_collector();

    let agent = start(&hub, &member);
    agent.wait_for("waiting for access to fleet-member-east");
    invite(&hub);
    agent.wait_for("joined the fleet as east");
    let status = hub.get(MEMBERSHIP)["status"].take();
    assert_eq!(status["agentStatus"][0]["conditions"][1]["reason"], "InternalMemberClusterHealthy");
    assert_eq!(status["properties"]["kubernetes-fleet.io/node-count"]["value"], "0");

    applies_and_reports_drift(&hub, &member);
    applies_a_job_again(&hub, &member);
    keeps_secrets_and_reports_refusals(&hub, &member);
    hub.expect("DELETE", &work_path("shop"), None);
    wait_until_gone(&hub, &work_path("shop"));
    wait_until_gone(&member, "/api/v1/namespaces/shop");
    assert!(!agent.log().contains("hunter2"));

    place(&hub, "kept", json!({}), &[shop()]);
    reported(&hub, "kept", &["Available"]);
    hub.patch(MEMBERSHIP, &json!({"spec": {"state": "Leave"}}));
    agent.wait_for("left the fleet");
    assert_eq!(hub.get(MEMBERSHIP)["status"]["agentStatus"][0]["conditions"][0]["reason"], "InternalMemberClusterLeft");
    assert_eq!(hub.get(&work_path("kept"))["metadata"]["finalizers"], Value::Null);
    assert_eq!(member.get("/api/v1/namespaces/shop")["status"]["phase"], "Active");
}

/// A snapshot leaves a Job's generated selector empty, which the server refuses as a change.
fn applies_a_job_again(hub: &Server, member: &Server) {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "migrate", "image": "migrate:1"}]});
    for deadline in [600, 900] {
        let spec =
            json!({"selector": {"matchLabels": {}}, "activeDeadlineSeconds": deadline, "template": {"spec": pod}});
        place(hub, "job", json!({}), &[in_shop("batch/v1", "Job", "migrate", json!({"spec": spec}))]);
        reported(hub, "job", &["NotTrackable"]);
    }
    assert_eq!(member.get("/apis/batch/v1/namespaces/shop/jobs/migrate")["spec"]["activeDeadlineSeconds"], 900);
}

fn applies_and_reports_drift(hub: &Server, member: &Server) {
    let service = in_shop("v1", "Service", "web", json!({"spec": {"ports": [{"port": 80}]}}));
    let manifests = [web(&["A"]), settings(json!({"a": "1"})), service, shop()];
    place(hub, "shop", json!({"whenToApply": "IfNotDrifted"}), &manifests);
    reported(hub, "shop", &[WAITING, "Available", "Available", "Available"]);
    let generation = &member.get(WEB)["metadata"]["generation"];
    let ready = json!({"observedGeneration": generation, "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2});
    member.patch(&format!("{WEB}/status"), &json!({"status": ready}));
    reported(hub, "shop", &["Available"; 4]);

    member.patch(WEB, &json!({"spec": {"replicas": 6, "minReadySeconds": 3}}));
    let entries = reported(hub, "shop", &["FoundDrifts", "Available", "Available", "Available"]);
    assert_eq!(
        entries[0]["driftDetails"]["observedDrifts"],
        json!([{"path": "/spec/replicas", "valueInHub": "2", "valueInMember": "6"}])
    );

    place(hub, "shop", json!({"type": "ServerSideApply"}), &manifests);
    let entries = reported(hub, "shop", &["ManifestApplyFailed", "Available", "Available", "Available"]);
    assert!(entries[0]["conditions"][0]["message"].as_str().unwrap().contains("serverSideApplyConfig.force"));

    let address = member.get("/api/v1/namespaces/shop/services/web")["spec"]["clusterIP"].take();
    place(
        hub,
        "shop",
        json!({"comparisonOption": "FullComparison"}),
        &[manifests[0].clone(), manifests[2].clone(), shop()],
    );
    let entries = reported(hub, "shop", &[WAITING, "Available", "Available"]);
    assert_eq!(
        entries[1]["driftDetails"]["observedDrifts"][0],
        json!({"path": "/spec/clusterIP", "valueInMember": address})
    );
    assert_eq!(member.call("GET", SETTINGS, None).0, 404);
    member.patch(WEB, &json!({"spec": {"replicas": 9}}));
    eventually("the change to be undone", || (member.get(WEB)["spec"]["replicas"] == 2).then_some(()));
}

fn keeps_secrets_and_reports_refusals(hub: &Server, member: &Server) {
    let secret = |name, fields| in_shop("v1", "Secret", name, fields);
    member.create(&secret("login", json!({"stringData": {"password": "old"}})));
    let mut reselected = web(&["A"]);
    reselected["spec"]["selector"]["matchLabels"]["app"] = "other".into();
    let report = json!({"type": "ReportDiff"});
    place(
        hub,
        "compared",
        report,
        &[secret("login", json!({"stringData": {"password": "hunter2"}})), reselected, settings(json!({}))],
    );
    let entries = reported(hub, "compared", &["FoundDiff", "FoundDiffInDegradedMode", "FoundDiff"]);
    assert_eq!(entries[0]["diffDetails"]["observedDiffs"][0]["valueInHub"], "(redacted for security reasons)");

    place(hub, "refused", json!({}), &[secret("bad", json!({"data": {"password": "hunter2!"}})), web(&[])]);
    let entries = reported(hub, "refused", &["ManifestApplyFailed", "FailedToTakeOver"]);
    assert!(!json!(entries).to_string().contains("hunter2"));
    for name in ["compared", "refused"] {
        hub.expect("DELETE", &work_path(name), None);
        wait_until_gone(hub, &work_path(name));
    }
    member.get("/api/v1/namespaces/shop/secrets/login");
}

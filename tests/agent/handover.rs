//! Taking over from KubeFleet's agent and handing back. The test makes that agent's requests itself.

use chrono::{SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};

use super::rig::*;
use crate::support::{Server, eventually, server_with};

const LAST_APPLIED: &str = "kubernetes-fleet.io/last-applied-configuration";
const AS_STOCK: &str = "?fieldManager=work-api-agent";
const REASONS: &[&str] = &["ManifestNotAvailableYet", "Available"];

/// A client-side apply of a manifest: removes what the recorded one has and this one lacks.
fn stock_apply(member: &Server, manifest: &Value, owner: &Value) {
    let path = member.path_of(manifest);
    let mut object = manifest.clone();
    object["metadata"]["ownerReferences"] = json!([owner]);
    object["metadata"]["annotations"][LAST_APPLIED] = object.to_string().into();
    let (code, live) = member.call("GET", &path, None);
    if code == 404 {
        member.expect("POST", &format!("{}{AS_STOCK}", path.rsplit_once('/').unwrap().0), Some(&object));
        return;
    }
    let recorded: Value =
        serde_json::from_str(live["metadata"]["annotations"][LAST_APPLIED].as_str().unwrap_or("{}")).unwrap();
    for key in recorded["data"].as_object().into_iter().flat_map(|data| data.keys()) {
        object["data"][key] = manifest["data"][key].clone();
    }
    member.patch(&format!("{path}{AS_STOCK}"), &object);
}

fn stock_heartbeat(hub: &Server, age: TimeDelta) {
    let at = (Utc::now() - age).to_rfc3339_opts(SecondsFormat::Secs, true);
    let joined = json!({"type": "Joined", "status": "True", "reason": "InternalMemberClusterJoined", "message": "", "lastTransitionTime": at});
    hub.patch(&format!("{MEMBERSHIP}/status"), &json!({"status": {"agentStatus": [{"type": "MemberAgent", "lastReceivedHeartbeat": at, "conditions": [joined]}]}}));
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_dropped_field_is_removed_after_a_hand_over_in_either_direction() {
    let hub = server_with(GROUPS);
    let member = server_with(GROUPS);
    invite(&hub);
    let applied_work = member.create(&json!({"apiVersion": FLEET, "kind": "AppliedWork", "metadata": {"name": "shop"}, "spec": {"workName": "shop", "workNamespace": "fleet-member-east"}}));
    let owner = json!({"apiVersion": FLEET, "kind": "AppliedWork", "name": "shop", "uid": applied_work["metadata"]["uid"], "blockOwnerDeletion": true});
    // The stock agent took this one over, so `shared` is in its record and yet not its own field.
    member.create(&settings(json!({"shared": "1", "foreign": "1"})));
    stock_apply(&member, &settings(json!({"shared": "1", "kept": "1", "dropped": "1"})), &owner);
    stock_apply(&member, &web(&["KEPT", "DROPPED"]), &owner);
    place(&hub, "shop", json!({}), &[web(&["KEPT"]), settings(json!({"kept": "1", "ours": "1"}))]);

    stock_heartbeat(&hub, TimeDelta::zero());
    let mut refused = start(&hub, &member);
    refused.wait_for("another agent is serving east");
    assert_eq!(refused.exit_code(), 1);
    assert_eq!(hub.get(&work_path("shop"))["metadata"]["finalizers"], Value::Null);

    stock_heartbeat(&hub, TimeDelta::hours(1));
    let agent = start(&hub, &member);
    reported(&hub, "shop", REASONS);
    assert_eq!(
        member.get(WEB)["spec"]["template"]["spec"]["containers"][0]["env"],
        json!([{"name": "KEPT", "value": "1"}])
    );
    assert_eq!(member.get(SETTINGS)["data"], json!({"foreign": "1", "kept": "1", "ours": "1"}));
    assert_eq!(member.get(SETTINGS)["metadata"]["ownerReferences"], json!([owner]));

    // A restart changes nothing. The second Work shows when it has got to work.
    stop(agent);
    let versions = || {
        [(&member, WEB), (&member, SETTINGS), (&hub, &work_path("shop"))]
            .map(|(server, path)| server.get(path)["metadata"]["resourceVersion"].take())
    };
    let settled = versions();
    let mut agent = start(&hub, &member);
    eventually("both objects to be applied again", || {
        (agent.log().matches("Work shop lists it").count() >= 2).then_some(())
    });
    place(&hub, "marker", json!({}), &[in_shop("v1", "ConfigMap", "marker", json!({}))]);
    reported(&hub, "marker", &["Available"]);
    assert_eq!(versions(), settled);

    stock_heartbeat(&hub, TimeDelta::zero());
    assert_eq!(agent.exit_code(), 1);
    stock_apply(&member, &settings(json!({"kept": "1"})), &owner);
    assert_eq!(member.get(SETTINGS)["data"], json!({"foreign": "1", "kept": "1"}));
}

//! A staged update run under the stock hub agent, driven with the operator's role alone.

use serde_json::json;

use super::{
    programs::EAGER,
    rig::{CLUSTERS, Hub, PLACEMENTS},
};
use crate::support::{Rollscope, grant_roles};

const API: &str = "placement.kubernetes-fleet.io/v1beta1";
const CLUSTER_NAMES: [&str; 3] = ["canary", "east", "west"];

#[test]
#[ignore = "needs the stock hub agent: see docs/compatibility.md"]
fn a_run_is_started_approved_stopped_and_finished() {
    let hub = Hub::start(EAGER, &CLUSTER_NAMES, &json!({"placementType": "PickAll"}), &json!({}));
    hub.until_all_on("1", 3);
    prepare_run(&hub);
    grant_roles(&hub.server, "operator", &["viewer.yaml", "operator.yaml"]);
    let operator = Rollscope::using(&hub.server.kubeconfig_of("operator"));
    let shows = |phase: &str, code: &str| {
        let why = operator.item("why crp/web");
        why["phase"] == phase && why["causes"][0]["code"] == code
    };
    hub.until("the run to be ready", || {
        shows("stuck", "run-not-started") && run_says(&hub, "Initialized", "UpdateRunInitializedSuccessfully")
    });

    operator.run("resume crp/web").ok();
    hub.until("the gate", || shows("waiting", "run-approval-pending"));
    assert_eq!((hub.clusters_on("2"), operator.run("wait crp/web").code), (vec!["canary".to_owned()], 5));

    // No member answers from here until the run has been told to stop.
    operator.run("approve crp/web").ok();
    crate::support::eventually("the second stage", || (hub.clusters_on("2").len() == 2).then_some(()));
    assert_eq!(operator.item("pause crp/web")["notes"], json!(["Will finish anyway: east."]));
    hub.until("the run to stop", || run_says(&hub, "Progressing", "UpdateRunStopped"));
    assert!(shows("paused", "run-stopped"));
    assert_eq!(hub.clusters_on("2"), ["canary", "east"]);

    operator.run("resume crp/web").ok();
    hub.until_all_on("2", 3);
    operator.run("wait crp/web").ok();
}

fn prepare_run(hub: &Hub) {
    let server = &hub.server;
    server.patch(super::rig::WEB, &json!({"spec": {"strategy": {"type": "External", "rollingUpdate": null}}}));
    for name in CLUSTER_NAMES {
        let stage = if name == "canary" { "canary" } else { "rest" };
        server.patch(&format!("{CLUSTERS}/memberclusters/{name}"), &json!({"metadata": {"labels": {"stage": stage}}}));
    }
    hub.ship("2");
    let stage = |name: &str, after| json!({"name": name, "labelSelector": {"matchLabels": {"stage": name}}, "afterStageTasks": after});
    server.create(&json!({"apiVersion": API, "kind": "ClusterStagedUpdateStrategy", "metadata": {"name": "careful"},
        "spec": {"stages": [stage("canary", json!([{"type": "Approval"}])), stage("rest", json!([]))]}}));
    hub.until("the hub to see the strategy", || {
        hub.rollscope.item("why crp/web")["causes"]
            .as_array()
            .unwrap()
            .iter()
            .all(|cause| cause["code"] != "status-behind")
    });
    server.create(&json!({"apiVersion": API, "kind": "ClusterStagedUpdateRun", "metadata": {"name": "second"},
        "spec": {"placementName": "web", "stagedRolloutStrategyName": "careful", "state": "Initialize"}}));
}

fn run_says(hub: &Hub, condition: &str, reason: &str) -> bool {
    let run = hub.server.get(&format!("{PLACEMENTS}/clusterstagedupdateruns/second"));
    run["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|one| one["type"] == condition && one["reason"] == reason)
}

//! One hub and two members, all real, with nothing but rollscope between them.

mod rig;

use rig::Fleet;
use serde_json::{Value, json};

const PLACEMENTS: &str = "/apis/placement.kubernetes-fleet.io/v1beta1";
const WEB: &str = "/apis/placement.kubernetes-fleet.io/v1beta1/clusterresourceplacements/web";
const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/shop/deployments/web";
const SETTINGS: &str = "/api/v1/namespaces/shop/configmaps/settings";
const IMAGE: &str = "/spec/template/spec/containers/0/image";
/// The stand-in workload controller never brings this up.
const BAD_IMAGE: &str = "web:bad";

const WORKLOAD: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: shop}
data: {colour: green}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1'}]}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacement
metadata: {name: web}
spec:
  resourceSelectors: [{group: '', version: v1, kind: Namespace, name: shop}]
  policy: {placementType: PickFixed, clusterNames: [east, west]}
  strategy:
    rollingUpdate: {maxUnavailable: 1, maxSurge: 1, unavailablePeriodSeconds: 1}
    applyStrategy: {whenToApply: IfNotDrifted}
";

const OVERRIDE: &str = "
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ResourceOverride
metadata: {name: site, namespace: shop}
spec:
  placement: {name: web}
  resourceSelectors: [{group: '', version: v1, kind: ConfigMap, name: settings}]
  policy:
    overrideRules:
    - clusterSelector: {clusterSelectorTerms: []}
      jsonPatchOverrides: [{op: add, path: /data/site, value: '${MEMBER-CLUSTER-NAME}'}]
";

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_placement_is_created_updated_overridden_drifted_rescheduled_and_deleted() {
    let mut fleet = Fleet::start();
    create(&fleet);
    update(&fleet);
    override_by_cluster(&fleet);
    drift(&fleet);
    restart(&mut fleet);
    reschedule(&fleet);
    delete(&fleet);
    leave(&fleet);
}

/// The reason of a fresh condition of the placement.
fn reason(fleet: &Fleet, suffix: &str) -> Value {
    let placement = fleet.hub.get(WEB);
    let is_it = |one: &&Value| {
        one["type"] == format!("ClusterResourcePlacement{suffix}")
            && one["observedGeneration"] == placement["metadata"]["generation"]
    };
    placement["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
        .find(is_it)
        .map_or(Value::Null, |one| one["reason"].clone())
}

fn on_hub(fleet: &Fleet, plural: &str) -> Vec<Value> {
    fleet.hub.get(&format!("{PLACEMENTS}/{plural}"))["items"].as_array().unwrap().clone()
}

/// Waits until every cluster is on its latest revision, and available.
fn rolled_out(fleet: &Fleet) {
    fleet.until("the placement to be available", || reason(fleet, "Available") == "ResourceAvailable");
}

fn create(fleet: &Fleet) {
    fleet.apply(WORKLOAD);
    fleet.until_members(DEPLOYMENT, IMAGE, [Some("web:1"); 2]);
    fleet.until_members(SETTINGS, "/data/colour", [Some("green"); 2]);
    rolled_out(fleet);
}

fn update(fleet: &Fleet) {
    let ship = |image| {
        fleet.hub.patch(
            DEPLOYMENT,
            &json!({"spec": {"template": {"spec": {"containers": [{"name": "web", "image": image}]}}}}),
        )
    };
    ship(BAD_IMAGE);
    fleet.until("the hub to name what is unavailable, and hold the other cluster", || {
        fleet.hub.get(WEB)["status"]["placementStatuses"][0]["failedPlacements"][0]["kind"] == "Deployment"
            && reason(fleet, "RolloutStarted") == "RolloutNotStartedYet"
    });
    fleet.until_members(DEPLOYMENT, IMAGE, [Some(BAD_IMAGE), Some("web:1")]);
    ship("web:2");
    fleet.until_members(DEPLOYMENT, IMAGE, [Some("web:2"); 2]);
    rolled_out(fleet);
    assert_eq!(fleet.members[1].get(DEPLOYMENT)["metadata"]["generation"], 2, "west must never have had the bad image");
}

fn override_by_cluster(fleet: &Fleet) {
    fleet.apply(OVERRIDE);
    fleet.until_members(SETTINGS, "/data/site", [Some("east"), Some("west")]);
    rolled_out(fleet);
}

fn drift(fleet: &Fleet) {
    let drifts =
        || fleet.hub.get(WEB)["status"]["placementStatuses"][1]["driftedPlacements"][0]["observedDrifts"].clone();
    fleet.members[1].patch(SETTINGS, &json!({"data": {"colour": "red"}}));
    fleet.until("the drift to reach the placement", || {
        drifts() == json!([{"path": "/data/colour", "valueInHub": "green", "valueInMember": "red"}])
    });
    fleet.members[1].patch(SETTINGS, &json!({"data": {"colour": "green"}}));
    fleet.until("the drift to clear", || drifts().is_null());
    rolled_out(fleet);
}

/// A hub that starts on a settled fleet finds nothing to write.
fn restart(fleet: &mut Fleet) {
    fleet.restart_hub();
    let west = "/apis/cluster.kubernetes-fleet.io/v1beta1/memberclusters/west";
    let beat = || fleet.hub.get(west)["status"]["agentStatus"][0]["lastReceivedHeartbeat"].clone();
    for _ in 0..2 {
        let before = beat();
        fleet.until("a heartbeat", || beat() != before);
    }
    let log = fleet.hub_log();
    let writes: Vec<_> = log.lines().filter(|line| line.contains("stage")).collect();
    assert!(!writes.is_empty() && writes.iter().all(|line| line.contains("patch MemberCluster")), "{log}");
}

fn reschedule(fleet: &Fleet) {
    fleet.hub.patch(WEB, &json!({"spec": {"policy": {"clusterNames": ["west"]}}}));
    fleet.until_members("/api/v1/namespaces/shop", "/metadata/name", [None, Some("shop")]);
    fleet.until_members(DEPLOYMENT, IMAGE, [None, Some("web:2")]);
    fleet.until("the binding of east to go", || on_hub(fleet, "clusterresourcebindings").len() == 1);
    rolled_out(fleet);
}

fn delete(fleet: &Fleet) {
    fleet.hub.expect("DELETE", WEB, None);
    fleet.until("the placement to go", || fleet.hub.call("GET", WEB, None).0 == 404);
    fleet.until_members("/api/v1/namespaces/shop", "/metadata/name", [None; 2]);
    for plural in ["works", "clusterresourcebindings", "clusterresourcesnapshots", "clusterschedulingpolicysnapshots"] {
        assert_eq!(on_hub(fleet, plural), [Value::Null; 0]);
    }
    assert_eq!(fleet.hub.get(SETTINGS)["data"], json!({"colour": "green"}));
}

fn leave(fleet: &Fleet) {
    let east = "/apis/cluster.kubernetes-fleet.io/v1beta1/memberclusters/east";
    fleet.hub.expect("DELETE", east, None);
    fleet.until("east to leave", || fleet.hub.call("GET", east, None).0 == 404);
    assert_eq!(fleet.hub.call("GET", "/api/v1/namespaces/fleet-member-east", None).0, 404);
}

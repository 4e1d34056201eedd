//! Other samples of the same kinds of fault, made by editing the dumps.

use serde_json::{Value, json};

use super::{assert_says, edited::Hub};
use crate::support::{Rollscope, eventually, server::documents, server_with};

const WEB: &str = "karmada/shop/web-deployment";
const JUST_NOW: &str = "2026-03-02T09:59:50Z";

fn edited_at(time: &str) -> Value {
    json!({"managedFields": [{"manager": "kubectl", "operation": "Update", "time": time}]})
}

/// `rp/shop/web`, complete, with an override that is still to be aimed at it.
fn fleet() -> Hub {
    Hub::of("fleet-override-wrong-scope.yaml")
}

fn settled_fleet() -> Hub {
    fleet().without("ResourceOverride").without("ResourceOverrideSnapshot")
}

#[test]
fn a_karmada_template_of_any_kind_can_be_ahead_of_its_clusters() {
    let as_custom = |object: &mut Value| {
        *object = serde_json::from_str(
            &object.to_string().replace("StatefulSet", "Database").replace("apps/v1", "db.example.com/v1"),
        )
        .unwrap()
    };
    let custom = || {
        Hub::of("karmada-which-version-statefulset.yaml")
            .edit("ResourceBinding", as_custom)
            .edit("StatefulSet", as_custom)
    };
    custom().without("Work").says("db-statefulset", &["is stuck", "not-applied"]);
    custom().without("Database").says("db-statefulset", &["is stuck", "not-applied"]);
    custom().without("Database").without("Work").says("db-statefulset", &["is complete", "not-checked"]);
}

#[test]
fn a_job_that_is_still_running_is_not_complete() {
    let running = Hub::of("karmada-job-failed.yaml")
        .edit("ResourceBinding", |binding| binding["status"]["aggregatedStatus"][1]["status"] = json!({"active": 1}));
    assert_says(&running.run("get --stuck-after 1h").ok(), &["progressing", "1/2", "has not finished"]);
}

#[test]
fn replicas_are_short_only_if_nothing_rightly_sets_them() {
    let hub = || Hub::of("karmada-override-sets-replicas.yaml").without("Work");
    hub().says(WEB, &["is complete"]);
    hub().without("OverridePolicy").says(WEB, &["is stuck", "short-of-share"]);
    let retained = json!({"metadata": {"labels": {"resourcetemplate.karmada.io/retain-replicas": "true"}}});
    hub().without("OverridePolicy").merge("Deployment", retained).says(WEB, &["is complete"]);
}

#[test]
fn an_edited_override_is_a_new_version() {
    let karmada = Hub::of("karmada-override-sets-replicas.yaml")
        .merge("OverridePolicy", json!({"metadata": edited_at(JUST_NOW)}));
    karmada.says(WEB, &["is complete"]);
    let karmada = karmada.edit("OverridePolicy", |policy| {
        policy["spec"]["overrideRules"][0]["overriders"]["plaintext"][0]["value"] = 1.into()
    });
    karmada.says(WEB, &["is progressing", "not applied yet on west"]);

    let aimed = json!({"metadata": edited_at(JUST_NOW), "spec": {"placement": {"scope": "Namespaced"}}});
    let waited = fleet().merge("ResourceOverride", aimed).run("wait web --timeout 0s");
    assert_eq!(waited.code, 4);
    assert_says(&waited.stderr, &["ResourceOverride east-size was edited"]);
}

#[test]
fn a_selected_object_that_differs_from_the_snapshot_is_a_new_version() {
    let deployment = settled_fleet().first("ResourceSnapshot")["spec"]["selectedResources"][0].clone();
    let hub = || settled_fleet().with(deployment.clone());
    assert_eq!(hub().run("wait web --timeout 0s").code, 0);
    let edited = || hub().merge("Deployment", json!({"metadata": edited_at(JUST_NOW), "spec": {"replicas": 9}}));
    assert_eq!(edited().run("wait web --timeout 0s").code, 4);
    let external = edited().merge("ResourcePlacement", json!({"spec": {"strategy": {"type": "External"}}}));
    external.says("web", &["is stuck", "no-run", "Deployment web was edited"]);
    assert_says(&settled_fleet().run("wait web --timeout 0s").stderr, &["(Deployment) could not be read"]);
}

#[test]
fn an_override_inside_an_envelope_counts_only_if_the_hub_applies_it() {
    let enveloped = fleet().without("ResourceOverride").edit("ResourceSnapshot", |snapshot| {
        let selected = &mut snapshot["spec"]["selectedResources"][0];
        *selected = json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ResourceEnvelope",
            "metadata": {"namespace": "shop", "name": "all"}, "data": {"web.yaml": selected}});
    });
    let envelope = json!({"group": "placement.kubernetes-fleet.io", "version": "v1beta1", "kind": "ResourceEnvelope", "name": "all"});
    let enveloped = enveloped.merge("ResourcePlacement", json!({"spec": {"resourceSelectors": [envelope]}}));
    let hub = enveloped.merge("ResourceOverrideSnapshot", json!({"spec": {"overrideSpec": {"placement": null}}}));
    hub.says("web", &["is complete", "override-unused", "v0.3.1"]);
    let held_back =
        hub.edit("ResourceBinding", |binding| binding["status"]["conditions"][0]["status"] = "False".into());
    assert!(!held_back.says("web", &[]).contains("is complete"));
}

#[test]
fn an_override_that_names_no_placement_is_blamed_before_the_hub_agent() {
    let unnamed = json!({"spec": {"overrideSpec": {"placement": null}}});
    let hub = fleet().without("ResourceOverride").merge("ResourceOverrideSnapshot", unnamed);
    assert!(
        !hub.says("web", &["is stuck: the override shop/east-size names no placement"]).contains("controller-idle")
    );
}

#[test]
fn a_pick_all_that_matches_no_cluster_is_stuck() {
    let hub = settled_fleet().edit("ResourceBinding", |binding| binding["metadata"]["labels"] = json!({}));
    hub.says("rp/shop/web", &["unknown", "status names east, west, and the file has no binding there"]);
    let hub = hub.merge("ResourcePlacement", json!({"status": {"placementStatuses": null}}));
    hub.says("rp/shop/web", &["is stuck", "no-clusters"]);
}

#[test]
fn kubefleet_reads_a_quoted_number_as_zero() {
    let quoted = json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": "2"}}}});
    Hub::of("fleet-budget-left-at-zero.json")
        .merge("ClusterResourcePlacement", quoted)
        .says("lab", &["budget-zero", "quoted number \"2\""]);
}

#[test]
fn a_kubefleet_job_is_judged_only_by_a_mirrored_status() {
    let as_job = |object: &mut Value| {
        *object =
            serde_json::from_str(&object.to_string().replace("Deployment", "Job").replace("\"apps", "\"batch")).unwrap()
    };
    let hub = settled_fleet().edit("ResourceSnapshot", as_job).edit("Work", as_job).edit("ResourcePlacement", as_job);
    assert_says(&hub.run("get").ok(), &["unknown", "2/2 applied; Job web not checked"]);
    assert_eq!(["", "--accept-unknown-health"].map(|flag| hub.run(&format!("wait web {flag}")).code), [5, 0]);
    let failed =
        json!({"status": {"conditions": [{"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}]}});
    hub.merge("ResourcePlacement", json!({"spec": {"strategy": {"reportBackStrategy": {"type": "Mirror"}}}}))
        .edit("Work", |work| {
            work["status"]["manifestConditions"][0]["backReportedStatus"] = json!({"observedStatus": failed})
        })
        .says("web", &["is stuck", "Job web has failed", "BackoffLimitExceeded"]);
}

#[test]
fn a_run_of_an_early_kubefleet_is_running_whatever_its_state_says() {
    for state in ["Initialize", "Execute", "Pause", "NotStarted"] {
        let hub = Hub::of("fleet-empty-stage.yaml").merge("ClusterStagedUpdateRun", json!({"spec": {"state": state}}));
        hub.says("web", &["is waiting", "run-approval-pending"]);
        hub.run("pause web --dry-run").refused("ignore spec.state");
    }
    let states = json!({"properties": {"spec": {"properties": {"state": {"enum": ["Initialize", "Execute", "Pause", "Abandon"]}}}}});
    let definition = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "clusterstagedupdateruns.placement.kubernetes-fleet.io"},
        "spec": {"versions": [{"name": "v1beta1", "schema": {"openAPIV3Schema": states}}]}});
    let new = json!({"spec": {"state": "Initialize"}, "status": null});
    let hub = Hub::of("fleet-empty-stage.yaml").merge("ClusterStagedUpdateRun", new);
    hub.run("resume web --dry-run").ok();
    hub.with(definition).run("resume web --dry-run").refused("ignore spec.state");
}

#[test]
fn a_pause_from_before_the_release_shows_its_leak() {
    let paused = |stepped: &[&Value]| {
        let pause = json!({"version": 1, "restore": {"maxUnavailable": 1, "maxSurge": 0}, "by": "dana", "at": "2026-03-01T09:00:00Z", "stepped": stepped});
        let patch = json!({"metadata": {"annotations": {"rollscope/pause": pause.to_string()}},
            "spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 0}}}});
        settled_fleet().merge("ResourcePlacement", patch).run("get").ok()
    };
    let east = settled_fleet().first("ResourceBinding");
    assert_says(&paused(&[&east["metadata"]["name"]]), &["paused", "west moved during the pause"]);
}

#[test]
fn a_paused_rollout_leads_with_its_failing_canary_and_is_not_told_to_go_on() {
    let hub = Hub::of("karmada-replicas-to-held.yaml")
        .edit("ResourceBinding", |binding| binding["status"]["aggregatedStatus"][0]["status"]["replicas"] = 5.into());
    let why = hub.says(WEB, &["is paused: Deployment web is not done on east", "fix it or go back"]);
    assert!(!why.contains("rollscope step") && !why.contains("rollscope resume"), "{why}");
}

#[test]
fn a_warning_event_comes_before_blaming_the_controller() {
    let idle = || {
        Hub::of("cloneset-name-held-by-terminating-pod.yaml").merge("CloneSet", json!({"status": {"conditions": null}}))
    };
    idle().says("web", &["controller-idle"]);
    let event = |last: &str| {
        json!({"apiVersion": "v1", "kind": "Event", "metadata": {"namespace": "shop", "name": "web.1"}, "type": "Warning",
            "involvedObject": {"apiVersion": "apps.kruise.io/v1alpha1", "kind": "CloneSet", "name": "web"},
            "reason": "FailedCreate", "message": "exceeded quota: pods", "lastTimestamp": last})
    };
    assert!(
        !idle()
            .with(event(JUST_NOW))
            .says("web", &["is stuck: its controller reports FailedCreate: exceeded quota", "warning-event"])
            .contains("controller-idle")
    );
    idle().with(event("2026-03-01T00:00:00Z")).says("web", &["controller-idle"]);
}

#[test]
fn a_cloneset_that_is_a_karmada_template_points_at_its_binding() {
    let claimed = json!({"metadata": {"annotations": {"propagationpolicy.karmada.io/name": "web"}}, "status": null});
    let hub = Hub::of("cloneset-partition-raised.yaml").only("CloneSet").merge("CloneSet", claimed);
    assert!(!hub.says("web", &["karmada-template", "rollscope why karmada/shop/web-cloneset"]).contains("--reconcile"));
    let mut binding = Hub::of("karmada-job-failed.yaml").first("ResourceBinding");
    binding["metadata"]["name"] = "web-cloneset".into();
    assert!(!hub.with(binding).run("get").ok().contains("cloneset/shop/web"));
}

#[test]
fn one_object_of_any_kind_says_what_it_knows() {
    let terminating = |kind| Hub::of("fleet-namespace-terminating.yaml").only(kind);
    for kind in ["ClusterResourcePlacement", "ClusterResourceBinding", "Work"] {
        terminating(kind).says("crp/web", &["terminating namespace on east", "missing-data"]);
    }
    Hub::of("fleet-empty-stage.yaml")
        .only("ClusterStagedUpdateRun")
        .says("web", &["stage-empty", "run-approval-pending"]);
    Hub::of("karmada-job-failed.yaml").only("ResourceBinding").says("migrate-job", &["BackoffLimitExceeded"]);
    Hub::of("cloneset-name-held-by-terminating-pod.yaml")
        .only("CloneSet")
        .says("web", &["FailedScale", "web-bcdfk", "missing-data"]);
}

#[test]
fn karmada_names_leftovers_cordons_and_overrides_that_reach_nothing() {
    let hub = || Hub::of("karmada-override-sets-replicas.yaml");
    let cordon = json!({"spec": {"taints": [{"key": "cluster.karmada.io/unschedulable", "effect": "NoSchedule"}]}});
    hub().merge("Cluster", cordon).says(WEB, &["is complete: 2 clusters are cordoned"]);
    let elsewhere =
        |policy: &mut Value| policy["spec"]["overrideRules"][0]["targetCluster"]["clusterNames"] = json!(["wets"]);
    Hub::of("karmada-override-fails.yaml")
        .edit("OverridePolicy", elsewhere)
        .says(WEB, &["override-unused", "west-tuning"]);
    let others =
        hub().without("Deployment").edit("ResourceBinding", |binding| binding["metadata"]["name"] = "other".into());
    others
        .merge("Work", json!({"metadata": {"deletionTimestamp": "2026-03-02T08:00:00Z"}}))
        .says(WEB, &["is stuck", "leftovers", "2h"]);
}

#[test]
fn a_karmada_override_of_a_secret_reaches_no_dump() {
    let overriders = json!({"plaintext": [{"operator": "replace", "path": "/data/password", "value": "hunter2"}],
        "fieldOverrider": [{"fieldPath": "/data/config", "json": [{"operator": "add", "subPath": "/key", "value": "hunter2"}]}]});
    let applied = json!([{"policyName": "standby", "overriders": overriders}]).to_string();
    let hub = Hub::of("karmada-override-sets-replicas.yaml")
        .merge(
            "OverridePolicy",
            json!({"spec": {"resourceSelectors": null, "overrideRules": [{"overriders": overriders}]}}),
        )
        .merge(
            "Work",
            json!({"metadata": {"annotations": {"policy.karmada.io/applied-overrides": applied}},
            "spec": {"workload": {"manifests": [{"apiVersion": "v1", "kind": "Secret"}]}}}),
        );
    let dump = hub.run("dump").ok();
    assert!(dump.contains("/data/password") && !dump.contains("hunter2"), "{dump}");
}

#[test]
fn an_undo_under_the_external_strategy_stops_the_run_and_restores_the_hubs_objects() {
    let writes = |hub: Hub, command| {
        let item = hub.run(command).json()["items"][0].take();
        let each = item["writes"].as_array().unwrap().iter();
        each.map(|write| ["verb", "kind"].map(|field| write[field].as_str().unwrap()).join(" ")).collect::<Vec<_>>()
    };
    assert_eq!(
        writes(Hub::of("fleet-empty-stage.yaml"), "undo web --dry-run -o json"),
        ["patch ClusterResourcePlacement", "patch ClusterStagedUpdateRun", "patch Deployment"]
    );
    // A run has taken the clusters back, and the next run would ship what is still on the hub.
    assert_eq!(
        writes(Hub::of("fleet-rollback-run.json"), "undo bill --dry-run -o json"),
        ["patch ClusterResourcePlacement", "patch Deployment"]
    );
}

#[test]
fn a_dump_of_one_karmada_binding_has_no_other_bindings_works() {
    let hub = || Hub(documents(include_str!("../samples/karmada-paused.json")));
    let unlabelled = hub().edit("ResourceBinding", |binding| binding["metadata"]["labels"] = json!({}));
    for hub in [hub(), unlabelled] {
        let dumped = Hub(documents(&hub.run("dump karmada/p/web-deployment").ok())).only("Work").0;
        let placed = dumped.iter().map(|work| work["spec"]["workload"]["manifests"][0]["metadata"]["name"].clone());
        assert_eq!(placed.collect::<Vec<_>>(), ["web", "web", "web"]);
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn rights_in_one_namespace_give_a_verdict_and_a_note() {
    let server = server_with(&["kubernetes-fleet.io"]);
    settled_fleet().0.iter().for_each(|object| drop(server.create(object)));
    let rbac = "rbac.authorization.k8s.io";
    let metadata = json!({"namespace": "shop", "name": "team"});
    server.create(&json!({"apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": metadata,
        "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]}));
    server.create(&json!({"apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": metadata,
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "team"}, "subjects": [{"kind": "User", "name": "viewer"}]}));
    let member = Rollscope::using(&server.kubeconfig_of("viewer"));
    let why = eventually("the role to take effect", || Some(member.run("why web -n shop")).filter(|why| why.code == 0));
    assert_says(&why.stdout, &["rp/shop/web is complete", "cluster-wide overrides"]);
    assert_eq!(member.item("get -n shop")["phase"], "complete");
}

use serde_json::json;

use super::{
    kubelet::{PODS, condition, holds, image, name},
    lab::{CLAIMS, Lab, REVISIONS, SET, each, is_in_grace, template, time, update_state},
};
use crate::support::{server_with, signal};

const REPLICAS: usize = 4;
const GRACE_SECONDS: i64 = 3;

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_set_is_updated_stepped_and_taken_over() {
    let lab = Lab::on(server_with(&["kruise.io"]));
    lab.create(REPLICAS, &template("web:1"));
    let mut controller = lab.reconcile("");
    lab.run_until(REPLICAS, |_| {});
    in_place_with_a_grace_period(&lab);
    recreate_with_surge(&lab);
    pause_step_and_resume(&lab);
    signal(controller.child.id(), "TERM");
    assert_eq!(controller.exit_code(), 0);
    assert!(!controller.log().contains("hunter2"));
    take_over(&lab);
}

fn in_place_with_a_grace_period(lab: &Lab) {
    let identities = || [PODS, CLAIMS].map(|path| each(&lab.list(path), "/metadata/uid"));
    let before = identities();
    lab.edit(template("web:2"), json!({"podUpdatePolicy": "InPlaceIfPossible", "maxUnavailable": 2, "inPlaceUpdateStrategy": {"gracePeriodSeconds": GRACE_SECONDS}}));
    lab.run_until(REPLICAS, |pods| {
        assert!(pods.iter().filter(|pod| !holds(pod, "Ready")).count() <= 2);
        for pod in pods.iter().filter(|pod| is_in_grace(pod)) {
            assert_eq!((image(pod), holds(pod, "InPlaceUpdateReady"), holds(pod, "Ready")), ("web:1", false, false));
        }
    });
    assert_eq!((identities(), lab.running("web:2").len()), (before, REPLICAS));
    for pod in lab.list(PODS) {
        let state = update_state(&pod);
        assert_eq!(state["lastContainerStatuses"], json!({"main": {"imageID": "id-web:1"}}));
        let reopened = &condition(&pod, "InPlaceUpdateReady").unwrap()["lastTransitionTime"];
        assert!((time(reopened) - time(&state["updateTimestamp"])).num_seconds() >= GRACE_SECONDS);
    }
    assert!(
        each(&lab.list("/api/v1/namespaces/shop/events"), "/reason").contains(&json!("SuccessfulUpdatePodInPlace"))
    );
}

fn recreate_with_surge(lab: &Lab) {
    let old = each(&lab.list(CLAIMS), "/metadata/name");
    let mut most = 0;
    lab.edit(template("web:3"), json!({"podUpdatePolicy": "ReCreate", "maxUnavailable": 0, "maxSurge": 1}));
    lab.run_until(REPLICAS, |pods| {
        most = most.max(pods.len());
        assert!(pods.iter().filter(|pod| holds(pod, "Ready")).count() >= REPLICAS);
    });
    assert_eq!((most, lab.running("web:3").len()), (REPLICAS + 1, REPLICAS));
    let claims = each(&lab.list(CLAIMS), "/metadata/name");
    assert!(claims.len() == REPLICAS && claims.iter().all(|claim| !old.contains(claim)));
}

fn pause_step_and_resume(lab: &Lab) {
    lab.edit(template("web:3"), json!({"podUpdatePolicy": "InPlaceIfPossible", "maxUnavailable": 2, "maxSurge": null, "inPlaceUpdateStrategy": null, "partition": "0%"}));
    let strategy = || lab.server.get(SET)["spec"]["updateStrategy"].clone();
    let before = strategy();
    lab.operator.run("step cloneset/shop/web").refused("no pod left");
    lab.viewer.run("pause cloneset/shop/web").refused("auth can-i patch");
    let notes = lab.operator.item("pause cloneset/shop/web --reason canary")["notes"].clone();
    assert_eq!(notes[0], "Updates in place that have begun still finish.", "it should know whose controller runs");
    lab.edit(template("web:4"), json!({}));
    lab.run_until(0, |_| {});
    assert_eq!(lab.viewer.item("step cloneset/shop/web --wave --dry-run")["moves"].as_array().unwrap().len(), 2);
    let moves = lab.operator.item("step cloneset/shop/web")["moves"].clone();
    lab.run_until(1, |_| {});
    assert_eq!(json!(lab.running("web:4")), moves);
    assert_eq!(lab.viewer.item("get cloneset/shop/web")["phase"], "paused");
    for command in ["plan", "why", "dump"] {
        assert_eq!(lab.viewer.run(command).stderr, "", "{command}");
    }
    lab.operator.run("resume cloneset/shop/web").ok();
    assert_eq!(strategy(), before);
    lab.run_until(REPLICAS, |_| {});
    lab.viewer.run("wait cloneset/shop/web --timeout 2m").ok();
    let reasons = each(&lab.list("/api/v1/namespaces/shop/events"), "/reason");
    assert!(reasons.contains(&json!("Paused")), "the operator's role should let it leave events: {reasons:?}");
}

/// The set's template is as a person wrote it, and its revision, under another name, as Kruise would have stored it.
fn take_over(lab: &Lab) {
    let mut stored = template("web:4");
    json_patch::merge(
        &mut stored,
        &json!({"$patch": "replace", "spec": {"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "securityContext": {}}}),
    );
    json_patch::merge(
        &mut stored["spec"]["containers"][0],
        &json!({"imagePullPolicy": "IfNotPresent", "resources": {"requests": {"cpu": "500m"}}}),
    );
    let owners = lab.list(REVISIONS)[0]["metadata"]["ownerReferences"].clone();
    lab.server.expect("DELETE", REVISIONS, None);
    let metadata = json!({"name": "web-5f7c9d8b44", "labels": {"app": "web"}, "ownerReferences": owners});
    lab.server.expect(
        "POST",
        REVISIONS,
        Some(&json!({"metadata": metadata, "revision": 7, "data": {"spec": {"template": stored}}})),
    );
    for pod in lab.list(PODS) {
        let labels = json!({"controller-revision-hash": "web-5f7c9d8b44", "pod-template-hash": "5f7c9d8b44"});
        lab.server.patch(&format!("{PODS}/{}", name(&pod)), &json!({"metadata": {"labels": labels}}));
    }
    lab.server.patch(SET, &json!({"spec": {"revisionHistoryLimit": 5}}));
    let versions = || [PODS, REVISIONS, CLAIMS].map(|path| each(&lab.list(path), "/metadata/resourceVersion"));
    let before = versions();
    let _controller = lab.reconcile("");
    // The second edit is seen only by a later pass, so every write of the first has been made by then.
    for limit in [6, 7] {
        lab.server.patch(SET, &json!({"spec": {"revisionHistoryLimit": limit}}));
        lab.run_until(REPLICAS, |_| {});
    }
    assert_eq!(lab.server.get(SET)["status"]["updateRevision"], "web-5f7c9d8b44");
    assert_eq!(versions(), before);

    // Each apply strips the defaults again. Only the first has to take the fields from their earlier manager.
    let manifest = json!({"apiVersion": "apps.kruise.io/v1beta1", "kind": "CloneSet", "metadata": {"name": "web"},
        "spec": {"template": template("web:4")}});
    for force in [true, false] {
        lab.server.expect("APPLY", &format!("{SET}?fieldManager=gitops&force={force}"), Some(&manifest));
        lab.until("the defaults to be back", |set, _| {
            set["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"] == "IfNotPresent"
        });
    }
    assert_eq!(versions(), before);
}

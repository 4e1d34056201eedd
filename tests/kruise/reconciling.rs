use serde_json::{Value, json};

use super::kubelet::{self, PODS, condition, holds, image, name};
use crate::support::{Background, Rollscope, Server, eventually, server_with, signal};

const SET: &str = "/apis/apps.kruise.io/v1beta1/namespaces/shop/clonesets/web";
const REVISIONS: &str = "/apis/apps/v1/namespaces/shop/controllerrevisions";
const CLAIMS: &str = "/api/v1/namespaces/shop/persistentvolumeclaims";
const REPLICAS: usize = 4;
const GRACE_SECONDS: i64 = 3;

struct Lab {
    server: Server,
    rollscope: Rollscope,
}

fn template(image: &str) -> Value {
    let container = json!({"name": "main", "image": image, "command": ["sh", "-c", "migrate && serve"], "env": [{"name": "PASSWORD", "value": "hunter2"}],
        "resources": {"requests": {"cpu": "0.5"}}});
    json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}})
}

fn each(objects: &[Value], pointer: &str) -> Vec<Value> {
    objects.iter().map(|object| object.pointer(pointer).cloned().unwrap_or_default()).collect()
}

fn time(value: &Value) -> chrono::DateTime<chrono::Utc> {
    value.as_str().unwrap().parse().unwrap()
}

impl Lab {
    fn reconcile(&self) -> Background {
        crate::support::grant_roles(&self.server, "reconciler", &["reconciler-cloneset.yaml"]);
        Rollscope::using(&self.server.kubeconfig_of("reconciler"))
            .spawn("control --reconcile cloneset --headless --listen 127.0.0.1:0")
    }

    /// Those that are not being deleted.
    fn list(&self, path: &str) -> Vec<Value> {
        let all = self.server.get(path)["items"].as_array().unwrap().clone();
        all.into_iter().filter(|object| object["metadata"]["deletionTimestamp"].is_null()).collect()
    }

    fn edit(&self, template: Value, settings: Value) {
        self.server.patch(SET, &json!({"spec": {"template": template, "updateStrategy": {"rollingUpdate": settings}}}));
    }

    /// Plays the kubelet until the set rests with `updated` pods at its latest revision, checking the pods at each look.
    #[track_caller]
    fn run_until(&self, updated: usize, mut check: impl FnMut(&[Value])) {
        eventually(&format!("{updated} updated pods"), || {
            check(&self.list(PODS));
            let all = self.server.get(PODS)["items"].as_array().unwrap().clone();
            all.iter().for_each(|pod| kubelet::tend(&self.server, pod));
            let set = self.server.get(SET);
            let status = &set["status"];
            let at_rest =
                all.len() == REPLICAS && status["replicas"] == REPLICAS && status["availableReplicas"] == REPLICAS;
            (at_rest
                && status["observedGeneration"] == set["metadata"]["generation"]
                && status["updatedReplicas"] == updated)
                .then_some(())
        });
    }

    fn running(&self, wanted: &str) -> Vec<Value> {
        self.list(PODS).iter().filter(|pod| image(pod) == wanted).map(|pod| name(pod).into()).collect()
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_set_is_updated_stepped_and_taken_over() {
    let server = server_with(&["kruise.io"]);
    let lab = Lab { rollscope: Rollscope::using(&server.kubeconfig()), server };
    let claim = json!({"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    lab.server.create(&json!({"apiVersion": "apps.kruise.io/v1beta1", "kind": "CloneSet", "metadata": {"name": "web", "namespace": "shop"},
        "spec": {"replicas": REPLICAS, "selector": {"matchLabels": {"app": "web"}}, "template": template("web:1"), "volumeClaimTemplates": [claim]}}));
    let mut controller = lab.reconcile();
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
        for pod in
            pods.iter().filter(|pod| pod["metadata"]["annotations"]["apps.kruise.io/inplace-update-grace"].is_string())
        {
            assert_eq!((image(pod), holds(pod, "InPlaceUpdateReady"), holds(pod, "Ready")), ("web:1", false, false));
        }
    });
    assert_eq!((identities(), lab.running("web:2").len()), (before, REPLICAS));
    for pod in lab.list(PODS) {
        let state: Value = serde_json::from_str(
            pod["metadata"]["annotations"]["apps.kruise.io/inplace-update-state"].as_str().unwrap(),
        )
        .unwrap();
        assert_eq!(state["lastContainerStatuses"], json!({"main": {"imageID": "id-web:1"}}));
        let reopened = &condition(&pod, "InPlaceUpdateReady").unwrap()["lastTransitionTime"];
        assert!((time(reopened) - time(&state["updateTimestamp"])).num_seconds() >= GRACE_SECONDS);
    }
    assert!(
        each(&lab.list("/api/v1/namespaces/shop/events"), "/reason").contains(&json!("SuccessfulUpdatePodInPlace"))
    );
}

fn recreate_with_surge(lab: &Lab) {
    let (old, mut most) = (each(&lab.list(CLAIMS), "/metadata/name"), 0);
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
    lab.rollscope.run("step cloneset/shop/web").refused("no pod left");
    let notes = lab.rollscope.item("pause cloneset/shop/web --reason canary")["notes"].clone();
    assert_eq!(notes[0], "Updates in place that have begun still finish.", "it should know whose controller runs");
    lab.edit(template("web:4"), json!({}));
    lab.run_until(0, |_| {});
    assert_eq!(lab.rollscope.item("step cloneset/shop/web --wave --dry-run")["moves"].as_array().unwrap().len(), 2);
    let moves = lab.rollscope.item("step cloneset/shop/web")["moves"].clone();
    lab.run_until(1, |_| {});
    assert_eq!(json!(lab.running("web:4")), moves);
    assert_eq!(lab.rollscope.item("get cloneset/shop/web")["phase"], "paused");
    lab.rollscope.run("resume cloneset/shop/web").ok();
    assert_eq!(strategy(), before);
    lab.run_until(REPLICAS, |_| {});
    lab.rollscope.run("wait cloneset/shop/web --timeout 2m").ok();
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
    let _controller = lab.reconcile();
    // The second edit is seen only by a later pass, so every write of the first has been made by then.
    for limit in [6, 7] {
        lab.server.patch(SET, &json!({"spec": {"revisionHistoryLimit": limit}}));
        lab.run_until(REPLICAS, |_| {});
    }
    assert_eq!((versions(), &lab.server.get(SET)["status"]["updateRevision"]), (before, &json!("web-5f7c9d8b44")));
}

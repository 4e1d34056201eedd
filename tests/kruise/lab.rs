//! The CloneSet `shop/web` on a real server, and rollscope with only the published roles.

use serde_json::{Value, json};

use super::kubelet::{self, PODS, image, name};
use crate::support::{Background, Rollscope, Server, eventually, grant_roles};

pub const SET: &str = "/apis/apps.kruise.io/v1beta1/namespaces/shop/clonesets/web";
pub const REVISIONS: &str = "/apis/apps/v1/namespaces/shop/controllerrevisions";
pub const CLAIMS: &str = "/api/v1/namespaces/shop/persistentvolumeclaims";

pub struct Lab {
    pub server: Server,
    pub viewer: Rollscope,
    pub operator: Rollscope,
}

/// As a person would write it: no defaults, and spellings that Go's types would change.
pub fn template(image: &str) -> Value {
    let container = json!({"name": "main", "image": image, "command": ["sh", "-c", "migrate && serve"], "args": [],
        "env": [{"name": "PASSWORD", "value": "hunter2"}, {"name": "PROXY", "value": ""}],
        "resources": {"requests": {"cpu": "0.5", "memory": "1024Mi"}, "limits": {"cpu": 2, "memory": "1.5Gi"}}});
    json!({"metadata": {"labels": {"app": "web"}, "annotations": {}}, "spec": {"containers": [container], "hostNetwork": false}})
}

pub fn each(objects: &[Value], pointer: &str) -> Vec<Value> {
    objects.iter().map(|object| object.pointer(pointer).cloned().unwrap_or_default()).collect()
}

pub fn time(value: &Value) -> chrono::DateTime<chrono::Utc> {
    value.as_str().unwrap().parse().unwrap()
}

pub fn is_in_grace(pod: &Value) -> bool {
    pod["metadata"]["annotations"]["apps.kruise.io/inplace-update-grace"].is_string()
}

pub fn update_state(pod: &Value) -> Value {
    serde_json::from_str(pod["metadata"]["annotations"]["apps.kruise.io/inplace-update-state"].as_str().unwrap())
        .unwrap()
}

impl Lab {
    pub fn on(server: Server) -> Self {
        grant_roles(&server, "viewer", &["viewer.yaml"]);
        grant_roles(&server, "operator", &["viewer.yaml", "operator.yaml"]);
        grant_roles(&server, "reconciler", &["reconciler-cloneset.yaml"]);
        let [viewer, operator] = ["viewer", "operator"].map(|user| Rollscope::using(&server.kubeconfig_of(user)));
        Self { server, viewer, operator }
    }

    pub fn create(&self, replicas: usize, template: &Value) {
        let claim = json!({"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
        self.server.create(&json!({"apiVersion": "apps.kruise.io/v1beta1", "kind": "CloneSet", "metadata": {"name": "web", "namespace": "shop"},
            "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": template, "volumeClaimTemplates": [claim]}}));
    }

    pub fn reconcile(&self, flags: &str) -> Background {
        Rollscope::using(&self.server.kubeconfig_of("reconciler"))
            .spawn(&format!("control --reconcile cloneset --headless --listen 127.0.0.1:0 {flags}"))
    }

    /// Those that are not being deleted.
    pub fn list(&self, path: &str) -> Vec<Value> {
        let all = self.server.get(path)["items"].as_array().unwrap().clone();
        all.into_iter().filter(|object| object["metadata"]["deletionTimestamp"].is_null()).collect()
    }

    pub fn edit(&self, template: Value, settings: Value) {
        self.server.patch(SET, &json!({"spec": {"template": template, "updateStrategy": {"rollingUpdate": settings}}}));
    }

    /// Plays the kubelet until the controller has seen the latest spec, and `holds` of the set and all its pods.
    #[track_caller]
    pub fn until(&self, what: &str, mut holds: impl FnMut(&Value, &[Value]) -> bool) {
        eventually(what, || {
            let set = self.server.get(SET);
            let pods = self.server.get(PODS)["items"].as_array().unwrap().clone();
            pods.iter().for_each(|pod| kubelet::tend(&self.server, pod));
            (holds(&set, &pods) && set["status"]["observedGeneration"] == set["metadata"]["generation"]).then_some(())
        });
    }

    /// Until the set rests with `updated` pods at its latest revision, checking the pods at each look.
    #[track_caller]
    pub fn run_until(&self, updated: usize, mut check: impl FnMut(&[Value])) {
        self.until(&format!("{updated} updated pods"), |set, pods| {
            check(&self.list(PODS));
            let status = &set["status"];
            let replicas = &set["spec"]["replicas"];
            *replicas == pods.len()
                && status["replicas"] == *replicas
                && status["availableReplicas"] == *replicas
                && status["updatedReplicas"] == updated
        });
    }

    pub fn running(&self, wanted: &str) -> Vec<Value> {
        self.list(PODS).iter().filter(|pod| image(pod) == wanted).map(|pod| name(pod).into()).collect()
    }
}

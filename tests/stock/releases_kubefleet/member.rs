//! A member with Kubernetes's own controllers and a stand-in kubelet: what it runs, and all that it was ever sent.

use std::{collections::BTreeMap, process::Command};

use rollscope::demo::{Application, Part};
use serde_json::{Value, json};

use crate::{
    kruise::kubelet::{self, holds, image},
    stock::{
        programs::Stock,
        rig::{items, text},
    },
    support::{Background, Server, server::program},
};

/// A version with this in it is a bad one. A pod with such an image never becomes ready, or fails if it is a Job's.
pub const BROKEN: &str = "broken";

pub struct Member {
    pub name: &'static str,
    region: &'static str,
    /// Of Jobs, Deployments and ConfigMaps, since before the first release.
    watches: [Background; 3],
    _controllers: Stock,
    pub server: Server,
}

impl Member {
    pub fn start(name: &'static str, region: &'static str, server: Server) -> Self {
        let watches = ["/apis/batch/v1/jobs", "/apis/apps/v1/deployments", "/api/v1/configmaps"].map(|path| {
            let mut kubectl = Command::new(program("kubectl"));
            kubectl.env_clear().env("KUBECONFIG", server.kubeconfig()).env("HOME", server.dir());
            Background::start(kubectl.args(["get", "--raw", &format!("{path}?watch=true&resourceVersion=0")])).quiet()
        });
        Self { name, region, watches, _controllers: Stock::controller_manager(&server), server }
    }

    /// A pod is given no node, so that the server deletes it with no kubelet's help.
    pub fn start_pods(&self) {
        for pod in items(&self.server, "/api/v1/pods?fieldSelector=status.phase=Pending") {
            let is_sound = !image(&pod).contains(BROKEN);
            let status = if pod["spec"]["restartPolicy"] == "Never" {
                json!({"phase": if is_sound { "Succeeded" } else { "Failed" }})
            } else {
                let ready = if is_sound { "True" } else { "False" };
                json!({"phase": "Running", "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": chrono::Utc::now()}]})
            };
            self.server.call("PATCH", &format!("{}/status", kubelet::path(&pod)), Some(&json!({"status": status})));
        }
    }

    fn events(watch: &Background, namespace: &str, word: &str) -> Vec<Value> {
        let log = watch.log();
        let own = format!(r#""namespace":"{namespace}""#);
        assert!(!log.contains(r#""type":"ERROR""#), "a watch has broken off: {log:.400}");
        let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let found = whole.filter(|line| line.contains(&own) && line.contains(word));
        found.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The name of every Job that was ever created, in order.
    pub fn jobs_created(&self, namespace: &str) -> Vec<String> {
        let added = Self::events(&self.watches[0], namespace, r#""type":"ADDED""#);
        added.iter().map(|event| text(&event["object"]["metadata"]["name"])).collect()
    }

    pub fn ever_had_a_bad_release(&self, namespace: &str) -> bool {
        self.watches.iter().any(|watch| !Self::events(watch, namespace, BROKEN).is_empty())
    }

    fn living(&self, path: &str) -> Vec<Value> {
        let mut all = items(&self.server, path);
        all.retain(|object| object["metadata"]["deletionTimestamp"].is_null());
        all
    }

    pub fn jobs(&self, namespace: &str) -> Vec<String> {
        let jobs = self.living(&format!("/apis/batch/v1/namespaces/{namespace}/jobs"));
        jobs.iter().map(|job| text(&job["metadata"]["name"])).collect()
    }

    pub fn has(&self, path: &str) -> bool {
        let (status, object) = self.server.call("GET", path, None);
        status == 200 && object["metadata"]["deletionTimestamp"].is_null()
    }

    /// The UID and the content of each object but the Jobs.
    pub fn objects(&self, namespace: &str) -> BTreeMap<String, Value> {
        let collections = [
            ("api/v1", "configmaps"),
            ("api/v1", "secrets"),
            ("api/v1", "services"),
            ("apis/apps/v1", "deployments"),
            ("apis/autoscaling/v2", "horizontalpodautoscalers"),
            ("apis/example.com/v1", "databases"),
        ];
        let mut objects = BTreeMap::new();
        for (root, plural) in collections {
            for object in self.living(&format!("/{root}/namespaces/{namespace}/{plural}")) {
                let metadata = &object["metadata"];
                let content = json!([metadata["uid"], metadata["labels"], object["spec"], object["data"]]);
                objects.insert(format!("{plural}/{}", text(&metadata["name"])), content);
            }
        }
        objects
    }

    /// How its settings and the pods of `web` differ from this release. `None` if they do not.
    pub fn departure_from(&self, release: &Application) -> Option<String> {
        let root = format!("/api/v1/namespaces/{}", release.name);
        let version = |part| release.version(part).unwrap();
        let describe = |pod: &Value| {
            let env = &pod["spec"]["containers"][0]["env"];
            json!([image(pod), env[0]["value"], env[1]["value"], holds(pod, "Ready")])
        };
        let pods: Vec<_> = self.living(&format!("{root}/pods?labelSelector=app=web")).iter().map(describe).collect();
        let settings = self.server.call("GET", &format!("{root}/configmaps/settings"), None).1;
        let found = json!({"settings": settings.pointer("/data/version"), "pods": pods});
        let image = format!("shop/{}:{}", release.name, version(Part::Image));
        let pod = json!([image, self.region, version(Part::Override), true]);
        let wanted = json!({"settings": version(Part::ConfigMap), "pods": [pod, pod, pod]});
        (found != wanted).then(|| format!("{} has {found}, and not {wanted}", self.name))
    }
}

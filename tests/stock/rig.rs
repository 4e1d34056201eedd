//! The stock hub agent on a real server, with stand-ins for its members.

use std::{cell::RefCell, collections::BTreeMap};

use chrono::{SecondsFormat, Utc};
use rollscope::demo::{Application, Delivery};
use serde_json::{Value, json};

use super::programs::{self, Stock};
use crate::support::{Background, Rollscope, Server, eventually, server_with};

pub const PLACEMENTS: &str = "/apis/placement.kubernetes-fleet.io/v1beta1";
pub const CLUSTERS: &str = "/apis/cluster.kubernetes-fleet.io/v1beta1";
pub const WEB: &str = "/apis/placement.kubernetes-fleet.io/v1beta1/clusterresourceplacements/web";
pub const SETTINGS: &str = "/api/v1/namespaces/shop/configmaps/settings";
/// A version that never becomes available.
pub const BAD: &str = "bad";
/// A version whose availability cannot be tracked.
pub const OPAQUE: &str = "opaque";

pub struct Hub {
    pub agent: Option<Stock>,
    loops: Option<Background>,
    pub server: Server,
    pub rollscope: Rollscope,
    /// A cluster, and a version that is unavailable there.
    pub sick: RefCell<Option<(&'static str, &'static str)>>,
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn items(server: &Server, path: &str) -> Vec<Value> {
    server.get(path)["items"].as_array().unwrap().clone()
}

/// Creates a MemberCluster, and gives the path of the InternalMemberCluster that the hub makes for it.
pub fn invite(hub: &Server, name: &str, heartbeat_seconds: u32) -> String {
    hub.create(&json!({"apiVersion": "cluster.kubernetes-fleet.io/v1beta1", "kind": "MemberCluster", "metadata": {"name": name},
        "spec": {"identity": {"kind": "User", "name": "agent"}, "heartbeatPeriodSeconds": heartbeat_seconds}}));
    let internal = format!("{CLUSTERS}/namespaces/fleet-member-{name}/internalmemberclusters/{name}");
    eventually(&internal, || (hub.call("GET", &internal, None).0 == 200).then_some(()));
    internal
}

fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true)
}

fn condition(name: &str, holds: bool, reason: &str, generation: &Value) -> Value {
    json!({"type": name, "status": if holds { "True" } else { "False" }, "reason": reason, "message": "",
        "observedGeneration": generation, "lastTransitionTime": now()})
}

/// The cluster of a Work, and the version in its ConfigMap.
fn placed(work: &Value) -> (String, String) {
    let manifests = work["spec"]["workload"]["manifests"].as_array().unwrap();
    let version = manifests.iter().map(|manifest| text(&manifest["data"]["version"])).collect();
    (text(&work["metadata"]["namespace"]).replace("fleet-member-", ""), version)
}

impl Hub {
    /// Places version `1` of a ConfigMap as the placement `web`.
    pub fn start(flags: &str, clusters: &[&str], policy: &Value, budget: &Value) -> Self {
        let mut hub = Self::on(programs::server());
        hub.agent = Some(Stock::hub_agent(&hub.server, flags));
        hub.placing(clusters, policy, budget)
    }

    /// The same with rollscope's own loops, which needs no stock program, and with the rest of the application.
    pub fn with_own_loops(clusters: &[&str], policy: &Value, budget: &Value) -> Self {
        let mut hub = Self::on(server_with(&["kubernetes-fleet.io"]));
        hub.add_application();
        hub.loops = Some(hub.rollscope.spawn("control --reconcile kubefleet --headless --listen 127.0.0.1:0"));
        hub.placing(clusters, policy, budget)
    }

    /// The stand-in members run nothing, so the config file says that the Job and the Database have no health.
    fn add_application(&mut self) {
        let application = Application::new("shop", Delivery::Rolling, "1");
        self.server.create(&application.definition());
        let is_the_rig_s =
            |object: &Value| object["kind"] == "ConfigMap" || object["kind"] == "ClusterResourcePlacement";
        for mut object in application.objects().into_iter().filter(|object| !is_the_rig_s(object)) {
            if let Some(placement) = object.pointer_mut("/spec/placement/name") {
                *placement = "web".into();
            }
            self.server.create(&object);
        }
        let rule =
            |(version, kind)| format!("[[health]]\napiVersion = '{version}'\nkind = '{kind}'\nnoHealth = true\n");
        let config = self.server.dir().join("rollscope.toml");
        std::fs::write(&config, [("batch/v1", "Job"), ("example.com/v1", "Database")].map(rule).concat()).unwrap();
        self.rollscope = self.rollscope.clone().with("ROLLSCOPE_CONFIG", config.display());
    }

    fn on(server: Server) -> Self {
        Self {
            agent: None,
            loops: None,
            rollscope: Rollscope::using(&server.kubeconfig()),
            server,
            sick: RefCell::default(),
        }
    }

    fn placing(self, clusters: &[&str], policy: &Value, budget: &Value) -> Self {
        let hub = self;
        clusters.iter().for_each(|name| hub.join(name));
        hub.server.create(
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "namespace": "shop"},
            "data": {"version": "1"}}),
        );
        hub.server.create(
            &json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ClusterResourcePlacement",
            "metadata": {"name": "web"}, "spec": {"policy": policy, "strategy": {"rollingUpdate": budget},
                "resourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": "shop"}]}}),
        );
        hub
    }

    pub fn join(&self, name: &str) {
        invite(&self.server, name, 600);
        self.heartbeats();
    }

    /// The scheduler passes over a cluster that has been silent for five minutes.
    pub fn heartbeats(&self) {
        for internal in items(&self.server, &format!("{CLUSTERS}/internalmemberclusters")) {
            let generation = &internal["metadata"]["generation"];
            let conditions = [("Joined", "InternalMemberClusterJoined"), ("Healthy", "InternalMemberClusterHealthy")]
                .map(|(name, reason)| condition(name, true, reason, generation));
            let agent = json!({"type": "MemberAgent", "lastReceivedHeartbeat": now(), "conditions": conditions});
            self.server.patch(
                &format!("{}/status", self.server.path_of(&internal)),
                &json!({"status": {"agentStatus": [agent]}}),
            );
        }
    }

    pub fn ship(&self, version: &str) {
        self.server.patch(SETTINGS, &json!({"data": {"version": version}}));
    }

    pub fn works(&self) -> Vec<Value> {
        items(&self.server, &format!("{PLACEMENTS}/works"))
    }

    pub fn bindings(&self) -> Vec<Value> {
        items(&self.server, &format!("{PLACEMENTS}/clusterresourcebindings"))
    }

    /// The version that each cluster has been sent.
    pub fn versions(&self) -> BTreeMap<String, String> {
        self.works().iter().map(placed).collect()
    }

    pub fn clusters_on(&self, version: &str) -> Vec<String> {
        self.versions().into_iter().filter(|(_, sent)| sent == version).map(|(cluster, _)| cluster).collect()
    }

    /// The clusters whose bindings have this condition, for their present spec.
    pub fn clusters_with(&self, name: &str, status: &str) -> Vec<String> {
        let has = |binding: &&Value| {
            binding["status"]["conditions"].as_array().into_iter().flatten().any(|one| {
                one["type"] == name
                    && one["status"] == status
                    && one["observedGeneration"] == binding["metadata"]["generation"]
            })
        };
        self.bindings().iter().filter(has).map(|binding| text(&binding["spec"]["targetCluster"])).collect()
    }

    /// Waits, and meanwhile stands in for the member agents.
    #[track_caller]
    pub fn until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        eventually(what, || {
            self.answer_all();
            holds().then_some(())
        });
    }

    /// Waits until `count` clusters, and no others, have this version and are available.
    #[track_caller]
    pub fn until_all_on(&self, version: &str, count: usize) {
        self.until(&format!("{count} clusters to run version {version}"), || {
            self.clusters_on(version).len() == count
                && self.bindings().len() == count
                && self.clusters_with("Available", "True").len() == count
        });
    }

    pub fn answer_all(&self) {
        self.works().iter().for_each(|work| self.answer(work));
    }

    fn answer(&self, work: &Value) {
        let (cluster, version) = placed(work);
        let up = version != BAD && *self.sick.borrow() != Some((&cluster, &version));
        let reason = match up {
            false => "SomeManifestsAreNotAvailable",
            true if version == OPAQUE => "SomeManifestsAreNotAvailabilityTrackable",
            true => "AllManifestsAvailable",
        };
        let metadata = &work["metadata"];
        let said = &work["status"]["conditions"][1];
        if said["observedGeneration"] != metadata["generation"] || said["reason"] != reason {
            let conditions = [("Applied", true, "AllManifestsApplied"), ("Available", up, reason)]
                .map(|(name, holds, reason)| condition(name, holds, reason, &metadata["generation"]));
            let patch = json!({"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": {"conditions": conditions}});
            self.server.call("PATCH", &format!("{}/status", self.server.path_of(work)), Some(&patch));
        }
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the plan ---\n{}", self.rollscope.run("plan").stdout);
        }
    }
}

/// As `eventually`, for what waits on a controller's own timers.
#[track_caller]
pub fn patiently<T>(what: &str, look: impl Fn() -> Option<T>) -> T {
    for _ in 0..240 {
        if let Some(found) = look() {
            return found;
        }
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    panic!("gave up waiting for {what}")
}

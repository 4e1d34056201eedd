//! How each system is started, and how a workload is placed and overridden in it.

use std::{env, fs, path::PathBuf, thread};

use rollscope::demo::{Application, Delivery};
use serde_json::{Value, json};

use super::{
    application::REGIONS,
    trial::{Trial, Workload},
};
use crate::{
    kruise::lab::Lab,
    stock::{
        karmada::{self, ControlPlane, POLICIES},
        kruise::manager,
        programs::{self, Stock},
        rig::{self, invite},
    },
    support::{Server, eventually},
};

const CLUSTERS: [&str; 2] = ["east", "west"];
const PLACEMENTS: &str = "placement.kubernetes-fleet.io/v1beta1";

pub trait System: Sync {
    fn hub(&self) -> &Server;
    fn members(&self) -> &[Server];
    /// In the order of `members`.
    fn names(&self) -> &[&str] {
        &CLUSTERS
    }
    fn reference(&self, trial: &Trial) -> String;
    fn place(&self, trial: &Trial);
    /// Sets the version on the first cluster.
    fn override_of(&self, trial: &Trial, version: &str) -> Value;

    fn delivery(&self) -> Delivery;
    fn reference_to_application(&self, name: &str) -> String;
    /// Where the hub keeps its members. `None` if it has none.
    fn clusters_path(&self) -> Option<String>;

    /// Installs the application's custom kind, and gives each member a region.
    fn prepare_for_applications(&self) {
        let Some(clusters) = self.clusters_path() else { return };
        let definition = [Application::new("any", self.delivery(), "any").definition()];
        self.hub().establish(&definition);
        for ((name, region), member) in self.names().iter().zip(REGIONS.iter().cycle()).zip(self.members()) {
            member.establish(&definition);
            self.hub().patch(&format!("{clusters}/{name}"), &json!({"metadata": {"labels": {"region": region}}}));
        }
    }

    /// With the default retries, a Job takes ten minutes to fail.
    fn objects_of(&self, release: &Application) -> Vec<Value> {
        let mut objects = release.objects();
        let jobs = objects.iter_mut().filter(|object| object["kind"] == "Job");
        jobs.for_each(|job| job["spec"]["backoffLimit"] = 0.into());
        objects
    }

    fn clone_set_api(&self) -> &'static str {
        manager::BETA
    }

    fn workloads(&self) -> &'static [Workload] {
        &[Workload::Deployment, Workload::StatefulSet, Workload::Job, Workload::ConfigMap]
    }

    /// The hub's, joined by a context for each member.
    fn kubeconfig(&self) -> PathBuf {
        let own = |(name, member): (&&str, &Server)| {
            let path = member.dir().join(format!("{name}.kubeconfig"));
            let cluster = json!({"server": format!("https://127.0.0.1:{}", member.port()), "certificate-authority": member.dir().join("certs/apiserver.crt")});
            let config = json!({"clusters": [{"name": name, "cluster": cluster}], "users": [{"name": name, "user": {"token": member.admin_token()}}],
                "contexts": [{"name": name, "context": {"cluster": name, "user": name}}]});
            fs::write(&path, config.to_string()).unwrap();
            path
        };
        env::join_paths([self.hub().kubeconfig()].into_iter().chain(self.names().iter().zip(self.members()).map(own)))
            .unwrap()
            .into()
    }

    fn can_judge(&self, _: Workload) -> bool {
        true
    }

    /// Less than a slow release of three pods takes, so that only its progress keeps it from being stuck.
    fn stuck_after(&self) -> u32 {
        25
    }
}

fn start_members(count: usize, start: fn() -> Server) -> Vec<Server> {
    thread::scope(|scope| {
        let starting: Vec<_> = (0..count).map(|_| scope.spawn(start)).collect();
        starting.into_iter().map(|started| started.join().unwrap()).collect()
    })
}

fn metadata(trial: &Trial) -> Value {
    json!({"name": "web", "namespace": trial.namespace})
}

pub struct Karmada {
    _controllers: Vec<Stock>,
    plane: ControlPlane,
    members: Vec<Server>,
    names: &'static [&'static str],
}

impl Karmada {
    pub fn start() -> Self {
        Self::of(&CLUSTERS)
    }

    pub fn of(names: &'static [&'static str]) -> Self {
        let members = start_members(names.len(), Server::bare);
        let mut plane = ControlPlane::start();
        plane.server.start_garbage_collector();
        names.iter().zip(&members).for_each(|(name, member)| plane.join(name, member));
        Self { _controllers: members.iter().map(Stock::controller_manager).collect(), plane, members, names }
    }

    fn selectors(trial: &Trial) -> Value {
        let manifest = trial.manifest("");
        json!([{"apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "name": "web"}])
    }
}

impl System for Karmada {
    fn hub(&self) -> &Server {
        &self.plane.server
    }

    fn members(&self) -> &[Server] {
        &self.members
    }

    fn names(&self) -> &[&str] {
        self.names
    }

    fn delivery(&self) -> Delivery {
        Delivery::Karmada
    }

    fn reference_to_application(&self, name: &str) -> String {
        format!("pp/{name}/{name}")
    }

    fn clusters_path(&self) -> Option<String> {
        Some(karmada::CLUSTERS.to_owned())
    }

    fn reference(&self, trial: &Trial) -> String {
        format!("karmada/{}/web-{:?}", trial.namespace, trial.workload).to_lowercase()
    }

    fn place(&self, trial: &Trial) {
        self.hub().create(&json!({"apiVersion": POLICIES, "kind": "PropagationPolicy", "metadata": metadata(trial),
            "spec": {"resourceSelectors": Self::selectors(trial), "placement": {"clusterAffinity": {"clusterNames": CLUSTERS}}}}));
    }

    fn override_of(&self, trial: &Trial, version: &str) -> Value {
        let overriders =
            json!({"plaintext": [{"operator": "replace", "path": trial.version_path(), "value": version}]});
        json!({"apiVersion": POLICIES, "kind": "OverridePolicy", "metadata": metadata(trial), "spec": {"resourceSelectors": Self::selectors(trial),
            "overrideRules": [{"targetCluster": {"clusterNames": [CLUSTERS[0]]}, "overriders": overriders}]}})
    }
}

pub struct KubeFleet {
    _programs: Vec<Stock>,
    hub: Server,
    members: Vec<Server>,
    names: &'static [&'static str],
}

impl KubeFleet {
    /// `delays` are flags of the hub agent.
    pub fn start(delays: &str) -> Self {
        Self::of(&CLUSTERS, delays)
    }

    pub fn of(names: &'static [&'static str], delays: &str) -> Self {
        let members = start_members(names.len(), programs::server);
        let hub = programs::server();
        let mut programs = vec![Stock::hub_agent(&hub, delays)];
        for (name, member) in names.iter().zip(&members) {
            invite(&hub, name, 20);
            programs.extend([Stock::member_agent(name, &hub, member), Stock::controller_manager(member)]);
        }
        for name in names {
            eventually(&format!("{name} to join"), || {
                let conditions =
                    hub.get(&format!("{}/memberclusters/{name}", rig::CLUSTERS))["status"]["conditions"].take();
                conditions
                    .as_array()?
                    .iter()
                    .any(|one| one["type"] == "Joined" && one["status"] == "True")
                    .then_some(())
            });
        }
        Self { _programs: programs, hub, members, names }
    }
}

impl System for KubeFleet {
    fn hub(&self) -> &Server {
        &self.hub
    }

    fn members(&self) -> &[Server] {
        &self.members
    }

    fn names(&self) -> &[&str] {
        self.names
    }

    fn delivery(&self) -> Delivery {
        Delivery::Rolling
    }

    fn reference_to_application(&self, name: &str) -> String {
        format!("crp/{name}")
    }

    fn clusters_path(&self) -> Option<String> {
        Some(format!("{}/memberclusters", rig::CLUSTERS))
    }

    fn reference(&self, trial: &Trial) -> String {
        format!("crp/{}", trial.namespace)
    }

    fn place(&self, trial: &Trial) {
        let strategy = json!({"rollingUpdate": {"maxUnavailable": 1, "unavailablePeriodSeconds": 1}});
        self.hub.create(&json!({"apiVersion": PLACEMENTS, "kind": "ClusterResourcePlacement", "metadata": {"name": trial.namespace},
            "spec": {"strategy": strategy, "resourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": trial.namespace}]}}));
    }

    fn override_of(&self, trial: &Trial, version: &str) -> Value {
        let manifest = trial.manifest("");
        let group = manifest["apiVersion"].as_str().unwrap().trim_end_matches("v1").trim_end_matches('/');
        let cluster = json!({"labelSelector": {"matchLabels": {"kubernetes-fleet.io/member-name": CLUSTERS[0]}}});
        let rule = json!({"clusterSelector": {"clusterSelectorTerms": [cluster]},
            "jsonPatchOverrides": [{"op": "replace", "path": trial.version_path(), "value": version}]});
        json!({"apiVersion": PLACEMENTS, "kind": "ResourceOverride", "metadata": metadata(trial), "spec": {"policy": {"overrideRules": [rule]},
            "placement": {"name": trial.namespace},
            "resourceSelectors": [{"group": group, "version": "v1", "kind": manifest["kind"], "name": "web"}]}})
    }

    fn can_judge(&self, workload: Workload) -> bool {
        workload != Workload::Job
    }

    /// The hub hears nothing of a workload's pods until all are available, so this must cover a whole cluster's update.
    fn stuck_after(&self) -> u32 {
        75
    }
}

pub struct Kruise {
    _manager: Stock,
    lab: Lab,
}

impl Kruise {
    pub fn start() -> Self {
        let lab = manager::lab();
        Self { _manager: manager::install(&lab), lab }
    }
}

impl System for Kruise {
    fn hub(&self) -> &Server {
        &self.lab.server
    }

    fn members(&self) -> &[Server] {
        std::slice::from_ref(&self.lab.server)
    }

    fn delivery(&self) -> Delivery {
        Delivery::CloneSet
    }

    fn reference_to_application(&self, name: &str) -> String {
        format!("cloneset/{name}/web")
    }

    fn clusters_path(&self) -> Option<String> {
        None
    }

    fn kubeconfig(&self) -> PathBuf {
        self.hub().kubeconfig()
    }

    fn objects_of(&self, release: &Application) -> Vec<Value> {
        let mut objects = release.objects();
        objects.retain(|object| object["kind"] != "Database");
        let is_alpha = self.clone_set_api() == manager::ALPHA;
        for set in objects.iter_mut().filter(|object| is_alpha && object["kind"] == "CloneSet") {
            set["apiVersion"] = manager::ALPHA.into();
            set["spec"]["updateStrategy"] = json!({"type": "InPlaceIfPossible", "maxUnavailable": 1});
        }
        objects
    }

    fn clone_set_api(&self) -> &'static str {
        if manager::serves_beta(&self.lab) { manager::BETA } else { manager::ALPHA }
    }

    fn reference(&self, trial: &Trial) -> String {
        format!("cloneset/{}/web", trial.namespace)
    }

    fn place(&self, _: &Trial) {}

    fn override_of(&self, _: &Trial, _: &str) -> Value {
        unreachable!("a CloneSet has no overrides")
    }

    fn workloads(&self) -> &'static [Workload] {
        &[Workload::CloneSet]
    }
}

//! One run's fleet, in virtual time, with the judge watching every target.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use futures::{StreamExt, stream};
use rollscope::{
    api::{Change, Key, Kind, Name, Query, kubefleet::Binding, time},
    cluster::{Clock, Reader, embedded::Embedded},
    demo::{Application, Delivery, Rig, Scenario, Settings},
};
use serde_json::{Value, json};

use super::{
    judge::{EARLIER, Judge},
    plot::Plot,
    targets,
};

pub const NAME: &str = "shop";
pub const CLUSTERS: [&str; 4] = ["canary", "prod-1", "prod-2", "prod-3"];

pub struct World {
    pub plot: Plot,
    pub rig: Rig,
    pub hub: Arc<Embedded>,
    pub application: Application,
    judge: Mutex<Judge>,
    /// The KubeFleet bindings that an action has moved, each with the generation that it left.
    pub moved_by_us: Mutex<BTreeSet<(Name, i64)>>,
}

pub async fn wait(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

fn labels(position: usize) -> Value {
    json!({"env": if position == 0 { "canary" } else { "prod" }, "region": if position < 2 { "eu" } else { "us" }})
}

impl World {
    /// The clusters are there, and the application is not.
    pub fn new(plot: Plot) -> Arc<Self> {
        let opening = time::parse("2026-03-02T10:00:00Z").unwrap();
        let clock = Clock::starting_at(opening, 1.0);
        let clusters = CLUSTERS[..plot.targets].iter().enumerate();
        let mut scenario = json!({"description": "", "snapshotDelays": true});
        if matches!(plot.delivery, Delivery::Rolling | Delivery::Staged) {
            let member = |(position, name)| json!({"name": name, "labels": labels(position), "startSeconds": 4});
            scenario["clusters"] = clusters.clone().map(member).collect();
        }
        let scenario = Scenario::parse("simulation", &scenario.to_string()).unwrap();
        let rig = Rig::start(&scenario, Settings { seed: plot.seed, speed: 1.0, opening }, clock.clone()).unwrap();
        let world = Arc::new(Self {
            hub: rig.hub_server(),
            rig,
            application: Application::new(NAME, plot.delivery, EARLIER),
            judge: Mutex::new(Judge::new(plot.clone(), clock)),
            moved_by_us: Mutex::default(),
            plot,
        });
        if world.plot.delivery == Delivery::CloneSet {
            tokio::spawn(world.clone().watch(None));
            return world;
        }
        for (position, name) in clusters {
            if world.plot.delivery == Delivery::Karmada {
                let cluster = json!({
                    "apiVersion": Kind::KarmadaCluster.api_version(), "kind": "Cluster",
                    "metadata": {"name": name, "labels": labels(position)},
                    "status": {"conditions": [{"type": "Ready", "status": "True"}]},
                });
                world.hub.load(&cluster).unwrap();
            }
            tokio::spawn(world.clone().watch(Some((*name).into())));
        }
        world
    }

    pub fn judge(&self) -> MutexGuard<'_, Judge> {
        self.judge.lock().unwrap()
    }

    /// Whether the targets come to be so within this many seconds.
    pub async fn within(&self, seconds: u64, is_so: impl Fn(&Judge) -> bool) -> bool {
        for _ in 0..seconds {
            if is_so(&self.judge()) {
                return true;
            }
            wait(1).await;
        }
        false
    }

    /// The `maxUnavailable` that the controller obeys now.
    pub fn live_budget(&self) -> Option<u64> {
        let (kind, key, strategy) = match self.plot.delivery {
            Delivery::Rolling => (Kind::ClusterPlacement, Key::global(NAME), "strategy"),
            Delivery::CloneSet => (Kind::CloneSet, Key::new(NAME, "web"), "updateStrategy"),
            Delivery::Staged | Delivery::Karmada => return None,
        };
        Some(self.hub.get_now(kind, &key)?["spec"][strategy]["rollingUpdate"]["maxUnavailable"].as_u64().unwrap_or(0))
    }

    /// Whether KubeFleet's controller moved this cluster while the placement was paused.
    fn has_leaked(&self, cluster: &Name) -> bool {
        if self.plot.delivery != Delivery::Rolling || self.live_budget() != Some(0) {
            return false;
        }
        let moved_by_us = self.moved_by_us.lock().unwrap();
        let bindings = self.hub.list_now(&Query::all(Kind::ClusterBinding));
        bindings.iter().filter_map(|record| record.as_model::<Binding>()).any(|binding| {
            binding.cluster() == cluster && !moved_by_us.contains(&(binding.meta.name.clone(), binding.meta.generation))
        })
    }

    /// Tells the judge of everything that a member is given. Without a member, it watches the pods on the hub.
    async fn watch(self: Arc<Self>, member: Option<Name>) {
        let mut changes = match &member {
            Some(name) => {
                let server = self.rig.member_server(name);
                stream::select_all(targets::KINDS.map(|kind| server.watch(Query::all(kind).full()))).boxed()
            }
            None => self.hub.watch(Query::all(Kind::Pod).full()),
        };
        while let Some(change) = changes.next().await {
            let (records, exists) = match change {
                Change::Listed(records) => (records, true),
                Change::Upserted(record) => (vec![record], true),
                Change::Deleted(record) => (vec![record], false),
                Change::Resumed | Change::Interrupted(_) => continue,
            };
            let mut judge = self.judge();
            for record in records {
                let name = member.as_ref().unwrap_or(&record.meta().name);
                let target = judge.targets.entry(name.clone()).or_default();
                let was_ready = target.is_ready();
                if exists {
                    for piece in target.store(&record) {
                        judge.received(name, &piece, was_ready, self.has_leaked(name));
                    }
                } else if member.is_some() {
                    target.remove(&record);
                } else {
                    judge.targets.remove(name);
                }
            }
        }
    }
}

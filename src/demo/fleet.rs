//! The demo's clusters, and the schedule of the scenario's events.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use serde_json::json;
use tokio::{runtime::Handle, sync::watch, task::AbortHandle};

use super::{
    Scenario, Settings,
    application::Application,
    edits::{self, Outcome},
    karmada::{self, MemberServers},
    pipeline::Job,
    scenario::{ClusterSpec, Event, EventAction},
    workloads::{self, Workloads},
};
use crate::{
    agent::Agent,
    api::{Key, Kind, Name, Problem, RolloutKind, RolloutRef, Time, Write, time},
    cluster::{Clock, Cluster, embedded::Embedded},
    engine::{Engine, Loop},
    systems::kubefleet::decide::hub::Pacing,
};

const HEARTBEAT_SECONDS: i64 = 60;
const MAX_HISTORY: usize = 50;

pub struct Member {
    pub spec: ClusterSpec,
    pub server: Arc<Embedded>,
    agent: Option<AbortHandle>,
    _workloads: Engine,
}

impl Member {
    pub fn has_agent(&self) -> bool {
        self.agent.is_some()
    }

    pub fn is_broken(&self) -> bool {
        self.server.get_now(Kind::Node, &Key::global(workloads::NODE)).is_some_and(|node| !workloads::is_ready(&node))
    }
}

pub struct Fleet {
    pub hub: Arc<Embedded>,
    pub members: BTreeMap<Name, Member>,
    karmada: MemberServers,
    pacing: Pacing,
    /// By time, and then in the order of the scenario's file.
    pub schedule: BTreeMap<(Time, usize), Event>,
    /// Newest first.
    pub history: VecDeque<(Time, Outcome)>,
    pub first_failure: Option<String>,
    pub changed: watch::Sender<()>,
    pub clock: Clock,
    runtime: Handle,
}

#[derive(Clone)]
pub struct SharedFleet(Arc<Mutex<Fleet>>);

impl SharedFleet {
    pub fn lock(&self) -> MutexGuard<'_, Fleet> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Fleet {
    /// The members run on the runtime that this is called in.
    pub fn assemble(
        scenario: &Scenario,
        settings: Settings,
        hub: Arc<Embedded>,
        clock: Clock,
    ) -> Result<SharedFleet, Problem> {
        let schedule = scenario
            .events
            .iter()
            .enumerate()
            .map(|(order, event)| ((time::after(settings.opening, event.at.into()), order), event.clone()))
            .collect();
        let karmada = MemberServers::new(clock.clone());
        tokio::spawn(karmada::execute(hub.clone(), karmada.clone(), clock.clone()));
        let mut fleet = Self {
            hub,
            members: BTreeMap::new(),
            karmada,
            pacing: scenario.pacing(),
            schedule,
            history: VecDeque::new(),
            first_failure: None,
            changed: watch::Sender::new(()),
            clock,
            runtime: Handle::current(),
        };
        let mut seeds = fastrand::Rng::with_seed(settings.seed);
        for spec in &scenario.clusters {
            fleet.add(spec, seeds.u64(..)).map_err(|why| {
                Problem::new(
                    format!("the scenario cannot add the cluster {}: {why}", spec.name),
                    "give each cluster a name of its own, in lower case",
                )
            })?;
        }
        Ok(SharedFleet(Arc::new(Mutex::new(fleet))))
    }

    fn add(&mut self, spec: &ClusterSpec, seed: u64) -> Outcome {
        let server = Embedded::new(self.clock.clone(), seed);
        server.serve(Application::custom_kind());
        let member_cluster = json!({"metadata": {"labels": spec.labels}, "spec": {"heartbeatPeriodSeconds": HEARTBEAT_SECONDS, "identity": {"kind": "User", "name": spec.name}}});
        let create =
            Write::create(Kind::MemberCluster, Key::global(&spec.name), member_cluster, "the scenario lists it");
        self.hub
            .write_now(&create)
            .and_then(|_| server.load(&workloads::node(true)))
            .map_err(|failure| failure.to_string())?;
        let stand_in = Loop::new("workloads", Workloads { start_seconds: spec.start_seconds.into(), seed });
        let workloads = Engine::spawn(&Cluster::new(server.clone(), self.clock.clone()), &[stand_in], seed);
        self.members
            .insert(spec.name.clone(), Member { spec: spec.clone(), server, agent: None, _workloads: workloads });
        self.heal(&spec.name)
    }

    /// Returns the events that are for the pipeline.
    pub fn play_due_events(&mut self) -> Vec<Job> {
        let now = self.clock.now();
        let mut jobs = Vec::new();
        while let Some(due) = self.schedule.first_entry().filter(|entry| entry.key().0 <= now) {
            let ((at, order), event) = due.remove_entry();
            match self.play(&event, &mut jobs) {
                Ok(_) if event.note.is_none() && matches!(event.action, EventAction::Create(_)) => {}
                Ok(done) => self.record(Ok(event.note.clone().unwrap_or(done))),
                Err(why) => {
                    let failure = format!("{}: {why}", event.title());
                    self.first_failure.get_or_insert_with(|| failure.clone());
                    self.record(Err(failure));
                }
            }
            if let Some(every) = event.every {
                self.schedule.insert((time::after(at, every.get().into()), order), event);
            }
        }
        jobs
    }

    fn play(&mut self, event: &Event, jobs: &mut Vec<Job>) -> Outcome {
        let cluster = event.cluster.clone().unwrap_or_default();
        let server = self.members.get(&cluster).map_or(&self.hub, |member| &member.server);
        let done = |_| format!("Carried out: {}", event.title());
        match &event.action {
            EventAction::Create(object) => {
                server.load(object).map(drop).map_err(|failure| failure.to_string()).map(done)
            }
            EventAction::Patch(patch) => edits::patch(server, patch).map(done),
            EventAction::Delete(object) => edits::delete(server, object).map(done),
            EventAction::Ship(rollout) => self.ship(&edits::resolve(&self.hub, rollout)?, ""),
            EventAction::ShipBroken(rollout) => self.ship(&edits::resolve(&self.hub, rollout)?, "-typo"),
            EventAction::ShipBuggy(rollout) => self.ship(&edits::resolve(&self.hub, rollout)?, "-buggy"),
            EventAction::ShipCrashing(rollout) => self.ship(&edits::resolve(&self.hub, rollout)?, "-crash"),
            EventAction::Pause(rollout) => {
                edits::resolve(&self.hub, rollout).map(|rollout| jobs.push(Job::Pause(rollout))).map(done)
            }
            EventAction::Promote(rollout) => {
                edits::resolve(&self.hub, rollout).map(|rollout| jobs.push(Job::Promote(rollout))).map(done)
            }
            EventAction::Release(release) => {
                jobs.push(Job::Release(Application::new(&release.name, release.delivery, &release.version)));
                Ok(done(()))
            }
            EventAction::Drift(rollout) => {
                self.cause_drift(&edits::resolve(&self.hub, rollout)?, event.cluster.as_ref())
            }
            EventAction::Break => self.break_nodes(&cluster),
            EventAction::StopAgent => self.stop_agent(&cluster),
            EventAction::Heal => self.heal(&cluster),
        }
    }

    pub fn record(&mut self, outcome: Outcome) {
        self.history.push_front((self.clock.now(), outcome));
        self.history.truncate(MAX_HISTORY);
        self.changed.send_replace(());
    }

    fn member(&mut self, name: &Name) -> Result<&mut Member, String> {
        self.members.get_mut(name).ok_or_else(|| format!("{name} is not one of the demo's KubeFleet members"))
    }

    pub fn is_kubefleet_member(&self, cluster: &Name) -> bool {
        self.members.contains_key(cluster)
    }

    /// The server of a KubeFleet member, or else of a Karmada one.
    pub fn server_of(&self, cluster: &Name) -> Arc<Embedded> {
        self.members.get(cluster).map_or_else(|| self.karmada.get(cluster), |member| member.server.clone())
    }

    pub fn ship(&self, rollout: &RolloutRef, tag_suffix: &str) -> Outcome {
        match self.pacing {
            Pacing::Prompt => edits::ship(&self.hub, rollout, tag_suffix),
            // A run that followed the edit at once would take the old snapshot.
            Pacing::Stock => edits::raise_version(&self.hub, rollout, tag_suffix),
        }
    }

    pub fn cause_drift(&self, rollout: &RolloutRef, cluster: Option<&Name>) -> Outcome {
        match rollout.kind {
            RolloutKind::ClusterPlacement | RolloutKind::Placement => {
                edits::cause_drift(&self.hub, |name| Some(&*self.members.get(name)?.server), rollout, cluster)
            }
            RolloutKind::CloneSet => Err(format!("{rollout} is placed on no other cluster, so it cannot drift")),
            _ => edits::set_image_by_hand(&self.hub, |name| self.karmada.get(name), rollout, cluster),
        }
    }

    pub fn break_nodes(&mut self, name: &Name) -> Outcome {
        edits::patch(&self.member(name)?.server, &workloads::node(false))?;
        Ok(format!("Broke {name}: its nodes are down"))
    }

    /// Aborts the agent without letting it tell the hub, as a crash would.
    fn stop_agent(&mut self, name: &Name) -> Outcome {
        self.member(name)?.agent.take().inspect(AbortHandle::abort);
        Ok(format!("The agent on {name} has died"))
    }

    pub fn heal(&mut self, name: &Name) -> Outcome {
        let hub = Cluster::new(self.hub.clone(), self.clock.clone());
        let runtime = self.runtime.clone();
        let member = self.member(name)?;
        edits::patch(&member.server, &workloads::node(true))?;
        if member.agent.is_none() {
            let cluster = Cluster::new(member.server.clone(), hub.clock.clone());
            let agent = Agent { name: name.clone(), hub, member: cluster, instance: "demo".to_owned() };
            member.agent = Some(runtime.spawn(agent.run(std::future::pending())).abort_handle());
        }
        Ok(format!("Healed {name}: its nodes and its agent are running"))
    }
}

//! A scenario's hub and members, with every loop and stand-in running. Whoever starts it keeps the time.

use std::sync::Arc;

use super::{
    application::Application,
    fleet::{Fleet, SharedFleet},
    karmada::StandIns,
    kubelet::Kubelet,
    pods::{DemoMembers, Pods, WithLogs},
    runs::Runs,
    scenario::{Scenario, Settings},
};
use crate::{
    api::{Kind, Name, Problem, kubefleet::staged::strategy_kind},
    cluster::{Clock, Cluster, MemberWriters, Members, embedded::Embedded},
    engine::{Engine, Loop},
    systems::{karmada::decide::Descheduler, kruise::decide::CloneSets, kubefleet::decide::hub::Hub},
};

pub struct Rig {
    pub hub: Cluster,
    pub(super) fleet: SharedFleet,
    pub(super) engine: Engine,
    /// The stand-ins have their own engine, so they stay out of the journal and run while the loops are frozen.
    pub(super) stand_ins: Engine,
}

impl Rig {
    /// Everything runs on the runtime that this is called in. It creates the scenario's clusters and plays no event.
    pub fn start(scenario: &Scenario, settings: Settings, clock: Clock) -> Result<Self, Problem> {
        let server = Embedded::new(clock.clone(), settings.seed);
        for kind in [Kind::Estimate, strategy_kind(false), strategy_kind(true), Application::custom_kind()] {
            server.serve(kind);
        }
        let hub = Cluster::new(server.clone(), clock.clone());
        let pacing = scenario.pacing();
        let loops = [
            Loop::new("kubefleet", Hub { has_run_controller: true, pacing }),
            Loop::new("descheduler", Descheduler),
            Loop::new("cloneset", CloneSets),
        ];
        let engine = Engine::spawn(&hub, &loops, settings.seed);
        let stand_ins =
            [Loop::new("kubelet", Kubelet), Loop::new("karmada", StandIns), Loop::new("runs", Runs { pacing })];
        let stand_ins = Engine::spawn(&hub, &stand_ins, settings.seed);
        let hub = Cluster { reader: Arc::new(WithLogs::new(server.clone(), Pods::Stored, clock.clone())), ..hub };
        let fleet = Fleet::assemble(scenario, settings, server, clock)?;
        Ok(Self { hub, fleet, engine, stand_ins })
    }

    pub fn hub_server(&self) -> Arc<Embedded> {
        self.fleet.lock().hub.clone()
    }

    pub fn member_server(&self, cluster: &Name) -> Arc<Embedded> {
        self.fleet.lock().server_of(cluster)
    }

    pub fn members(&self) -> Arc<dyn Members> {
        Arc::new(DemoMembers(self.fleet.clone()))
    }

    pub fn member_writers(&self) -> Arc<dyn MemberWriters> {
        Arc::new(DemoMembers(self.fleet.clone()))
    }

    /// Takes a KubeFleet member's nodes down.
    pub fn break_nodes(&self, cluster: &Name) -> Result<(), String> {
        self.fleet.lock().break_nodes(cluster).map(drop)
    }
}

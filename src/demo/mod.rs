//! An embedded fleet to try everything on: scenarios, and stand-ins for kubelets and workload controllers.

mod application;
mod containers;
mod databases;
mod edits;
mod error_rate;
mod fleet;
mod jobs;
mod karmada;
mod kubelet;
mod made_up_pods;
mod panel;
mod pipeline;
mod pods;
mod rig;
mod runs;
mod scenario;
mod simulation;
mod workloads;

use std::{
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

pub use application::{Application, Delivery, Part};
use chrono::TimeDelta;
pub use rig::Rig;
pub use scenario::{SPEEDS, Scenario, Settings};
use tokio::sync::oneshot;

use self::{panel::DemoPanel, simulation::Simulation};
use crate::{
    actions::promote::Check,
    api::Problem,
    cluster::{Cluster, MemberWriters, Members},
    observe::{Panel, reconciler::Reconciler},
};

/// Time moves in fixed steps at any speed, so that a seed repeats a run.
const TICK: TimeDelta = TimeDelta::milliseconds(250);

/// A running fleet. It stops when this and its panels are dropped.
pub struct Demo {
    pub hub: Cluster,
    pub panels: Vec<Arc<dyn Panel>>,
    pub reconciler: Arc<dyn Reconciler>,
    pub members: Arc<dyn Members>,
    pub member_writers: Arc<dyn MemberWriters>,
    pub checks: Vec<Arc<dyn Check>>,
}

impl Demo {
    /// Returns once the scenario's warm-up has been played.
    pub async fn start(scenario: Scenario, settings: Settings) -> Result<Self, Problem> {
        let (started, result) = oneshot::channel();
        thread::spawn(move || match Simulation::warmed_up(&scenario, settings) {
            Err(problem) => drop(started.send(Err(problem))),
            Ok(simulation) => {
                let panel = Arc::new(DemoPanel::new(scenario.description, settings, simulation.fleet.clone()));
                let watched = Arc::downgrade(&panel);
                let hub = simulation.hub.clone();
                let reconciler = simulation.engine.reconciler();
                let members = simulation.members();
                let checks = simulation.checks();
                let _ = started.send(Ok(Self {
                    hub,
                    panels: vec![panel],
                    reconciler,
                    members,
                    member_writers: simulation.member_writers(),
                    checks,
                }));
                keep_time(&simulation, &watched);
            }
        });
        result.await.unwrap_or_else(|_| {
            Err(Problem::new("the demo's fleet stopped while starting", "please report this as a bug"))
        })
    }
}

/// Advances the clock a tick at a time. On a slow machine it slows down too, so nothing times out.
fn keep_time(simulation: &Simulation, panel: &Weak<DemoPanel>) {
    while let Some(speed) = panel.upgrade().map(|panel| panel.speed()) {
        let length = TICK.to_std().unwrap_or(Duration::ZERO).div_f64(speed);
        simulation.advance_slowly(TICK, length);
    }
}

#[cfg(test)]
mod tests;

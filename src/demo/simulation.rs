//! Runs a fleet on one thread, and advances its clock only when every loop and agent is idle.

use std::{sync::Arc, time::Duration};

use chrono::TimeDelta;
use tokio::{runtime::Runtime, sync::Notify};

use super::{
    Scenario, Settings, error_rate::ErrorRate, fleet::SharedFleet, pipeline::Job, pods::DemoMembers, rig::Rig,
};
use crate::{
    actions::{Operator, promote::Check},
    api::{Problem, time},
    cluster::{Clock, Cluster, MemberWriters, Members},
    engine::Engine,
};

const WARM_UP_STEP: TimeDelta = TimeDelta::seconds(1);
/// The journal describes the writes of this last part of the warm-up. It keeps few of the earlier ones.
const DESCRIBED_WARM_UP: TimeDelta = TimeDelta::seconds(90);
/// The longest wait for the loops to become idle, so that a busy loop cannot stop the clock.
const LONGEST_STEP: Duration = Duration::from_secs(30);

const STUCK_AFTER: i64 = 60;

pub struct Simulation {
    pub hub: Cluster,
    pub fleet: SharedFleet,
    pub engine: Engine,
    _stand_ins: Engine,
    at_rest: Arc<Notify>,
    pub runtime: Runtime,
}

impl Simulation {
    pub fn warmed_up(scenario: &Scenario, settings: Settings) -> Result<Self, Problem> {
        let simulation = Self::new(scenario, settings)?;
        while simulation.hub.clock.now() < settings.opening {
            if settings.opening - simulation.hub.clock.now() <= DESCRIBED_WARM_UP {
                simulation.engine.reconciler();
            }
            simulation.advance(WARM_UP_STEP);
            if let Some(failure) = simulation.fleet.lock().first_failure.clone() {
                return Err(Problem::new(
                    format!("the scenario cannot {failure}"),
                    "correct that object or event in the scenario's file",
                ));
            }
        }
        Ok(simulation)
    }

    fn new(scenario: &Scenario, settings: Settings) -> Result<Self, Problem> {
        let at_rest = Arc::new(Notify::new());
        let signal = at_rest.clone();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .on_thread_park(move || signal.notify_waiters())
            .build()
            .map_err(|error| {
                Problem::new(format!("cannot start the demo's fleet: {error}"), "check this process's resource limits")
            })?;
        let entered = runtime.enter();
        let clock = Clock::stopped_at(time::after(settings.opening, -i64::from(scenario.warm_up) - 1));
        let Rig { hub, fleet, engine, stand_ins } = Rig::start(scenario, settings, clock)?;
        drop(entered);
        Ok(Self { hub, fleet, engine, _stand_ins: stand_ins, at_rest, runtime })
    }

    pub fn member_writers(&self) -> Arc<dyn MemberWriters> {
        Arc::new(DemoMembers(self.fleet.clone()))
    }

    pub fn members(&self) -> Arc<dyn Members> {
        Arc::new(DemoMembers(self.fleet.clone()))
    }

    pub fn checks(&self) -> Vec<Arc<dyn Check>> {
        vec![Arc::new(ErrorRate(DemoMembers(self.fleet.clone())))]
    }

    fn run_pipeline(&self, job: Job) {
        let operator = Operator::new(self.hub.clone(), "pipeline".to_owned(), self.members(), STUCK_AFTER);
        let hub = self.fleet.lock().hub.clone();
        self.runtime.spawn(job.run(operator, self.checks(), hub));
    }

    pub fn advance(&self, step: TimeDelta) {
        self.runtime.block_on(self.step(step));
    }

    /// Takes at least `length` of real time, during which the loops answer the operator's writes.
    pub fn advance_slowly(&self, step: TimeDelta, length: Duration) {
        self.runtime.block_on(async {
            let end = tokio::time::Instant::now() + length;
            self.step(step).await;
            tokio::time::sleep_until(end).await;
        });
    }

    async fn step(&self, step: TimeDelta) {
        let at_rest = self.at_rest.notified();
        self.hub.clock.set(self.hub.clock.now() + step, 0.0);
        let jobs = self.fleet.lock().play_due_events();
        jobs.into_iter().for_each(|job| self.run_pipeline(job));
        let _ = tokio::time::timeout(LONGEST_STEP, at_rest).await;
    }
}

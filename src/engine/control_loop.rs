//! One control loop: what it runs, and its status while it runs.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{Notify, watch};

use super::{
    election::{LeaderState, LeaseConfig},
    scheduler::{Scheduler, WaitReason},
};
use crate::{
    api::{Failure, Time},
    rollout::Controller,
};

/// A controller, and the Lease that it must hold in order to write.
#[derive(Clone)]
pub struct Loop {
    pub name: &'static str,
    pub controller: Arc<dyn Controller>,
    pub(super) lease: Option<LeaseConfig>,
}

impl Loop {
    pub fn new(name: &'static str, controller: impl Controller + 'static) -> Self {
        Self { name, controller: Arc::new(controller), lease: None }
    }

    pub fn under(self, lease: LeaseConfig) -> Self {
        Self { lease: Some(lease), ..self }
    }
}

pub struct RunningLoop {
    pub name: &'static str,
    status: Mutex<LoopState>,
    /// Wakes the driver when the leader election or the screen has changed the status.
    pub wake: Notify,
    /// Set when the driver has ended, to true if it left no write in flight.
    pub ended: watch::Sender<Option<bool>>,
}

pub struct LoopState {
    pub scheduler: Scheduler,
    pub leader_state: LeaderState,
    /// What the stock controller's Lease showed at the start.
    pub notice: Option<String>,
    pub discovery_failure: Option<Failure>,
    pub has_loaded: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Health {
    Running,
    Standby,
    Starting,
    Unhealthy,
}

impl RunningLoop {
    pub fn new(Loop { name, controller, .. }: &Loop, seed: u64) -> Arc<Self> {
        let scheduler = Scheduler::new(controller.clone(), seed);
        let status = LoopState {
            scheduler,
            leader_state: LeaderState::NoLease,
            notice: None,
            discovery_failure: None,
            has_loaded: false,
        };
        Arc::new(Self { name, status: Mutex::new(status), wake: Notify::new(), ended: watch::Sender::new(None) })
    }

    pub fn lock(&self) -> MutexGuard<'_, LoopState> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl LoopState {
    /// Returns the scheduler after telling it whether the Lease allows writes at `now`.
    pub fn scheduler_at(&mut self, now: Time) -> &mut Scheduler {
        self.scheduler.set_permitted(self.leader_state.permits(now));
        &mut self.scheduler
    }

    pub fn health(&self, now: Time) -> (Health, String) {
        match (&self.leader_state, self.scheduler.wait_reason()) {
            (LeaderState::Halted(problem), _) => (Health::Unhealthy, format!("stopped: {problem}")),
            (LeaderState::InDoubt(failure), _) => {
                (Health::Unhealthy, format!("not writing: its Lease is in doubt: {failure}"))
            }
            (LeaderState::Acquiring, _) => (Health::Starting, "taking its Lease".to_owned()),
            (LeaderState::Standby(holder), _) => (Health::Standby, format!("standing by for {holder}")),
            (leader_state, _) if !leader_state.permits(now) => {
                (Health::Unhealthy, "not writing: its Lease is overdue".to_owned())
            }
            (_, Some(WaitReason::Discovering)) if let Some(failure) = &self.discovery_failure => {
                (Health::Unhealthy, format!("cannot ask the server for its kinds: {failure}"))
            }
            (_, Some(wait_reason @ (WaitReason::Stale(..) | WaitReason::Rereading(_, _, Some(_))))) => {
                (Health::Unhealthy, format!("not writing: {wait_reason}"))
            }
            (_, Some(wait_reason)) if !self.has_loaded => (Health::Starting, wait_reason.to_string()),
            (_, Some(wait_reason @ WaitReason::Loading(_))) => (Health::Running, wait_reason.to_string()),
            _ => (Health::Running, if self.scheduler.is_frozen() { "frozen" } else { "running" }.to_owned()),
        }
    }
}

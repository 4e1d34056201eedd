//! One control loop: what it runs, and its status while it runs.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{Notify, watch};

use super::{Rules, Scheduler, lease::TargetState, scheduler::Hold};
use crate::{
    api::{Failure, Time},
    rollout::Controller,
};

/// A controller, and the Lease that it must hold in order to write.
#[derive(Clone)]
pub struct Loop {
    pub name: &'static str,
    pub controller: Arc<dyn Controller>,
    pub(super) lease: Option<Rules>,
}

impl Loop {
    pub fn new(name: &'static str, controller: impl Controller + 'static) -> Self {
        Self { name, controller: Arc::new(controller), lease: None }
    }

    pub fn under(self, lease: Rules) -> Self {
        Self { lease: Some(lease), ..self }
    }
}

pub struct Running {
    pub name: &'static str,
    status: Mutex<Status>,
    /// Tells the driver that someone else has changed the status.
    pub wake: Notify,
    /// Set when the driver has ended: true if none of its writes can still be on its way.
    pub ended: watch::Sender<Option<bool>>,
}

pub struct Status {
    pub scheduler: Scheduler,
    pub standing: TargetState,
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
    Unwell,
}

impl Running {
    pub fn new(Loop { name, controller, .. }: &Loop, seed: u64) -> Arc<Self> {
        let scheduler = Scheduler::new(controller.clone(), seed);
        let status = Status {
            scheduler,
            standing: TargetState::Alone,
            notice: None,
            discovery_failure: None,
            has_loaded: false,
        };
        Arc::new(Self { name, status: Mutex::new(status), wake: Notify::new(), ended: watch::Sender::new(None) })
    }

    pub fn lock(&self) -> MutexGuard<'_, Status> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Status {
    /// The scheduler, told whether the Lease allows writes at this moment.
    pub fn scheduler_at(&mut self, now: Time) -> &mut Scheduler {
        self.scheduler.set_permitted(self.standing.permits(now));
        &mut self.scheduler
    }

    pub fn health(&self, now: Time) -> (Health, String) {
        match (&self.standing, self.scheduler.hold()) {
            (TargetState::Halted(problem), _) => (Health::Unwell, format!("stopped: {problem}")),
            (TargetState::InDoubt(failure), _) => {
                (Health::Unwell, format!("not writing: its Lease is in doubt: {failure}"))
            }
            (TargetState::Campaigning, _) => (Health::Starting, "taking its Lease".to_owned()),
            (TargetState::Standby(holder), _) => (Health::Standby, format!("standing by for {holder}")),
            (standing, _) if !standing.permits(now) => (Health::Unwell, "not writing: its Lease is overdue".to_owned()),
            (_, Some(Hold::Discovering)) if let Some(failure) = &self.discovery_failure => {
                (Health::Unwell, format!("cannot ask the server for its kinds: {failure}"))
            }
            (_, Some(hold @ (Hold::Stale(..) | Hold::Rereading(_, _, Some(_))))) => {
                (Health::Unwell, format!("not writing: {hold}"))
            }
            (_, Some(hold)) if !self.has_loaded => (Health::Starting, hold.to_string()),
            (_, Some(hold @ Hold::Loading(_))) => (Health::Running, hold.to_string()),
            _ => (Health::Running, if self.scheduler.is_frozen() { "frozen" } else { "running" }.to_owned()),
        }
    }
}

//! What the loops, their Leases, the screen and the metrics endpoint share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{Notify, watch};

use super::{Loop, Scheduler, journal::Journal, lease::TargetState, metrics::Metrics, scheduler::Hold};
use crate::{
    api::{Failure, Time},
    cluster::Clock,
};

pub struct Board {
    pub clock: Clock,
    pub loops: Vec<Arc<Running>>,
    pub metrics: Metrics,
    pub stopping: watch::Sender<bool>,
    /// Fires when there is something new to show.
    pub news: watch::Sender<()>,
    journal: Mutex<Journal>,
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

impl Board {
    pub fn new(clock: Clock, loops: &[Loop], seed: u64) -> Arc<Self> {
        let mut seeds = fastrand::Rng::with_seed(seed);
        let running = |member: &Loop| {
            let scheduler = Scheduler::new(member.controller.clone(), seeds.u64(..));
            let status = Status {
                scheduler,
                standing: TargetState::Alone,
                notice: None,
                discovery_failure: None,
                has_loaded: false,
            };
            Arc::new(Running {
                name: member.name,
                status: Mutex::new(status),
                wake: Notify::new(),
                ended: watch::Sender::new(None),
            })
        };
        Arc::new(Self {
            clock,
            loops: loops.iter().map(running).collect(),
            metrics: Metrics::new(),
            stopping: watch::Sender::new(false),
            news: watch::Sender::new(()),
            journal: Mutex::default(),
        })
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_frozen(&self) -> bool {
        self.loops.iter().any(|running| running.lock().scheduler.is_frozen())
    }

    pub fn set_frozen(&self, frozen: bool) {
        for running in &self.loops {
            running.lock().scheduler.set_frozen(frozen);
            running.wake.notify_one();
        }
        self.announce();
    }

    pub fn announce(&self) {
        self.news.send_replace(());
    }

    pub async fn stop_requested(&self) {
        let _ = self.stopping.subscribe().wait_for(|stopping| *stopping).await;
    }
}

impl Running {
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

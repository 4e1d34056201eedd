//! The state that the control loops, their leader elections, the screen and the HTTP endpoints share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

use super::{Loop, control_loop::RunningLoop, journal::Journal, metrics::Metrics};
use crate::cluster::Clock;

pub struct SharedState {
    pub clock: Clock,
    pub loops: Vec<Arc<RunningLoop>>,
    pub metrics: Metrics,
    pub stopping: watch::Sender<bool>,
    /// Fires when there is something new to show.
    pub changed: watch::Sender<()>,
    journal: Mutex<Journal>,
}

impl SharedState {
    pub fn new(clock: Clock, loops: &[Loop], seed: u64) -> Arc<Self> {
        let mut seeds = fastrand::Rng::with_seed(seed);
        Arc::new(Self {
            clock,
            loops: loops.iter().map(|control_loop| RunningLoop::new(control_loop, seeds.u64(..))).collect(),
            metrics: Metrics::new(),
            stopping: watch::Sender::new(false),
            changed: watch::Sender::new(()),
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
        self.notify_changed();
    }

    pub fn notify_changed(&self) {
        self.changed.send_replace(());
    }

    pub async fn stop_requested(&self) {
        let _ = self.stopping.subscribe().wait_for(|stopping| *stopping).await;
    }
}

//! The state that the control loops, their leader elections, the screen and the HTTP endpoints share.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::AtomicBool},
};

use tokio::sync::watch;

use super::{Loop, control_loop::RunningLoop, journal::Journal, lookup::Lookup, metrics::Metrics};
use crate::{
    api::{RolloutRef, Time},
    cluster::Clock,
};

/// How the operator is holding the loops. It is locked before any loop is, never after.
#[derive(Default)]
pub struct Hold {
    pub frozen_since: Option<Time>,
    pub stopped_at: Option<RolloutRef>,
    pub breakpoints: BTreeSet<RolloutRef>,
}

pub struct SharedState {
    pub clock: Clock,
    pub loops: Vec<Arc<RunningLoop>>,
    pub metrics: Metrics,
    pub stopping: watch::Sender<bool>,
    /// Fires when there is something new to show.
    pub changed: watch::Sender<()>,
    /// Whether a screen reads the journal. Without one, nothing is spent on describing writes.
    pub has_screen: AtomicBool,
    pub lookup: Lookup,
    hold: Mutex<Hold>,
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
            has_screen: AtomicBool::new(false),
            lookup: Lookup::default(),
            hold: Mutex::default(),
            journal: Mutex::default(),
        })
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn hold(&self) -> MutexGuard<'_, Hold> {
        self.hold.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_frozen(&self) -> bool {
        self.loops.iter().any(|running| running.lock().scheduler.is_frozen())
    }

    /// Freezes every loop, because one of them has reached this rollout's breakpoint.
    pub fn stop_at(&self, rollout: RolloutRef) {
        let mut hold = self.hold();
        hold.stopped_at = Some(rollout);
        self.freeze(&mut hold, true);
    }

    pub fn set_frozen(&self, frozen: bool) {
        self.freeze(&mut self.hold(), frozen);
    }

    fn freeze(&self, hold: &mut Hold, frozen: bool) {
        hold.frozen_since = frozen.then(|| hold.frozen_since.unwrap_or_else(|| self.clock.now()));
        hold.stopped_at.take_if(|_| !frozen);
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

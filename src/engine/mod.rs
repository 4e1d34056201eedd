//! Runs controllers against a cluster.
//!
//! [`Scheduler`] decides what happens next and does no I/O, so a simulation can drive it. `driver`
//! connects it to a cluster, `lease` says whether it may write, and `stepper` lets the dashboard see and step it.

mod bodies;
mod cache;
mod changed_fields;
mod control_loop;
mod driver;
mod effect;
mod election;
mod endpoints;
mod journal;
mod lease;
mod lookup;
mod metrics;
mod ownership;
mod pending_rereads;
mod preview;
mod rehearsal;
mod scheduler;
mod shared;
mod stepper;
mod stepping_state;
#[cfg(test)]
mod tests;
mod work_queue;

use std::sync::{Arc, atomic::Ordering};

pub use control_loop::Loop;
pub use election::LeaseConfig;
pub use preview::{Planned, preview};
pub use scheduler::{Scheduler, Step};
use shared::SharedState;
use tokio::task::JoinSet;

use crate::{api::Problem, cluster::Cluster, observe::reconciler::Reconciler};

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Go ahead although a stock controller has left a lapsed Lease.
    pub take_over: bool,
    /// The dashboard is open, so a take-over starts frozen and the operator can review the first writes.
    pub attended: bool,
}

/// Running loops. Dropping it ends them at once, and leaves their Leases to lapse.
pub struct Engine {
    shared: Arc<SharedState>,
    tasks: JoinSet<()>,
}

impl Engine {
    /// Runs loops that have a cluster to themselves, as the demo's do. No Lease is read or taken.
    pub fn spawn(cluster: &Cluster, loops: &[Loop], seed: u64) -> Self {
        let shared = SharedState::new(cluster.clock.clone(), loops, seed);
        Self::run(cluster, shared, loops.iter().map(|_| None).collect())
    }

    /// Runs each loop under its Lease. If any is refused, nothing has been written.
    pub async fn start(cluster: &Cluster, loops: &[Loop], options: Options) -> Result<Self, Problem> {
        let shared = SharedState::new(cluster.clock.clone(), loops, fastrand::u64(..));
        let identity = lease::identity();
        let mut elections = Vec::new();
        for (control_loop, running) in loops.iter().zip(&shared.loops) {
            let Some(config) = control_loop.lease else {
                elections.push(None);
                continue;
            };
            let election = lease::preflight(cluster, config, &identity, options.take_over).await?;
            tracing::warn!("loop" = control_loop.name, "{}", election.notice());
            let mut status = running.lock();
            status.leader_state = election::LeaderState::Acquiring;
            status.notice = Some(election.notice());
            elections.push(Some(election));
        }
        shared.set_frozen(options.attended && elections.iter().flatten().any(election::Election::takes_over));
        Ok(Self::run(cluster, shared, elections))
    }

    fn run(cluster: &Cluster, shared: Arc<SharedState>, elections: Vec<Option<election::Election>>) -> Self {
        let mut tasks = JoinSet::new();
        for (running, election) in shared.loops.iter().zip(elections) {
            tasks.spawn(driver::drive(cluster.clone(), shared.clone(), running.clone()));
            if let Some(election) = election {
                tasks.spawn(lease::maintain(cluster.clone(), shared.clone(), running.clone(), election));
            }
        }
        tasks.spawn(answer_lookups(cluster.clone(), shared.clone()));
        Self { shared, tasks }
    }

    /// What the operator should know of the stock controllers at the start.
    pub fn notice(&self) -> String {
        self.shared.loops.iter().filter_map(|running| running.lock().notice.clone()).collect::<Vec<_>>().join("; ")
    }

    /// From the first call on, the journal also says which fields each write changed.
    pub fn reconciler(&self) -> Arc<dyn Reconciler> {
        self.shared.has_screen.store(true, Ordering::Relaxed);
        self.shared.clone()
    }

    /// Serves `/metrics` and `/healthz` on the listener for as long as the engine runs.
    pub fn serve(&mut self, listener: tokio::net::TcpListener) {
        self.tasks.spawn(endpoints::serve(listener, self.shared.clone()));
    }

    /// Waits until a loop has stopped for good, and says why it has.
    pub async fn halted(&self) -> Problem {
        let mut changes = self.shared.changed.subscribe();
        loop {
            if let Some(problem) =
                self.shared.loops.iter().find_map(|running| running.lock().leader_state.halt().cloned())
            {
                return problem;
            }
            // This cannot fail, because `self.shared` owns the sender.
            let _ = changes.changed().await;
        }
    }

    /// Lets the writes in flight finish, then releases the Leases so that a standby need not wait.
    pub async fn stop(mut self) {
        self.shared.stopping.send_replace(true);
        while self.tasks.join_next().await.is_some() {}
    }
}

async fn answer_lookups(cluster: Cluster, shared: Arc<SharedState>) {
    tokio::select! {
        biased;
        () = shared.stop_requested() => {}
        () = shared.lookup.serve(&*cluster.reader, || shared.notify_changed()) => {}
    }
}

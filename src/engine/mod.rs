//! Runs controllers against a cluster.
//!
//! [`Scheduler`] decides what happens next and does no I/O, so a simulation can drive it. `driver`
//! connects it to a cluster, `lease` says whether it may write, and `panel` shows it.

mod cache;
mod control_loop;
mod driver;
mod endpoints;
mod journal;
mod lease;
mod metrics;
mod panel;
mod pending_rereads;
mod preview;
mod scheduler;
mod shared;
#[cfg(test)]
mod tests;
mod work_queue;

use std::sync::Arc;

pub use control_loop::Loop;
pub use lease::LeaseConfig;
pub use preview::{Planned, preview};
pub use scheduler::{Scheduler, Step};
use shared::SharedState;
use tokio::task::JoinSet;

use crate::{api::Problem, cluster::Cluster, observe::Panel};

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
            (status.leader_state, status.notice) = (lease::LeaderState::Acquiring, Some(election.notice()));
            elections.push(Some(election));
        }
        shared.set_frozen(options.attended && elections.iter().flatten().any(lease::Election::takes_over));
        Ok(Self::run(cluster, shared, elections))
    }

    fn run(cluster: &Cluster, shared: Arc<SharedState>, elections: Vec<Option<lease::Election>>) -> Self {
        let mut tasks = JoinSet::new();
        for (running, election) in shared.loops.iter().zip(elections) {
            tasks.spawn(driver::drive(cluster.clone(), shared.clone(), running.clone()));
            if let Some(election) = election {
                tasks.spawn(lease::maintain(cluster.clone(), shared.clone(), running.clone(), election));
            }
        }
        Self { shared, tasks }
    }

    /// What the operator should know of the stock controllers at the start.
    pub fn notice(&self) -> String {
        self.shared.loops.iter().filter_map(|running| running.lock().notice.clone()).collect::<Vec<_>>().join("; ")
    }

    pub fn panel(&self) -> Arc<dyn Panel> {
        self.shared.clone()
    }

    /// Serves `/metrics` and `/healthz` on the listener for as long as the engine runs.
    pub fn serve(&mut self, listener: tokio::net::TcpListener) {
        self.tasks.spawn(endpoints::serve(listener, self.shared.clone()));
    }

    /// Waits until a loop has stopped for good, and says why it has.
    pub async fn halted(&self) -> Problem {
        let mut changes = self.shared.changes();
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

//! Runs controllers against a cluster.
//!
//! [`Scheduler`] decides what happens next and does no I/O, so a simulation can drive it. `driver`
//! connects it to a cluster, `lease` says whether it may write, and `panel` shows it.

mod board;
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
#[cfg(test)]
mod tests;
mod view;
mod work_queue;

use std::sync::Arc;

use board::Board;
pub use control_loop::Loop;
pub use lease::Rules;
pub use preview::{Planned, preview};
pub use scheduler::{Scheduler, Step};
use tokio::task::JoinSet;

use crate::{api::Problem, cluster::Cluster, observe::Panel};

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Go ahead although a stock controller has left a lapsed Lease.
    pub take_over: bool,
    /// Someone is at a screen, so a take-over starts frozen.
    pub attended: bool,
}

/// Running loops. Dropping it ends them at once, and leaves their Leases to lapse.
pub struct Engine {
    board: Arc<Board>,
    tasks: JoinSet<()>,
}

impl Engine {
    /// Runs loops that have a cluster to themselves, as the demo's do. No Lease is read or taken.
    pub fn spawn(cluster: &Cluster, loops: &[Loop], seed: u64) -> Self {
        let board = Board::new(cluster.clock.clone(), loops, seed);
        Self::run(cluster, board, loops.iter().map(|_| None).collect())
    }

    /// Runs each loop under its Lease. If any is refused, nothing has been written.
    pub async fn start(cluster: &Cluster, loops: &[Loop], options: Options) -> Result<Self, Problem> {
        let board = Board::new(cluster.clock.clone(), loops, fastrand::u64(..));
        let identity = lease::identity();
        let mut elections = Vec::new();
        for (member, running) in loops.iter().zip(&board.loops) {
            let Some(rules) = member.lease else {
                elections.push(None);
                continue;
            };
            let election = lease::admit(cluster, rules, &identity, options.take_over).await?;
            tracing::warn!("loop" = member.name, "{}", election.notice());
            let mut status = running.lock();
            (status.standing, status.notice) = (lease::TargetState::Campaigning, Some(election.notice()));
            elections.push(Some(election));
        }
        board.set_frozen(options.attended && elections.iter().flatten().any(lease::Election::takes_over));
        Ok(Self::run(cluster, board, elections))
    }

    fn run(cluster: &Cluster, board: Arc<Board>, elections: Vec<Option<lease::Election>>) -> Self {
        let mut tasks = JoinSet::new();
        for (running, election) in board.loops.iter().zip(elections) {
            tasks.spawn(driver::drive(cluster.clone(), board.clone(), running.clone()));
            if let Some(election) = election {
                tasks.spawn(lease::keep(cluster.clone(), board.clone(), running.clone(), election));
            }
        }
        Self { board, tasks }
    }

    /// What the operator should know of the stock controllers at the start.
    pub fn notice(&self) -> String {
        self.board.loops.iter().filter_map(|running| running.lock().notice.clone()).collect::<Vec<_>>().join("; ")
    }

    pub fn panel(&self) -> Arc<dyn Panel> {
        self.board.clone()
    }

    /// Serves `/metrics` and `/healthz` on the listener for as long as the engine runs.
    pub fn serve(&mut self, listener: tokio::net::TcpListener) {
        self.tasks.spawn(endpoints::serve(listener, self.board.clone()));
    }

    /// Waits until a loop has stopped for good, and says why it has.
    pub async fn halted(&self) -> Problem {
        let mut changes = self.board.changes();
        loop {
            if let Some(problem) = self.board.loops.iter().find_map(|running| running.lock().standing.halt().cloned()) {
                return problem;
            }
            // The sender lives in the board, which outlives this call.
            let _ = changes.changed().await;
        }
    }

    /// Lets the writes in flight finish, then releases the Leases so that a standby need not wait.
    pub async fn stop(mut self) {
        self.board.stopping.send_replace(true);
        while self.tasks.join_next().await.is_some() {}
    }
}

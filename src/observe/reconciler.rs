//! What the dashboard can see of the loops of `--reconcile`, and how it steps them.

use std::collections::BTreeMap;

use serde_json::Value;
use tokio::sync::watch;

use crate::{
    api::{Failure, Key, Kind, Name, RolloutRef, Time},
    rollout::{Report, Task},
};

pub trait Reconciler: Send + Sync {
    /// Cheap enough for every frame.
    fn status(&self) -> ReconcilerStatus;

    /// The writes that wait for the wanted rollouts. A large hub has too many to describe them all for each frame.
    fn queue(&self, is_wanted: &dyn Fn(Option<&RolloutRef>) -> bool, limit: usize) -> Queue;

    /// `None` once the write is no longer pending.
    fn preview(&self, write: &WriteId) -> Option<WritePreview>;

    /// Tasks that cannot do their job, or whose write keeps failing.
    fn blocked(&self) -> Vec<BlockedTask>;

    /// The latest writes, newest first.
    fn journal(&self) -> Vec<SentWrite>;

    fn set_frozen(&self, frozen: bool);

    /// Sends one write of frozen loops. It must be the first of its task, and still be planned. The error is a
    /// sentence that says why nothing was sent.
    fn send(&self, write: &WriteId) -> Result<(), String>;

    /// Lets frozen loops send bookkeeping, until only writes that change what runs are first in their tasks.
    /// With `only`, it does so for those rollouts alone.
    fn send_bookkeeping(&self, only: Option<Vec<RolloutRef>>) -> Result<(), String>;

    /// Running loops freeze before they change what a rollout with a breakpoint runs. Returns whether it now has one.
    fn toggle_breakpoint(&self, rollout: &RolloutRef) -> bool;

    /// Fires when any of the above has changed.
    fn changes(&self) -> watch::Receiver<()>;
}

#[derive(Debug, Clone, Default)]
pub struct ReconcilerStatus {
    pub loops: Vec<LoopStatus>,
    pub frozen_since: Option<Time>,
    /// The rollout whose breakpoint froze the loops.
    pub stopped_at: Option<RolloutRef>,
    pub breakpoints: Vec<RolloutRef>,
    pub blocked: usize,
}

#[derive(Debug, Clone)]
pub struct LoopStatus {
    pub name: &'static str,
    pub health: LoopHealth,
    /// A few words on its health.
    pub words: String,
    /// Whole sentences: what to do about a halt, what is known of the stock controller, kinds that cannot be read.
    pub notes: Vec<String>,
}

/// Worst last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LoopHealth {
    Running,
    Starting,
    Standby,
    Unhealthy,
}

/// Names a pending write as it was shown, so that a changed plan is never sent in its place.
#[derive(Debug, Clone, PartialEq)]
pub struct WriteId {
    pub loop_name: &'static str,
    pub task: Task,
    /// Zero for the first write of its task.
    pub position: usize,
    /// `Write::title`.
    pub title: String,
    /// `Write::reason`, such as `update us-east-1 to snapshot 2`.
    pub reason: String,
}

#[derive(Debug, Clone, Default)]
pub struct Queue {
    /// Up to the limit, in the order in which steps would send them. Those of one task are adjacent.
    pub first: Vec<PendingWrite>,
    /// How many writes wait for each rollout, past the limit too.
    pub counts: BTreeMap<Option<RolloutRef>, usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PendingWrite {
    pub id: WriteId,
    pub rollout: Option<RolloutRef>,
    pub object: (Kind, Key),
    /// False for bookkeeping, such as a status or an Event.
    pub changes_what_runs: bool,
}

/// What a write would do, from applying it to a copy of the state. Secret values are masked.
#[derive(Debug, Clone)]
pub struct WritePreview {
    /// `None` for an object that is created.
    pub before: Option<Value>,
    /// `None` for an object that is deleted.
    pub after: Option<Value>,
    /// The body as it is sent.
    pub raw: Option<Value>,
    /// The `resourceVersion` that the object must still have.
    pub only_at_version: Option<Name>,
    /// The rollout's report before the write, and after it.
    pub reports: Option<(Report, Report)>,
}

#[derive(Debug, Clone)]
pub struct BlockedTask {
    pub task: Task,
    pub rollout: Option<RolloutRef>,
    pub why: String,
}

#[derive(Debug, Clone)]
pub struct SentWrite {
    pub at: Time,
    pub rollout: Option<RolloutRef>,
    pub object: (Kind, Key),
    pub reason: String,
    /// The fields that it changed, masked and shortened: `RolloutStarted True → False`.
    pub changed: String,
    pub failure: Option<Failure>,
    /// The failure was a conflict, which the loop answers by reading and planning again.
    pub is_conflict: bool,
}

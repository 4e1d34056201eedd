//! The decisions: `(state, now)` in, a plan out. Watching shows them and control mode carries them out.

use crate::{
    api::{Discovery, Failure, Key, Query, Record, Time, Write},
    state::State,
};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    /// Carried out in order. The first that fails ends the pass.
    pub writes: Vec<Write>,
    /// When to plan again even if no event arrives.
    pub recheck: Option<Time>,
    /// Why the pass cannot do its job, in words for the operator.
    pub blocked: Option<String>,
}

/// One stage's work on one object: the unit that is planned, retried and backed off.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Task {
    pub stage: &'static str,
    pub key: Key,
}

/// What a pass may know besides the state.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    pub now: Time,
    pub discovery: &'a Discovery,
    /// For generated names. It differs between passes, and a seeded run repeats it.
    pub seed: u64,
}

/// One loop of `--reconcile`, with the I/O left to the engine that runs it.
pub trait Controller: Send + Sync {
    /// What it must watch, given what it has seen so far. At most one query for each kind.
    fn queries(&self, state: &State, discovery: &Discovery) -> Vec<Query>;

    /// Every task, for after a list.
    fn tasks(&self, state: &State) -> Vec<Task>;

    /// The tasks that a change to one object calls for. `state` already shows the change.
    fn touched(&self, state: &State, old: Option<&Record>, new: Option<&Record>) -> Vec<Task>;

    /// Plans nothing from a kind that has not synced.
    fn plan(&self, state: &State, task: &Task, context: Context) -> Plan;

    /// Writes that tell of a write that failed, such as an Event.
    fn on_failure(
        &self,
        _state: &State,
        _task: &Task,
        _write: &Write,
        _failure: &Failure,
        _context: Context,
    ) -> Vec<Write> {
        Vec::new()
    }
}

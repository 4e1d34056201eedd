//! What one loop remembers of its breakpoints and of a run of bookkeeping.

use std::collections::BTreeSet;

use super::effect::changes_what_runs;
use crate::{
    api::{RolloutRef, Time, Write},
    rollout::Task,
};

#[derive(Default)]
pub struct Stepping {
    pub breakpoints: BTreeSet<RolloutRef>,
    /// The task that a breakpoint stopped. Its next move is let through, or the loop could never go on.
    pub stopped_task: Option<Task>,
    /// The breakpoint that has frozen this loop, until the other loops have been told.
    pub unreported_hit: Option<RolloutRef>,
    pub bookkeeping: Option<BookkeepingRun>,
}

pub struct BookkeepingRun {
    pub only: Option<BTreeSet<RolloutRef>>,
    pub until: Time,
    pub writes_left: usize,
    pub written_for: BTreeSet<Task>,
}

impl BookkeepingRun {
    pub fn may_send(&self, rollout: Option<&RolloutRef>, write: Option<&Write>) -> bool {
        let is_chosen = |only: &BTreeSet<_>| rollout.is_some_and(|rollout| only.contains(rollout));
        self.only.as_ref().is_none_or(is_chosen) && write.is_some_and(|write| !changes_what_runs(write))
    }
}

impl Stepping {
    /// Ends the stopped task's exemption from its breakpoint, if that task is this one.
    pub fn rearm(&mut self, task: &Task) {
        self.stopped_task.take_if(|stopped| stopped == task);
    }
}

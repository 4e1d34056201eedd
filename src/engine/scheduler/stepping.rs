//! How an operator holds a loop: freezing, single writes, runs of bookkeeping, and breakpoints.

use std::collections::BTreeSet;

use super::{Job, Pass, Scheduler, Step};
use crate::{
    api::{RolloutRef, Time, Write, time},
    engine::{
        effect::changes_what_runs,
        stepping_state::{BookkeepingRun, Stepping},
    },
    rollout::Task,
};

/// A run of bookkeeping ends after this many seconds or writes, because a busy cluster never runs out of it.
const BOOKKEEPING_SECONDS: i64 = 10;
const BOOKKEEPING_WRITES: usize = 1000;
/// A run waits this long for a task that it has written for, such as a snapshot that lets an edit settle first.
const FOLLOW_SECONDS: i64 = 3;

impl Scheduler {
    /// A frozen loop goes on planning, and writes only when stepped.
    pub fn set_frozen(&mut self, frozen: bool) {
        self.stepping.bookkeeping = None;
        if std::mem::replace(&mut self.frozen, frozen) != frozen {
            // The stopped task is planned first, so that no other task reaches the breakpoint ahead of it.
            self.stepping.stopped_task.iter().for_each(|task| self.work_queue.trigger(task.clone()));
            self.abandon(|pass| frozen || !pass.started);
        }
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen
    }

    /// The passes that have writes to send, in the order of stepping.
    pub fn pending(&self) -> Vec<(&Task, &Pass)> {
        let mut pending: Vec<_> = self.passes.iter().filter(|(_, pass)| !pass.writes.is_empty()).collect();
        pending.sort_by_key(|(task, pass)| self.rank(task, pass));
        pending
    }

    /// Orders passes, also between loops: the one at a breakpoint comes first, and then the oldest.
    pub fn rank(&self, task: &Task, pass: &Pass) -> (bool, Time) {
        (self.stepping.stopped_task.as_ref() != Some(task), pass.since)
    }

    /// Sends the task's first write, if that is still the expected one when the plan is up to date.
    pub fn step_task(&mut self, task: &Task, is_expected: impl Fn(&Write) -> bool, now: Time) -> Result<(), String> {
        self.update_watches(now);
        self.work_queue.enqueue_due(now);
        if let Some(wait_reason) = self.wait_reason() {
            return Err(wait_reason.to_string());
        }
        if self.passes.values().any(Pass::is_in_flight) {
            return Err("the last write is still on its way".to_owned());
        }
        let job = self.send_if(task, is_expected, now).ok_or("the plan has just changed")?;
        self.outbox.push_back(Step::Write(job));
        Ok(())
    }

    fn send_if(&mut self, task: &Task, is_expected: impl Fn(&Write) -> bool, now: Time) -> Option<Box<Job>> {
        let pass = self.passes.get(task)?;
        let is_outdated = !pass.started && (self.all_triggered || self.work_queue.is_queued(task));
        if is_outdated || self.is_overtaken(pass) {
            let newly_blocked = self.plan(task.clone(), now);
            self.outbox.push_back(Step::Planned(newly_blocked));
        }
        self.passes.get(task)?.writes.front().filter(|write| is_expected(write))?;
        self.send(task)
    }

    /// Lets a frozen loop send bookkeeping until it has none left to send first.
    pub fn start_bookkeeping(&mut self, only: Option<&[RolloutRef]>, now: Time) {
        self.stepping.bookkeeping = self.frozen.then(|| BookkeepingRun {
            only: only.map(|only| only.iter().cloned().collect()),
            until: time::after(now, BOOKKEEPING_SECONDS),
            writes_left: BOOKKEEPING_WRITES,
            written_for: BTreeSet::new(),
        });
    }

    /// The next step of a run of bookkeeping. The caller has planned every task that can be planned.
    pub(super) fn next_bookkeeping(&mut self, now: Time) -> Option<Step> {
        self.stepping.bookkeeping.take_if(|run| now >= run.until || run.writes_left == 0);
        if self.stepping.bookkeeping.is_none() || self.passes.values().any(Pass::is_in_flight) {
            return None;
        }
        let mut run = self.stepping.bookkeeping.take()?;
        let sendable = self.passes.iter().filter(|(_, pass)| run.may_send(pass.rollout.as_ref(), pass.writes.front()));
        let Some(task) = sendable.min_by_key(|(task, pass)| self.rank(task, pass)).map(|(task, _)| task.clone()) else {
            let soon = time::after(now, FOLLOW_SECONDS);
            let goes_on = run.written_for.iter().any(|task| {
                self.pending_rereads.holds(task) || self.work_queue.due_at(task).is_some_and(|due| due <= soon)
            });
            self.stepping.bookkeeping = goes_on.then_some(run);
            return None;
        };
        let job = self.send_if(&task, |write| !changes_what_runs(write), now);
        run.writes_left -= 1;
        run.written_for.insert(task);
        self.stepping.bookkeeping = Some(run);
        job.map(Step::Write).or_else(|| self.outbox.pop_front())
    }

    pub fn set_breakpoints(&mut self, breakpoints: BTreeSet<RolloutRef>) {
        self.stepping.breakpoints = breakpoints;
    }

    /// The rollout whose breakpoint has frozen this loop since the last call.
    pub fn take_breakpoint_hit(&mut self) -> Option<RolloutRef> {
        self.stepping.unreported_hit.take()
    }

    /// Freezes the loop if the task's next write is a move of a rollout with a breakpoint, and says whether it did.
    pub(super) fn stops_before(&mut self, task: &Task) -> bool {
        let Stepping { breakpoints, stopped_task, .. } = &self.stepping;
        let hit = self
            .passes
            .get(task)
            .filter(|pass| stopped_task.as_ref() != Some(task) && pass.writes.front().is_some_and(changes_what_runs))
            .and_then(|pass| breakpoints.get(pass.rollout.as_ref()?).cloned());
        let Some(rollout) = hit else { return false };
        self.stepping.stopped_task = Some(task.clone());
        self.stepping.unreported_hit = Some(rollout);
        self.set_frozen(true);
        true
    }
}

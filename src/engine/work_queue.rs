//! Which tasks are to be planned, in what order, and not before when.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use chrono::TimeDelta;

use crate::{
    api::{Failure, Time},
    rollout::Task,
};

const FIRST_BACKOFF: TimeDelta = TimeDelta::milliseconds(250);
const LONGEST_BACKOFF: TimeDelta = TimeDelta::seconds(30);
/// More conflicts than this in a row are not going to be cured by planning again at once.
const FREE_CONFLICTS: u32 = 3;

/// A task whose last pass failed.
pub struct Setback {
    /// The title of the write that failed.
    pub write: String,
    pub failure: Failure,
    pub attempts: u32,
    pub until: Time,
}

impl Setback {
    /// A conflict or two is routine, and not worth an operator's attention.
    pub fn is_lasting(&self) -> bool {
        !is_conflict(&self.failure) || self.attempts > FREE_CONFLICTS
    }
}

#[derive(Default)]
pub struct WorkQueue {
    queue: VecDeque<Task>,
    queued: BTreeSet<Task>,
    timers: BTreeSet<(Time, Task)>,
    alarms: BTreeMap<Task, Time>,
    pub setbacks: BTreeMap<Task, Setback>,
}

impl WorkQueue {
    /// Any number of triggers before a task's turn make one pass.
    pub fn trigger(&mut self, task: Task) {
        if self.queued.insert(task.clone()) {
            self.queue.push_back(task);
        }
    }

    pub fn is_queued(&self, task: &Task) -> bool {
        self.queued.contains(task)
    }

    pub fn len(&self) -> usize {
        self.queue.len()
    }

    /// Replaces the task's timer.
    pub fn set_alarm(&mut self, task: &Task, at: Option<Time>) {
        if let Some(old) = self.alarms.remove(task) {
            self.timers.remove(&(old, task.clone()));
        }
        if let Some(at) = at {
            self.alarms.insert(task.clone(), at);
            self.timers.insert((at, task.clone()));
        }
    }

    pub fn next_alarm(&self) -> Option<Time> {
        self.timers.first().map(|(at, _)| *at)
    }

    pub fn ring(&mut self, now: Time) {
        while let Some((_, task)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.set_alarm(&task, None);
            self.trigger(task);
        }
    }

    /// The task that has waited longest, of those that can run.
    pub fn take(&mut self, now: Time, can_run: impl Fn(&Task) -> bool) -> Option<Task> {
        loop {
            let task = self.queue.remove(self.queue.iter().position(&can_run)?)?;
            self.queued.remove(&task);
            match self.setbacks.get(&task).map(|setback| setback.until).filter(|until| *until > now) {
                Some(until) => self.set_alarm(&task, Some(until)),
                None => return Some(task),
            }
        }
    }

    /// Plans the task again: at once after a conflict, and otherwise after a wait that doubles.
    pub fn retry(&mut self, task: &Task, write: String, failure: Failure, now: Time) {
        let attempts = self.setbacks.get(task).map_or(1, |setback| setback.attempts.saturating_add(1));
        let strikes = attempts.saturating_sub(if is_conflict(&failure) { FREE_CONFLICTS } else { 0 });
        let mut wait =
            strikes.checked_sub(1).map_or(TimeDelta::zero(), |doublings| FIRST_BACKOFF * (1 << doublings.min(10)));
        if let Failure::Server { retry_after: Some(seconds), .. } = failure {
            wait = wait.max(TimeDelta::seconds(u16::try_from(seconds).unwrap_or(u16::MAX).into()));
        }
        self.setbacks
            .insert(task.clone(), Setback { write, failure, attempts, until: now + wait.min(LONGEST_BACKOFF) });
        self.trigger(task.clone());
    }
}

/// The write was planned from an outdated picture of its object.
pub fn is_conflict(failure: &Failure) -> bool {
    matches!(failure, Failure::Conflict | Failure::AlreadyExists | Failure::NotFound)
}

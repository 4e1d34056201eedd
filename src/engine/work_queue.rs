//! The work queue: tasks to reconcile, without duplicates, with delayed requeues and backoff.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use chrono::TimeDelta;

use crate::{
    api::{Failure, Time},
    rollout::Task,
};

const FIRST_BACKOFF: TimeDelta = TimeDelta::milliseconds(250);
const LONGEST_BACKOFF: TimeDelta = TimeDelta::seconds(30);
/// Up to this many conflicts in a row are retried at once. Later ones back off like any failure.
const FREE_CONFLICTS: u32 = 3;

/// A task whose last pass failed.
pub struct Backoff {
    /// The title of the write that failed.
    pub write: String,
    pub failure: Failure,
    pub attempts: u32,
    pub until: Time,
}

impl Backoff {
    /// A conflict or two is routine, and not worth an operator's attention.
    pub fn is_persistent(&self) -> bool {
        !is_conflict(&self.failure) || self.attempts > FREE_CONFLICTS
    }
}

#[derive(Default)]
pub struct WorkQueue {
    queue: VecDeque<Task>,
    queued: BTreeSet<Task>,
    timers: BTreeSet<(Time, Task)>,
    due_at: BTreeMap<Task, Time>,
    pub backoffs: BTreeMap<Task, Backoff>,
}

impl WorkQueue {
    /// Queues the task, unless it is queued already.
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
    pub fn requeue_at(&mut self, task: &Task, at: Option<Time>) {
        if let Some(old) = self.due_at.remove(task) {
            self.timers.remove(&(old, task.clone()));
        }
        if let Some(at) = at {
            self.due_at.insert(task.clone(), at);
            self.timers.insert((at, task.clone()));
        }
    }

    pub fn due_at(&self, task: &Task) -> Option<Time> {
        self.due_at.get(task).copied()
    }

    pub fn next_due(&self) -> Option<Time> {
        self.timers.first().map(|(at, _)| *at)
    }

    pub fn enqueue_due(&mut self, now: Time) {
        while let Some((_, task)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.requeue_at(&task, None);
            self.trigger(task);
        }
    }

    /// The task that has waited longest, of those that can run.
    pub fn take(&mut self, now: Time, can_run: impl Fn(&Task) -> bool) -> Option<Task> {
        loop {
            let task = self.queue.remove(self.queue.iter().position(&can_run)?)?;
            self.queued.remove(&task);
            match self.backoffs.get(&task).map(|backoff| backoff.until).filter(|until| *until > now) {
                Some(until) => self.requeue_at(&task, Some(until)),
                None => return Some(task),
            }
        }
    }

    /// Plans the task again: at once after a conflict, and otherwise after a wait that doubles.
    pub fn retry(&mut self, task: &Task, write: String, failure: Failure, now: Time) {
        let attempts = self.backoffs.get(task).map_or(1, |backoff| backoff.attempts.saturating_add(1));
        let failures = attempts.saturating_sub(if is_conflict(&failure) { FREE_CONFLICTS } else { 0 });
        let mut wait =
            failures.checked_sub(1).map_or(TimeDelta::zero(), |doublings| FIRST_BACKOFF * (1 << doublings.min(10)));
        if let Failure::Server { retry_after: Some(seconds), .. } = failure {
            wait = wait.max(TimeDelta::seconds(u16::try_from(seconds).unwrap_or(u16::MAX).into()));
        }
        self.backoffs
            .insert(task.clone(), Backoff { write, failure, attempts, until: now + wait.min(LONGEST_BACKOFF) });
        self.trigger(task.clone());
    }
}

/// Whether the write failed because it was planned from an outdated copy of its object.
pub fn is_conflict(failure: &Failure) -> bool {
    matches!(failure, Failure::Conflict | Failure::AlreadyExists | Failure::NotFound)
}

//! One controller's loop with the I/O taken out: events and replies go in, and steps come out.

mod inputs;
mod stepping;

use std::{
    collections::{BTreeMap, VecDeque},
    fmt,
    sync::Arc,
};

use chrono::TimeDelta;
use serde_json::Value;

use super::{
    cache::Cache,
    effect::changes_what_runs,
    ownership,
    pending_rereads::{PendingRereads, Read},
    stepping_state::Stepping,
    work_queue::{Backoff, WorkQueue},
};
use crate::{
    api::{Discovery, Failure, Key, Kind, Query, Record, RolloutRef, Time, Write},
    cluster::{Sequence, Writer},
    rollout::{Context, Controller, Task},
    state::{State, SyncState},
};

/// How many tasks may have a write in flight.
const CONCURRENCY: usize = 8;
/// The shortest requeue delay, so that a plan that asks for none cannot cause a busy loop.
const SHORTEST_RECHECK: TimeDelta = TimeDelta::milliseconds(100);

/// What the caller of [`Scheduler::next`] is to do.
pub enum Step {
    /// Subscribe, in place of any subscription to that kind, and pass its events to `changed`.
    Watch(Query),
    Unwatch(Kind),
    /// Get the object, and pass the answer to `reread`.
    Read(Read),
    /// Run the job, and pass it to `written` with its result.
    Write(Box<Job>),
    /// A task was planned and needs no I/O. It carries the reason if the task is newly blocked.
    Planned(Option<(Task, String)>),
}

/// One write of a pass.
pub struct Job {
    pub task: Task,
    pub write: Write,
    pub rollout: Option<RolloutRef>,
    sequence: Sequence,
    /// The object that the state had under the write's key.
    pub before: Option<Record>,
}

impl Job {
    pub async fn run(&mut self, writer: &dyn Writer) -> Result<Value, Failure> {
        self.sequence.write(writer, &self.write).await
    }
}

/// A plan that is being carried out, or that waits to be while the loop is frozen.
#[derive(Default)]
pub struct Pass {
    /// The writes that have not been sent yet.
    pub writes: VecDeque<Write>,
    /// When the task first had writes waiting. A frozen loop steps the oldest first.
    pub since: Time,
    pub rollout: Option<RolloutRef>,
    /// `None` while a write is in flight, because the job has it.
    sequence: Option<Sequence>,
    started: bool,
    changed_state: bool,
    /// The rollout was edited after this was planned. The edit may be a pause, so plan again.
    overtaken: bool,
    /// The pass only reports a failed write, so its result does not change the task's backoff.
    is_report: bool,
}

impl Pass {
    fn new(writes: Vec<Write>, since: Time, rollout: Option<RolloutRef>) -> Self {
        Self { writes: writes.into(), since, rollout, sequence: Some(Sequence::default()), ..Self::default() }
    }

    fn is_in_flight(&self) -> bool {
        self.sequence.is_none()
    }
}

/// Why the loop as a whole is not planning.
#[derive(Debug, Clone, PartialEq)]
pub enum WaitReason {
    Discovering,
    Loading(Kind),
    Stale(Kind, Failure),
    Rereading(Kind, Key, Option<Failure>),
    NotPermitted,
}

impl fmt::Display for WaitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Discovering => write!(f, "asking the server for its kinds"),
            Self::Loading(kind) => write!(f, "loading {}", kind.qualified()),
            Self::Stale(kind, failure) => write!(f, "out of touch with {}: {failure}", kind.qualified()),
            Self::Rereading(kind, key, None) => write!(f, "reading {kind} {key} again"),
            Self::Rereading(kind, key, Some(failure)) => write!(f, "cannot read {kind} {key} again: {failure}"),
            Self::NotPermitted => write!(f, "it does not hold its Lease"),
        }
    }
}

pub struct Scheduler {
    controller: Arc<dyn Controller>,
    discovery: Option<Discovery>,
    cache: Cache,
    pending_rereads: PendingRereads,
    work_queue: WorkQueue,
    passes: BTreeMap<Task, Pass>,
    blocked: BTreeMap<Task, String>,
    outbox: VecDeque<Step>,
    random: fastrand::Rng,
    queries_outdated: bool,
    all_triggered: bool,
    frozen: bool,
    stepping: Stepping,
    permitted: bool,
}

impl Scheduler {
    /// Does nothing until `discovered` is called.
    pub fn new(controller: Arc<dyn Controller>, seed: u64) -> Self {
        Self {
            controller,
            discovery: None,
            cache: Cache::default(),
            pending_rereads: PendingRereads::default(),
            work_queue: WorkQueue::default(),
            passes: BTreeMap::new(),
            blocked: BTreeMap::new(),
            outbox: VecDeque::new(),
            random: fastrand::Rng::with_seed(seed),
            queries_outdated: true,
            all_triggered: true,
            frozen: false,
            stepping: Stepping::default(),
            permitted: true,
        }
    }

    /// Call it until it gives `None`, and again after any input or at `wake_at`.
    pub fn next(&mut self, now: Time) -> Option<Step> {
        self.update_watches(now);
        self.work_queue.enqueue_due(now);
        if let Some(step) = self.outbox.pop_front().or_else(|| self.pending_rereads.next(now).map(Step::Read)) {
            return Some(step);
        }
        if !self.may_write() {
            self.abandon(|_| true);
            return None;
        }
        if let Some(job) = self.next_write() {
            return Some(Step::Write(job));
        }
        if self.wait_reason().is_some() || (!self.frozen && self.passes.len() >= CONCURRENCY) {
            return None;
        }
        if std::mem::take(&mut self.all_triggered) {
            let known = self.blocked.keys().chain(self.passes.keys()).cloned();
            self.controller
                .tasks(&self.cache.state)
                .into_iter()
                .chain(known)
                .for_each(|task| self.work_queue.trigger(task));
        }
        // The stages of one object write to the same resources, so only one runs at a time.
        let busy: Vec<_> = self.passes.iter().filter(|(_, pass)| pass.started).map(|(task, _)| &task.key).collect();
        let task = self.work_queue.take(now, |task| !busy.contains(&&task.key) && !self.pending_rereads.holds(task));
        match task {
            Some(task) => Some(Step::Planned(self.plan(task, now))),
            None => self.next_bookkeeping(now),
        }
    }

    pub fn wake_at(&self) -> Option<Time> {
        self.work_queue.next_due().into_iter().chain(self.pending_rereads.due()).min()
    }

    pub fn set_permitted(&mut self, permitted: bool) {
        self.permitted = permitted;
        // A standby sends nothing, so it shows no backoffs. The tasks stay in the work queue.
        if !permitted {
            self.work_queue.backoffs.clear();
        }
    }

    /// Lists every kind again before planning. A watch may have stalled unnoticed, and so have missed the writes of the
    /// previous leader.
    pub fn relist(&mut self) {
        self.abandon(|_| true);
        self.cache.await_new_lists();
        self.outbox.extend(self.cache.queries().cloned().map(Step::Watch));
    }

    pub fn wait_reason(&self) -> Option<WaitReason> {
        if self.discovery.is_none() {
            return Some(WaitReason::Discovering);
        }
        let stale = self.cache.stale().map(|(kind, failure)| WaitReason::Stale(kind, failure.clone()));
        stale
            .or_else(|| self.cache.unanswered().map(WaitReason::Loading))
            .or_else(|| {
                self.pending_rereads
                    .blocking_all()
                    .map(|(kind, key, failure)| WaitReason::Rereading(kind, key.clone(), failure.cloned()))
            })
            .or((!self.permitted).then_some(WaitReason::NotPermitted))
    }

    pub fn pass(&self, task: &Task) -> Option<&Pass> {
        self.passes.get(task)
    }

    pub fn state(&self) -> &State {
        &self.cache.state
    }

    pub fn rollout_of(&self, task: &Task) -> Option<RolloutRef> {
        ownership::rollout_of(&*self.controller, &self.cache.state, task)
    }

    pub fn blocked(&self) -> &BTreeMap<Task, String> {
        &self.blocked
    }

    pub fn backoffs(&self) -> &BTreeMap<Task, Backoff> {
        &self.work_queue.backoffs
    }

    pub fn queued(&self) -> usize {
        self.work_queue.len()
    }

    /// The kinds that are installed, or may be, and cannot be read.
    pub fn unreadable(&self) -> impl Iterator<Item = (Kind, &Failure)> {
        self.cache.queries().filter_map(|query| match self.cache.state.feed(query.kind) {
            feed @ SyncState::Unavailable(failure) if !feed.is_absent() => Some((query.kind, failure)),
            _ => None,
        })
    }

    fn may_write(&self) -> bool {
        self.permitted && self.cache.stale().is_none()
    }

    fn update_watches(&mut self, now: Time) {
        if !self.queries_outdated {
            return;
        }
        let Some(discovery) = self.discovery.as_ref() else { return };
        self.queries_outdated = false;
        let wanted: BTreeMap<_, _> = self
            .controller
            .queries(&self.cache.state, discovery)
            .into_iter()
            .map(|query| (query.kind, query))
            .collect();
        let dropped: Vec<_> =
            self.cache.queries().map(|query| query.kind).filter(|kind| !wanted.contains_key(kind)).collect();
        if !dropped.is_empty() {
            self.cache.forget(&dropped, now);
            self.outbox.extend(dropped.into_iter().map(Step::Unwatch));
        }
        self.outbox.extend(wanted.into_values().filter(|query| self.cache.watch(query)).map(Step::Watch));
    }

    fn plan(&mut self, task: Task, now: Time) -> Option<(Task, String)> {
        let context = Context { now, discovery: self.discovery.as_ref()?, seed: self.random.u64(..) };
        let plan = self.controller.plan(&self.cache.state, &task, context);
        self.work_queue.requeue_at(&task, plan.recheck.map(|at| if at > now { at } else { now + SHORTEST_RECHECK }));
        let since = self.passes.remove(&task).map_or(now, |pass| pass.since);
        if !plan.writes.iter().any(changes_what_runs) {
            self.stepping.rearm(&task);
        }
        if plan.writes.is_empty() {
            self.work_queue.backoffs.remove(&task);
        } else {
            self.passes.insert(task.clone(), Pass::new(plan.writes, since, self.rollout_of(&task)));
        }
        let before = self.blocked.remove(&task);
        let reason = plan.blocked?;
        self.blocked.insert(task.clone(), reason.clone());
        (before.as_ref() != Some(&reason)).then_some((task, reason))
    }

    /// The next write of a pass that is under way.
    fn next_write(&mut self) -> Option<Box<Job>> {
        loop {
            let (task, pass) = self.passes.iter().find(|(_, pass)| !self.frozen && !pass.is_in_flight())?;
            let task = task.clone();
            if !self.is_overtaken(pass) {
                return if self.stops_before(&task) { None } else { self.send(&task) };
            }
            self.passes.remove(&task);
            self.work_queue.trigger(task);
        }
    }

    /// A write to an unwatched kind, such as an Event, is never overtaken: a new plan would not include it.
    fn is_overtaken(&self, pass: &Pass) -> bool {
        pass.overtaken && pass.writes.front().is_some_and(|write| self.cache.tracks(write.kind))
    }

    fn send(&mut self, task: &Task) -> Option<Box<Job>> {
        let pass = self.passes.get_mut(task)?;
        let write = pass.writes.pop_front()?;
        let sequence = pass.sequence.take()?;
        pass.started = true;
        if changes_what_runs(&write) {
            self.stepping.rearm(task);
        }
        let before = self.cache.state.record(write.kind, &write.key).cloned();
        Some(Box::new(Job { task: task.clone(), write, rollout: pass.rollout.clone(), sequence, before }))
    }

    /// Drops the matching passes that have no write in flight, and requeues their tasks.
    fn abandon(&mut self, which: impl Fn(&Pass) -> bool) {
        for (task, _) in self.passes.extract_if(.., |_, pass| !pass.is_in_flight() && which(pass)) {
            self.work_queue.trigger(task);
        }
    }
}

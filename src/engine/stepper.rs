//! The running loops as the dashboard's [`Reconciler`].

use std::collections::BTreeMap;

use tokio::sync::watch;

use super::{
    control_loop::{Health, RunningLoop},
    effect::changes_what_runs,
    rehearsal::Rehearsal,
    shared::SharedState,
    work_queue::is_conflict,
};
use crate::{
    api::{RolloutRef, Time, Write, text, time},
    observe::reconciler::*,
};

const NOT_FROZEN: &str = "The loops are running. Freeze them first.";

impl Reconciler for SharedState {
    fn status(&self) -> ReconcilerStatus {
        let now = self.clock.now();
        let loops = self.loops.iter().map(|running| loop_status(running, now)).collect();
        let blocked = self.loops.iter().map(|running| count_blocked(running)).sum();
        let hold = self.hold();
        ReconcilerStatus {
            loops,
            frozen_since: hold.frozen_since,
            stopped_at: hold.stopped_at.clone(),
            breakpoints: hold.breakpoints.iter().cloned().collect(),
            blocked,
        }
    }

    fn queue(&self, is_wanted: &dyn Fn(Option<&RolloutRef>) -> bool, limit: usize) -> Queue {
        let mut ranked = Vec::new();
        let mut counts = BTreeMap::new();
        for running in &self.loops {
            let scheduler = &running.lock().scheduler;
            let mut passes = scheduler.pending();
            passes.retain(|(_, pass)| is_wanted(pass.rollout.as_ref()));
            for (_, pass) in &passes {
                *counts.entry(pass.rollout.clone()).or_default() += pass.writes.len();
            }
            let writes = passes.iter().flat_map(|(task, pass)| {
                pass.writes.iter().enumerate().map(move |(position, write)| (*task, *pass, position, write))
            });
            for (task, pass, position, write) in writes.take(limit) {
                let title = write.title();
                let reason = write.reason.clone();
                let pending = PendingWrite {
                    id: WriteId { loop_name: running.name, task: task.clone(), position, title, reason },
                    rollout: pass.rollout.clone(),
                    object: (write.kind, write.key.clone()),
                    changes_what_runs: changes_what_runs(write),
                };
                ranked.push((scheduler.rank(task, pass), pending));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        Queue { first: ranked.into_iter().take(limit).map(|(_, pending)| pending).collect(), counts }
    }

    fn preview(&self, id: &WriteId) -> Option<WritePreview> {
        let rehearsal = {
            let scheduler = &self.loop_of(id)?.lock().scheduler;
            let pass = scheduler.pass(&id.task)?;
            pass.writes.get(id.position).filter(|write| names(id, write))?;
            Rehearsal::of(scheduler.state(), pass, id.position)?
        };
        let answer = self.lookup.ask(rehearsal.question());
        Some(rehearsal.preview(answer.as_deref(), self.clock.now()))
    }

    fn blocked(&self) -> Vec<BlockedTask> {
        let now = self.clock.now();
        let mut blocked = Vec::new();
        for running in &self.loops {
            let scheduler = &running.lock().scheduler;
            let unable = scheduler.blocked().iter().map(|(task, why)| (task, why.clone()));
            let persistent = scheduler.backoffs().iter().filter(|(_, backoff)| backoff.is_persistent());
            let failing = persistent.map(|(task, backoff)| {
                let tries = text::count(backoff.attempts as usize, "time");
                let wait = time::countdown(backoff.until, now);
                (task, format!("{}: {} (tried {tries}, again in {wait})", backoff.write, backoff.failure))
            });
            for (task, why) in unable.chain(failing) {
                blocked.push(BlockedTask { task: task.clone(), rollout: scheduler.rollout_of(task), why });
            }
        }
        blocked
    }

    fn journal(&self) -> Vec<SentWrite> {
        let journal = SharedState::journal(self);
        let sent = journal.entries.iter().map(|entry| SentWrite {
            at: entry.at,
            rollout: entry.rollout.clone(),
            object: entry.object.clone(),
            reason: entry.reason.clone(),
            changed: entry.changed.clone(),
            failure: entry.failure.clone(),
            is_conflict: entry.failure.as_ref().is_some_and(is_conflict),
        });
        sent.collect()
    }

    fn set_frozen(&self, frozen: bool) {
        SharedState::set_frozen(self, frozen);
    }

    fn send(&self, id: &WriteId) -> Result<(), String> {
        if id.position > 0 {
            return Err("Nothing was sent: an earlier write of the same task must go first.".to_owned());
        }
        let running = self.loop_of(id).ok_or_else(|| format!("There is no {} loop.", id.loop_name))?;
        let now = self.clock.now();
        let mut status = running.lock();
        if !status.scheduler.is_frozen() {
            return Err(NOT_FROZEN.to_owned());
        }
        let outcome = status.scheduler_at(now).step_task(&id.task, |write| names(id, write), now);
        running.wake.notify_one();
        outcome.map_err(|why| format!("Nothing was sent: {why}."))
    }

    fn send_bookkeeping(&self, only: Option<Vec<RolloutRef>>) -> Result<(), String> {
        if !self.is_frozen() {
            return Err(NOT_FROZEN.to_owned());
        }
        let now = self.clock.now();
        let mut refusals = Vec::new();
        for running in &self.loops {
            let mut status = running.lock();
            match status.scheduler_at(now).wait_reason() {
                Some(why) => refusals.push(why),
                None => status.scheduler.start_bookkeeping(only.as_deref(), now),
            }
            running.wake.notify_one();
        }
        let refusal = if refusals.len() == self.loops.len() { refusals.first() } else { None };
        refusal.map_or(Ok(()), |why| Err(format!("Nothing was sent: {why}.")))
    }

    fn toggle_breakpoint(&self, rollout: &RolloutRef) -> bool {
        let mut hold = self.hold();
        let is_set = !hold.breakpoints.remove(rollout) && hold.breakpoints.insert(rollout.clone());
        self.loops.iter().for_each(|running| running.lock().scheduler.set_breakpoints(hold.breakpoints.clone()));
        self.notify_changed();
        is_set
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }
}

impl SharedState {
    fn loop_of(&self, id: &WriteId) -> Option<&RunningLoop> {
        self.loops.iter().find(|running| running.name == id.loop_name).map(|running| &**running)
    }
}

fn names(id: &WriteId, write: &Write) -> bool {
    write.reason == id.reason && write.title() == id.title
}

fn count_blocked(running: &RunningLoop) -> usize {
    let scheduler = &running.lock().scheduler;
    scheduler.blocked().len() + scheduler.backoffs().values().filter(|backoff| backoff.is_persistent()).count()
}

fn loop_status(running: &RunningLoop, now: Time) -> LoopStatus {
    let status = running.lock();
    let (health, words) = status.health(now);
    let health = match health {
        Health::Running => LoopHealth::Running,
        Health::Starting => LoopHealth::Starting,
        Health::Standby => LoopHealth::Standby,
        Health::Unhealthy => LoopHealth::Unhealthy,
    };
    let advice = status.leader_state.halt().map(|problem| problem.next.to_string()).or_else(|| status.notice.clone());
    let unreadable =
        status.scheduler.unreadable().map(|(kind, failure)| format!("It cannot read {}: {failure}.", kind.qualified()));
    LoopStatus { name: running.name, health, words, notes: advice.into_iter().chain(unreadable).collect() }
}

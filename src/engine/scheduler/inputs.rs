//! How the scheduler handles watch events and the replies to its reads and writes.

use serde_json::Value;

use super::{Job, Pass, Scheduler};
use crate::{
    api::{Change, Discovery, Failure, Kind, Operation, Record, Time, Write},
    engine::{
        cache::{Delta, is_rollout},
        pending_rereads::Read,
        work_queue::is_conflict,
    },
    rollout::{Context, Task},
};

impl Scheduler {
    pub fn discovered(&mut self, discovery: Discovery) {
        if self.discovery.as_ref() != Some(&discovery) {
            self.discovery = Some(discovery);
            self.queries_outdated = true;
            self.all_triggered = true;
        }
    }

    pub fn changed(&mut self, kind: Kind, change: Change, now: Time) {
        match change {
            Change::Upserted(record) => {
                let delta = self.cache.event(record, true, now);
                return self.touch(delta);
            }
            Change::Deleted(record) => {
                let delta = self.cache.event(record, false, now);
                return self.touch(delta);
            }
            Change::Listed(records) => {
                self.pending_rereads.overtake(kind, None);
                self.cache
                    .list(kind, records, now)
                    .iter()
                    .for_each(|key| self.pending_rereads.request(kind, key, None, now));
            }
            signal @ (Change::Interrupted(_) | Change::Resumed) => self.cache.signal(kind, signal, now),
        }
        self.queries_outdated = true;
        self.all_triggered = true;
    }

    pub fn reread(&mut self, read: Read, answer: Result<Option<Value>, Failure>, now: Time) {
        let Some(overtaken) = self.pending_rereads.was_overtaken(&read) else { return };
        let delta = match answer {
            _ if !self.cache.tracks(read.kind) => None,
            Ok(Some(object)) => self.cache.record_reply(read.kind, &object, !overtaken, now),
            // A 404 has no `resourceVersion` to compare with the watch event, so read again.
            Ok(None) if overtaken => return self.pending_rereads.ask_again(read, None, now),
            Ok(None) => self
                .cache
                .uid(read.kind, &read.key)
                .and_then(|uid| self.cache.record_deletion(read.kind, &read.key, &uid, now)),
            Err(failure) => return self.pending_rereads.ask_again(read, Some(failure), now),
        };
        self.pending_rereads.complete(read);
        self.touch(delta);
    }

    pub fn written(&mut self, job: Job, result: Result<Value, Failure>, now: Time) {
        let Some(mut pass) = self.passes.remove(&job.task) else { return };
        match result {
            Ok(reply) => pass.changed_state |= self.acknowledge(&job, &reply, now),
            Err(_) if pass.is_report => return,
            Err(failure) => return self.fail(&job.task, &job.write, failure, now),
        }
        pass.sequence = Some(job.sequence);
        // Writes to unwatched kinds, such as Events, would be lost by planning again.
        let cannot_be_replanned = pass.writes.iter().all(|write| !self.cache.tracks(write.kind));
        if pass.writes.is_empty() {
            if !pass.is_report {
                self.work_queue.backoffs.remove(&job.task);
            }
            // Requeue only after a change, or the same plan would repeat for ever.
            if pass.changed_state {
                self.work_queue.trigger(job.task);
            }
        } else {
            // The operator may not step again for a while, so plan the next write afresh.
            if self.frozen && !cannot_be_replanned && pass.changed_state {
                pass.started = false;
                pass.changed_state = false;
                self.work_queue.trigger(job.task.clone());
            }
            self.passes.insert(job.task, pass);
        }
    }

    /// Brings the state up to date with a write, and says whether that changes it.
    fn acknowledge(&mut self, job: &Job, reply: &Value, now: Time) -> bool {
        let write = &job.write;
        if write.dry_run || !self.cache.tracks(write.kind) {
            return false;
        }
        let version = |record: &Record| record.meta().resource_version.clone();
        let before = job.before.as_ref().map(version);
        if before.is_some()
            && before.as_deref() == reply["metadata"]["resourceVersion"].as_str()
            && !is_gone(write, reply)
        {
            return false;
        }
        if matches!(write.operation, Operation::Post(..)) || write.version.is_some() {
            // The reply is not the object, or not in the form that is watched.
            self.pending_rereads.request(write.kind, &write.key, None, now);
            return true;
        }
        let delta = if is_gone(write, reply) {
            job.before
                .as_ref()
                .and_then(|before| self.cache.record_deletion(write.kind, &write.key, &before.meta().uid, now))
        } else {
            self.cache.record_reply(write.kind, reply, false, now)
        };
        // The watch can bring the change before the reply does.
        let changed = self.cache.state.record(write.kind, &write.key).map(version) != before;
        self.touch(delta);
        changed
    }

    fn fail(&mut self, task: &Task, write: &Write, failure: Failure, now: Time) {
        if self.cache.tracks(write.kind) {
            if may_have_landed(&failure) {
                self.pending_rereads.request(write.kind, &write.key, None, now);
            } else if is_conflict(&failure) {
                self.pending_rereads.request(write.kind, &write.key, Some(task), now);
            }
        }
        if let Some(discovery) = &self.discovery {
            let context = Context { now, discovery, seed: self.random.u64(..) };
            let report = self.controller.on_failure(&self.cache.state, task, write, &failure, context);
            if !report.is_empty() {
                let pass = Pass::new(report, now, self.rollout_of(task));
                self.passes.insert(task.clone(), Pass { started: true, is_report: true, ..pass });
            }
        }
        self.work_queue.retry(task, write.title(), failure, now);
    }

    fn touch(&mut self, delta: Option<Delta>) {
        let Some((old, new)) = delta else { return };
        if let Some(record) = new.as_ref().or(old.as_ref()) {
            self.pending_rereads.overtake(record.kind, Some(&record.key()));
        }
        if let Some((_, edited)) = old.as_ref().zip(new.as_ref()).filter(|(old, new)| is_edit_of_rollout(old, new)) {
            let key = edited.key();
            self.passes.iter_mut().filter(|(task, _)| task.key == key).for_each(|(_, pass)| pass.overtaken = true);
        }
        self.queries_outdated = true;
        if !self.all_triggered {
            self.controller
                .touched(&self.cache.state, old.as_ref(), new.as_ref())
                .into_iter()
                .for_each(|task| self.work_queue.trigger(task));
        }
    }
}

fn is_edit_of_rollout(old: &Record, new: &Record) -> bool {
    let before = old.meta();
    let after = new.meta();
    is_rollout(new.kind) && (before.generation, &before.annotations) != (after.generation, &after.annotations)
}

fn may_have_landed(failure: &Failure) -> bool {
    matches!(failure, Failure::Unreachable(_) | Failure::Server { code: 0 | 408 | 500.., .. })
}

/// Whether the reply shows that the object is gone. That is so after a delete, or a patch of a terminating object,
/// unless a finalizer or a grace period remains.
fn is_gone(write: &Write, reply: &Value) -> bool {
    let metadata = &reply["metadata"];
    let is_deleted = matches!(write.operation, Operation::Delete(..)) || metadata["deletionTimestamp"].is_string();
    let is_held = metadata["finalizers"].get(0).is_some()
        || metadata["deletionGracePeriodSeconds"].as_i64() > Some(0)
        || reply["kind"] == "Namespace";
    is_deleted && !is_held
}

//! Applies a pending write to a copy of the state, to show what it would do.

use serde_json::{Value, json};

use super::{
    bodies,
    lookup::{Answer, Question},
    scheduler::Pass,
};
use crate::{
    api::{Change, Detail, Guard, Operation, Record, RolloutRef, Time, Write, time},
    observe::reconciler::WritePreview,
    rollout::Moment,
    state::{Scope, State, SyncState},
    systems,
};

const STUCK_AFTER: i64 = 300;

/// Everything that is needed from a loop, copied so that the loop is not held up.
pub struct Rehearsal {
    write: Write,
    /// The writes of the same task to the same object that go first.
    earlier: Vec<Write>,
    record: Option<Record>,
    rollout: Option<(RolloutRef, State)>,
}

impl Rehearsal {
    pub fn of(state: &State, pass: &Pass, position: usize) -> Option<Self> {
        let write = pass.writes.get(position)?.clone();
        let earlier = pass.writes.iter().take(position).filter(|one| (one.kind, &one.key) == (write.kind, &write.key));
        Some(Self {
            earlier: earlier.cloned().collect(),
            record: state.record(write.kind, &write.key).cloned(),
            rollout: pass.rollout.as_ref().map(|rollout| (rollout.clone(), state.only(rollout))),
            write,
        })
    }

    pub fn question(&self) -> Question {
        let summary = self.record.as_ref().filter(|record| record.json.is_none());
        let unwatched = self.rollout.iter().flat_map(|(rollout, state)| {
            let wanted = Scope::One(rollout.clone()).wanted(state);
            wanted.into_iter().filter(|query| *state.feed(query.kind) == SyncState::Loading)
        });
        Question {
            object: summary.map(|record| (record.kind, record.key(), record.meta().resource_version.clone())),
            queries: unwatched.collect(),
        }
    }

    /// Until the answer has come, it shows only the fields that the loop caches, and no reports.
    pub fn preview(self, answer: Option<&Answer>, now: Time) -> WritePreview {
        let Self { mut write, earlier, record, rollout } = self;
        let whole = record.as_ref().and_then(Record::body).or_else(|| answer?.object.clone());
        let answer = if whole.is_some() || record.is_none() { answer } else { None };
        let stored = whole.or_else(|| record.as_ref().map(Write::baseline));
        let before = earlier.iter().fold(stored, |object, write| apply(write, object, now));
        let after = apply(&write, before.clone(), now);
        let reports = rollout.zip(answer).map(|((rollout, mut state), answer)| {
            answer.lists.iter().for_each(|(kind, list)| state.apply(*kind, list.clone(), now));
            let mut report_with = |object: Option<&Value>| {
                store(&mut state, &write, object, now);
                systems::of(&rollout).report(Moment { state: &state, now, stuck_after: STUCK_AFTER }, &rollout)
            };
            (report_with(before.as_ref()), report_with(after.as_ref()))
        });
        let only_at_version = match write.guard_mut() {
            Some(Guard::Version(version)) => Some(version.clone()),
            _ => None,
        };
        let shown = |body: Option<Value>| body.map(|body| bodies::shown(write.kind, body));
        WritePreview {
            before: shown(before),
            after: shown(after),
            raw: shown(write.masked_body()),
            only_at_version,
            reports,
        }
    }
}

/// The object as a server would leave it, or `None` if it is deleted.
fn apply(write: &Write, object: Option<Value>, now: Time) -> Option<Value> {
    let (before, change) = match &write.operation {
        Operation::Delete(..) => return None,
        Operation::Post(..) => return object,
        Operation::Create(body) => (None, body),
        Operation::Patch(_, body) | Operation::PatchStatus(_, body) | Operation::Apply { object: body, .. } => {
            (object, body)
        }
    };
    let mut after = before.clone().unwrap_or_default();
    json_patch::merge(&mut after, change);
    let metadata = match &before {
        None => json!({"generation": 1, "creationTimestamp": time::stamp(now)}),
        Some(before) => match before["metadata"]["generation"].as_i64() {
            Some(generation) if before["spec"] != after["spec"] => json!({"generation": generation.saturating_add(1)}),
            _ => return Some(after),
        },
    };
    json_patch::merge(&mut after, &json!({"metadata": metadata}));
    Some(after)
}

fn store(state: &mut State, write: &Write, object: Option<&Value>, now: Time) {
    let change = match object {
        Some(object) => Some(Change::Upserted(Record::decode(write.kind, &object.to_string(), Detail::Full))),
        None => state.record(write.kind, &write.key).cloned().map(Change::Deleted),
    };
    change.into_iter().for_each(|change| state.apply(write.kind, change, now));
}

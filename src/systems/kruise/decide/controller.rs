//! The loop of `--reconcile cloneset`.

use super::{Bodies, Inputs, Step, events, respelling, writes};
use crate::{
    api::{
        Discovery, Failure, Kind, Query, Record, Write,
        kruise::{CloneSet, condition},
    },
    rollout::{Context, Controller, Plan, Task},
    state::{
        Gap, State, SyncState,
        kruise::{Family, instances, set_of},
    },
};

const STAGE: &str = "cloneset";
const KINDS: [Kind; 4] = [Kind::CloneSet, Kind::Pod, Kind::ControllerRevision, Kind::VolumeClaim];
/// Limits one pass, so that a pause takes effect in the middle of a large batch. Its writes trigger the next pass.
const MAX_STEPS: usize = 50;

#[derive(Debug, Default)]
pub struct CloneSets;

impl Controller for CloneSets {
    fn queries(&self, _: &State, _: &Discovery) -> Vec<Query> {
        vec![
            Query::all(Kind::CloneSet).full(),
            instances(Kind::Pod).full(),
            Query::all(Kind::ControllerRevision).full(),
            instances(Kind::VolumeClaim),
        ]
    }

    fn tasks(&self, state: &State) -> Vec<Task> {
        state.table(Kind::CloneSet).keys().map(|key| Task { stage: STAGE, key: key.clone() }).collect()
    }

    fn touched(&self, _: &State, old: Option<&Record>, new: Option<&Record>) -> Vec<Task> {
        let records = old.into_iter().chain(new).filter(|record| KINDS.contains(&record.kind));
        let mut tasks: Vec<_> = records.filter_map(set_of).map(|key| Task { stage: STAGE, key }).collect();
        tasks.dedup();
        tasks
    }

    fn plan(&self, state: &State, task: &Task, context: Context) -> Plan {
        if let Some(kind) = KINDS.into_iter().find(|kind| *state.feed(*kind) != SyncState::Synced) {
            return blocked_by(&state.feed(kind).gap(kind).unwrap_or(Gap::Loading(kind)));
        }
        let family = match Family::of(state, &task.key) {
            Ok(family) => family,
            Err(gap) => return blocked_by(&gap),
        };
        if let Some(gap) = family.gaps.first() {
            return blocked_by(gap);
        }
        let set = family.set;
        if set.template.containers.is_empty() || !set.selector.matches(&set.template.labels) {
            // Only Kruise's webhook rejects this. Without the check, pods that the selector misses would be created for
            // ever.
            let blocked = "its template has no containers, or labels that its selector does not match";
            return Plan { blocked: Some(blocked.to_owned()), ..Plan::default() };
        }
        let mut inputs = Inputs::of(&family, context.now);
        inputs.is_ours = true;
        if let Some(writes) = respelling::writes(&family, &inputs.revisions) {
            return Plan { writes, ..Plan::default() };
        }
        let mut decision = inputs.with_steps(inputs.choose_next());
        keep_gates_closed(&mut decision.steps);
        decision.steps.truncate(MAX_STEPS);
        writes(&family, &inputs, &decision, Bodies::Whole, context.seed)
    }

    fn on_failure(&self, state: &State, task: &Task, write: &Write, failure: &Failure, context: Context) -> Vec<Write> {
        let set = state.get::<CloneSet>(Kind::CloneSet, &task.key);
        set.map(|set| events::after_failure(set, write, failure, context.now, context.seed)).unwrap_or_default()
    }
}

/// Does not reopen the gate of a pod that is about to be updated in place. A loop that is stepped plans again after it
/// has closed the gate, and would otherwise open and close it for ever.
fn keep_gates_closed(steps: &mut Vec<Step>) {
    let updating: Vec<_> = steps
        .iter()
        .filter_map(|step| if let Step::UpdateInPlace(pod) = *step { Some(&pod.meta.name) } else { None })
        .collect();
    steps.retain(
        |step| !matches!(step, Step::OpenGate(pod, condition::IN_PLACE_READY) if updating.contains(&&pod.meta.name)),
    );
}

fn blocked_by(gap: &Gap) -> Plan {
    let blocked = match gap {
        Gap::Loading(_) | Gap::Missing { .. } => None,
        Gap::Unavailable(kind, failure) => Some(format!("cannot read {}: {failure}", kind.qualified())),
        Gap::Unreadable { kind, key, error } => Some(format!("{kind} {key} is unreadable: {error}")),
    };
    Plan { blocked, ..Plan::default() }
}

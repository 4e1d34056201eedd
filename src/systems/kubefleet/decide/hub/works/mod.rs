//! Keeps a binding's Works in step with it, and its status in step with them.

pub mod findings;
mod render;
mod roll_up;
mod sync;

use render::Fault;
use roll_up::Progress;
pub use roll_up::is_reported;
use sync::Sync;

use super::{
    edits, hold,
    hold::{Hold, doing},
    overrides,
};
use crate::{
    api::{Failure, Key, Kind, Meta, Record, Time, Write, kubefleet::*, time},
    rollout::{Context, Plan},
    state::State,
};

/// An agent that answers within this time spares its binding a status that only says to wait.
const ANSWER_SECONDS: i64 = 2;

pub fn plan(state: &State, key: &Key, Context { now, .. }: Context) -> Result<Plan, Hold> {
    let binding = hold::model::<Binding>(hold::subject(state, Kinds::of(key).binding, key)?)?;
    hold::synced(state, &[Kind::Work, Kind::MemberCluster])?;
    let cluster = state.record(Kind::MemberCluster, &Key::global(binding.cluster())).map(Record::meta);
    let existing: Vec<_> = state.table(Kind::Work).children(key).collect();
    if binding.meta.is_deleting() {
        return Ok(clean_up(binding, &existing, cluster.is_some_and(Meta::is_deleting)));
    }
    hold::synced(state, &[Kinds::of(key).resource_snapshot])?;
    hold::synced_if_served(state, &overrides::SNAPSHOT_KINDS)?;
    let cluster = cluster.filter(|cluster| !cluster.is_deleting()).ok_or(Hold::Idle)?;
    if binding.spec.state == BindingState::Scheduled || binding.spec.resource_snapshot_name.is_empty() {
        return Err(Hold::Idle);
    }
    if let Some(write) = edits::add_finalizers(binding.kind(), &binding.meta, &[finalizer::WORKS]) {
        return Ok(doing([write]));
    }
    let sync = Sync::new(state, binding, cluster, existing);
    let (mut writes, progress) = match sync.writes() {
        Err(fault) => (Vec::new(), Progress::Failed(fault)),
        Ok(writes) if writes.is_empty() => {
            let works = sync.live().map(|work| Ok(&**hold::model::<Work>(work)?));
            (writes, Progress::InStep(works.collect::<Result<_, Hold>>()?))
        }
        Ok(writes) => (writes, Progress::Writing),
    };
    if let Some(until) = answer_due(&progress, now).filter(|_| !is_reported(binding)) {
        return Ok(Plan { recheck: Some(until), ..doing(writes) });
    }
    writes.extend(roll_up::write(state, binding, &progress, now));
    Ok(match progress {
        Progress::Failed(Fault::Override(why) | Fault::Sync(why)) => Hold::Blocked(why).after(writes, now),
        _ => doing(writes),
    })
}

/// When to stop waiting for the agent's first word on Works that have just been written.
fn answer_due(progress: &Progress, now: Time) -> Option<Time> {
    let written = match progress {
        Progress::Failed(_) => None,
        Progress::Writing => Some(now),
        Progress::InStep(works) => {
            works.iter().filter(|work| !work.is_status_current()).filter_map(|work| work.meta.last_change()).max()
        }
    };
    // A time that lies ahead came from another clock, and could hold the status for any length.
    written.filter(|at| *at <= now).map(|at| time::after(at, ANSWER_SECONDS)).filter(|due| now < *due)
}

/// A binding whose Work the server refuses has failed. Until it says so, it holds up even the fix.
pub fn report_refusal(state: &State, key: &Key, write: &Write, failure: &Failure, now: Time) -> Option<Write> {
    // A webhook denies with 400 or 403, and a Work that is too large gets 413 or 500.
    let is_refusal =
        matches!(failure, Failure::Invalid(_) | Failure::Forbidden(_) | Failure::Server { code: 400 | 413 | 500, .. });
    let binding = state.get::<Binding>(Kinds::of(key).binding, key)?;
    if !is_refusal || write.kind != Kind::Work || binding.meta.is_deleting() {
        return None;
    }
    let fault = Fault::Sync(format!("cannot {}: {failure}", write.title()));
    roll_up::write(state, binding, &Progress::Failed(fault), now)
}

/// A Work goes only when its agent has removed what it placed, and the binding goes after that.
fn clean_up(binding: &Binding, works: &[&Record], cluster_is_leaving: bool) -> Plan {
    if works.is_empty() {
        return doing(edits::release_finalizers(
            binding.kind(),
            &binding.meta,
            &[finalizer::WORKS, finalizer::SCHEDULED_BINDING],
        ));
    }
    // A cluster that leaves keeps its workloads, and an agent that has yet to hear of it would remove them.
    let free = works.iter().filter(|work| !(cluster_is_leaving && work.meta().has_finalizer(finalizer::WORKS)));
    doing(free.filter_map(|work| edits::discard(work, "its binding is being deleted")))
}

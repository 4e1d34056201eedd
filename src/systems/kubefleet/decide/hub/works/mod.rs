//! Keeps a binding's Works up to date with its spec, and its status up to date with those Works.

mod binding_status;
pub mod findings;
mod render;
mod sync;

use binding_status::Progress;
pub use binding_status::is_reported;
use render::WorkError;
use sync::Sync;

use super::{
    early_exit::EarlyExit,
    edits::{self, plan_of},
    overrides, require,
};
use crate::{
    api::{Failure, Key, Kind, Meta, Record, Time, Write, kubefleet::*, time},
    rollout::{Context, Plan},
    state::State,
};

/// How long to wait for the member agent before writing a pending status. A prompt agent saves that write.
const AGENT_REPORT_SECONDS: i64 = 2;

pub fn plan(state: &State, key: &Key, Context { now, .. }: Context) -> Result<Plan, EarlyExit> {
    let binding = require::model::<Binding>(require::record(state, Kinds::of(key).binding, key)?)?;
    require::synced(state, &[Kind::Work, Kind::MemberCluster])?;
    let cluster = state.record(Kind::MemberCluster, &Key::global(binding.cluster())).map(Record::meta);
    let existing: Vec<_> = state.table(Kind::Work).children(key).collect();
    if binding.meta.is_deleting() {
        return Ok(clean_up(binding, &existing, cluster.is_some_and(Meta::is_deleting)));
    }
    require::synced(state, &[Kinds::of(key).resource_snapshot])?;
    require::synced_if_served(state, &overrides::SNAPSHOT_KINDS)?;
    let cluster = cluster.filter(|cluster| !cluster.is_deleting()).ok_or(EarlyExit::Idle)?;
    if binding.spec.state == BindingState::Scheduled || binding.spec.resource_snapshot_name.is_empty() {
        return Err(EarlyExit::Idle);
    }
    if let Some(write) = edits::add_finalizers(binding.kind(), &binding.meta, &[finalizer::WORKS]) {
        return Ok(plan_of([write]));
    }
    let sync = Sync::new(state, binding, cluster, existing);
    let (mut writes, progress) = match sync.writes() {
        Err(error) => (Vec::new(), Progress::Failed(error)),
        Ok(writes) if writes.is_empty() => {
            let works = sync.live().map(|work| Ok(&**require::model::<Work>(work)?));
            (writes, Progress::InStep(works.collect::<Result<_, EarlyExit>>()?))
        }
        Ok(writes) => (writes, Progress::Writing),
    };
    if !is_reported(binding)
        && let Some(until) = agent_report_deadline(&progress, now)
    {
        return Ok(Plan { recheck: Some(until), ..plan_of(writes) });
    }
    writes.extend(binding_status::write(state, binding, &progress, now));
    Ok(match progress {
        Progress::Failed(WorkError::Override(why) | WorkError::Sync(why)) => {
            EarlyExit::Blocked(why).into_plan(writes, now)
        }
        _ => plan_of(writes),
    })
}

/// Every manifest that a binding's Works should have. The error says why they cannot be made.
pub fn manifests_for(state: &State, binding: &Binding) -> Result<Vec<serde_json::Value>, String> {
    let unlabelled = Meta { name: binding.cluster().clone(), ..Meta::default() };
    let cluster = state.record(Kind::MemberCluster, &Key::global(binding.cluster())).map_or(&unlabelled, Record::meta);
    let overrides = overrides::Overrides::of(state, binding, cluster)?;
    let works = render::Parts::of(state, binding).and_then(|parts| parts.render(&overrides));
    let works = works.map_err(|(WorkError::Override(why) | WorkError::Sync(why))| why)?;
    Ok(works.into_iter().flat_map(|(_, manifests)| manifests).collect())
}

/// When to stop waiting for the member agent's first status on Works that have just been written.
fn agent_report_deadline(progress: &Progress, now: Time) -> Option<Time> {
    let written = match progress {
        Progress::Failed(_) => None,
        Progress::Writing => Some(now),
        Progress::InStep(works) => {
            works.iter().filter(|work| !work.is_status_current()).filter_map(|work| work.meta.last_change()).max()
        }
    };
    // A future timestamp comes from a skewed clock. Ignore it, or it could delay the status indefinitely.
    written.filter(|at| *at <= now).map(|at| time::after(at, AGENT_REPORT_SECONDS)).filter(|due| now < *due)
}

/// Marks a binding as failed when the API server rejects its Work. Otherwise the rollout would keep waiting for it, and
/// would not even roll out a fix.
pub fn report_refusal(state: &State, key: &Key, write: &Write, failure: &Failure, now: Time) -> Option<Write> {
    // A webhook denies with 400 or 403, and a Work that is too large gets 413 or 500.
    let is_refusal =
        matches!(failure, Failure::Invalid(_) | Failure::Forbidden(_) | Failure::Server { code: 400 | 413 | 500, .. });
    let binding = state.get::<Binding>(Kinds::of(key).binding, key)?;
    if !is_refusal || write.kind != Kind::Work || binding.meta.is_deleting() {
        return None;
    }
    let error = WorkError::Sync(format!("cannot {}: {failure}", write.title()));
    binding_status::write(state, binding, &Progress::Failed(error), now)
}

/// Deletes the Works, which stay until the agent has removed their resources, and then releases the binding.
fn clean_up(binding: &Binding, works: &[&Record], cluster_is_leaving: bool) -> Plan {
    if works.is_empty() {
        let ours = [finalizer::WORKS, finalizer::SCHEDULED_BINDING];
        return plan_of(edits::release_finalizers(binding.kind(), &binding.meta, &ours));
    }
    // A leaving cluster keeps its workloads. An agent that still holds its finalizer would delete them with the Work.
    let free = works.iter().filter(|work| !(cluster_is_leaving && work.meta().has_finalizer(finalizer::WORKS)));
    plan_of(free.filter_map(|work| edits::ensure_deleted(work, "its binding is being deleted")))
}

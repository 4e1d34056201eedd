//! A placement's own stage: its finalizers, both kinds of snapshot, and its deletion.

use super::{
    early_exit::EarlyExit,
    edits::{self, plan_of},
    manifest, require,
    resource_snapshot::{self, Pacing},
    selection::{SelectionError, select},
    unsupported,
};
use crate::{
    api::{Key, Record, kubefleet::*},
    rollout::{Context, Plan},
    state::{State, kubefleet::Family},
    systems::kubefleet::decide::policy_snapshot,
};

const FINALIZERS: [&str; 2] = [finalizer::PLACEMENT, finalizer::SCHEDULER];

pub fn plan(state: &State, key: &Key, context: Context) -> Result<Plan, EarlyExit> {
    plan_with(state, key, context, resources_unless_external)
}

/// With prompt pacing it also snapshots `External` placements, for a run controller that takes no snapshots itself.
pub fn plan_beside_runs(state: &State, key: &Key, context: Context, pacing: Pacing) -> Result<Plan, EarlyExit> {
    plan_with(state, key, context, |family, selected, context| match pacing {
        Pacing::Stock if family.placement.is_external() => Err(EarlyExit::Idle),
        _ => resources(family, selected, pacing, context),
    })
}

/// What the stock hub does for a run that names no snapshot. `None` while the placement's objects cannot be read.
pub fn plan_for_run(family: &Family, context: Context) -> Option<Plan> {
    let selected = select(family.state, &family.placement, context.discovery).ok()?;
    resources(family, selected, Pacing::Stock, context).ok()
}

fn plan_with(
    state: &State,
    key: &Key,
    context: Context,
    resources: impl Fn(&Family, Vec<&Record>, Context) -> Result<Plan, EarlyExit>,
) -> Result<Plan, EarlyExit> {
    let placement = require::model::<Placement>(require::record(state, Kinds::of(key).placement, key)?)?;
    if placement.meta.is_deleting() {
        return clean_up(state, placement);
    }
    let family = require::family(state, key)?;
    let mut writes = Vec::from_iter(edits::add_finalizers(placement.kinds().placement, &placement.meta, &FINALIZERS));
    let selected = match select(state, placement, context.discovery) {
        Err(SelectionError::Invalid(why)) => return Ok(EarlyExit::Blocked(why).into_plan(writes, context.now)),
        Err(SelectionError::Incomplete(exit)) => Err(exit),
        Ok(selected) => Ok(selected),
    };
    writes.extend(policy_snapshot::decide(&family)?.writes);
    Ok(match selected.and_then(|selected| resources(&family, selected, context)) {
        Ok(plan) => Plan { writes: writes.into_iter().chain(plan.writes).collect(), ..plan },
        Err(exit) => exit.into_plan(writes, context.now),
    })
}

fn resources_unless_external(family: &Family, selected: Vec<&Record>, context: Context) -> Result<Plan, EarlyExit> {
    // A staged run takes its own snapshots.
    if family.placement.is_external() {
        return Err(EarlyExit::Idle);
    }
    resources(family, selected, Pacing::Prompt, context)
}

fn resources(family: &Family, selected: Vec<&Record>, pacing: Pacing, context: Context) -> Result<Plan, EarlyExit> {
    resource_snapshot::plan(family, manifest::in_snapshot_order(selected)?, pacing, context)
}

/// The finalizers stay until every binding is gone, which means that the members have removed the resources.
fn clean_up(state: &State, placement: &Placement) -> Result<Plan, EarlyExit> {
    if unsupported::abandons(placement) {
        return Err(EarlyExit::Blocked(unsupported::ABANDON.to_owned()));
    }
    let kinds = placement.kinds();
    let key = placement.meta.key();
    let owned = [kinds.binding, kinds.policy_snapshot, kinds.resource_snapshot];
    require::synced(state, &owned)?;
    let left: Vec<_> = owned.into_iter().flat_map(|kind| state.table(kind).children(&key)).collect();
    if left.is_empty() {
        return Ok(plan_of(edits::release_finalizers(kinds.placement, &placement.meta, &FINALIZERS)));
    }
    Ok(plan_of(left.into_iter().filter_map(|record| edits::ensure_deleted(record, "its placement is being deleted"))))
}

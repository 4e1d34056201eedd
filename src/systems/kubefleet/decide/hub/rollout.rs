//! The rollout stage: turns the rolling update's decision into writes to bindings.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::{
    early_exit::{EarlyExit, retry_time},
    edits::plan_of,
    kinds::OVERRIDES,
    overrides, require, works,
};
use crate::{
    api::{Key, Kind, Write, pause},
    rollout::{Context, Plan},
    state::State,
    systems::kubefleet::decide::{
        rolling_update::{Decision, Gate, Role},
        rollout_writes,
    },
};

pub fn plan(state: &State, key: &Key, Context { now, .. }: Context) -> Result<Plan, EarlyExit> {
    let family = require::family(state, key)?;
    let placement = &family.placement;
    if placement.meta.is_deleting() || placement.is_external() {
        return Err(EarlyExit::Idle);
    }
    require::synced(state, &[Kind::MemberCluster])?;
    require::synced_if_served(state, OVERRIDES)?;
    require::synced_if_served(state, &overrides::SNAPSHOT_KINDS)?;
    let contents = family.latest.and_then(|latest| family.snapshot_group(latest)).ok_or(EarlyExit::Idle)?;
    if let Some(pending) = overrides::awaiting_snapshot(&family, &contents) {
        // Every edit of an override causes a brief wait here, so only a longer one is reported as blocked.
        let lasting = pending.meta().last_change().is_none_or(|edited| retry_time(edited) <= now);
        let blocked = lasting.then(|| format!("{} {} has no latest snapshot", pending.kind, pending.key()));
        return Ok(Plan { writes: Vec::new(), recheck: Some(retry_time(now)), blocked });
    }
    let mut decision = Decision::of(&family, placement.budget(), now);
    // A pause annotation stops the rollout even if it cannot be parsed. Status writes change no workload.
    if placement.meta.annotations.get(pause::ANNOTATION).is_some() {
        let picked = std::mem::take(&mut decision.picked);
        decision.stale.extend(picked.into_iter().filter(|index| decision.slots[*index].role != Role::Remove));
        return Ok(plan_of(without_redundant_status(rollout_writes::status_only(&decision, now), &decision)));
    }
    let needs_operator = |gate: &&Gate| matches!(gate, Gate::Cleanup { conflict: true, .. } | Gate::Overrides { .. });
    let next_timer = decision.timers().first().map(|(until, _)| *until + TimeDelta::milliseconds(1));
    Ok(Plan {
        writes: without_redundant_status(rollout_writes::for_pass(placement, &decision, now), &decision),
        recheck: if decision.needs_roll() { next_timer } else { None },
        blocked: decision.gate.as_ref().filter(needs_operator).map(Gate::explain),
    })
}

/// Drops the status writes of bindings that have just moved. The work stage sets `RolloutStarted` in its own write.
fn without_redundant_status(mut writes: Vec<Write>, decision: &Decision) -> Vec<Write> {
    let just_moved =
        decision.slots.iter().filter(|slot| slot.role == Role::UpToDate && !works::is_reported(&slot.binding));
    let moving: BTreeSet<_> = decision.picked().chain(just_moved).map(|slot| slot.name()).collect();
    writes.retain(|write| !(write.is_status() && moving.contains(&write.key.name)));
    writes
}

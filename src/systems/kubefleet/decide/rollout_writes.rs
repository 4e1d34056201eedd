//! The writes that carry out a rollout decision. A write that would change nothing is left out.

use serde_json::json;

use super::rolling_update::{ClassifiedBinding, Decision, Gate, Role, lacks_apply_strategy};
use crate::api::{Condition, Time, Write, go_json::list_or_null, kubefleet::*};

pub fn for_pass(placement: &Placement, decision: &Decision, now: Time) -> Vec<Write> {
    match decision.gate {
        Some(Gate::ApplyStrategy) => push_apply_strategy(placement, decision),
        Some(_) => Vec::new(),
        None => {
            let mut writes = status_only(decision, now);
            writes.extend(decision.picked().flat_map(|slot| for_move(slot, now)));
            writes
        }
    }
}

fn push_apply_strategy(placement: &Placement, decision: &Decision) -> Vec<Write> {
    let patch = json!({ "spec": { "applyStrategy": placement.apply_strategy().as_patch() } });
    decision
        .slots
        .iter()
        .map(|slot| &slot.binding)
        .filter(|binding| lacks_apply_strategy(binding, placement))
        .map(|binding| {
            Write::patch(binding.kind(), &binding.meta, patch.clone(), "take the placement's apply strategy")
        })
        .collect()
}

/// The `RolloutStarted` conditions of the bindings that do not move.
pub fn status_only(decision: &Decision, now: Time) -> Vec<Write> {
    let held = decision.stale().map(|slot| (slot, false));
    // With nothing left to roll, the stock controller also marks bindings that are being deleted.
    let settled = !decision.needs_roll();
    let current = decision
        .slots
        .iter()
        .filter(|slot| slot.role == Role::UpToDate || (settled && slot.binding.spec.state == BindingState::Bound));
    held.chain(current.map(|slot| (slot, true)))
        .filter_map(|(slot, started)| mark_started(&slot.binding, started, now))
        .collect()
}

/// Moves one picked binding.
pub fn for_move(slot: &ClassifiedBinding, now: Time) -> Vec<Write> {
    let binding = &slot.binding;
    if slot.role == Role::Remove {
        return vec![Write::delete(binding.kind(), &binding.meta, describe_move(slot))];
    }
    let Some(desired) = &slot.desired else { return Vec::new() };
    // An empty list and an absent one hash differently in the Work, and the stock controller leaves it absent.
    let patch = json!({ "spec": {
        "state": BindingState::Bound,
        "resourceSnapshotName": desired.snapshot,
        "clusterResourceOverrideSnapshots": list_or_null(&desired.cluster_overrides),
        "resourceOverrideSnapshots": list_or_null(&desired.overrides),
    }});
    let spec = Write::patch(binding.kind(), &binding.meta, patch, describe_move(slot));
    [Some(spec), mark_started(&slot.moved(now), true, now).map(Write::after_previous)].into_iter().flatten().collect()
}

pub fn describe_move(slot: &ClassifiedBinding) -> String {
    let cluster = slot.cluster();
    let snapshot = slot.desired.as_ref().map_or("", |desired| &desired.snapshot);
    let index = index_in_name(snapshot).unwrap_or(snapshot);
    match slot.role {
        Role::Remove => format!("remove from {cluster}"),
        Role::Bind => format!("bind {cluster} to snapshot {index}"),
        _ if slot.binding.spec.resource_snapshot_name == snapshot => format!("update the overrides of {cluster}"),
        _ => format!("update {cluster} to snapshot {index}"),
    }
}

fn mark_started(binding: &Binding, started: bool, now: Time) -> Option<Write> {
    if binding.fresh(condition::ROLLOUT_STARTED).is_some_and(|current| current.status == started.into()) {
        return None;
    }
    let (reason, message, why) = match started {
        true => ("RolloutStarted", "The binding is on the latest resources", "has started"),
        false => ("RolloutNotStartedYet", "The rolling update's limits hold this binding back", "is held back"),
    };
    let mut conditions = binding.status.conditions.clone();
    conditions.set(
        Condition::new(condition::ROLLOUT_STARTED, started, reason, message).observed(binding.meta.generation, now),
    );
    let why = format!("record that {} {why}", binding.cluster());
    Some(Write::patch_status(binding.kind(), &binding.meta, json!({ "conditions": conditions }), why))
}

//! The eviction stage: judges an eviction once, and deletes its binding if it is allowed.

use serde_json::json;

use super::{
    early_exit::EarlyExit,
    edits::{StoredStatus, plan_of},
    require,
};
use crate::{
    api::{Condition, Key, Kind, Write, kubefleet::Eviction},
    rollout::{Context, Plan},
    state::State,
    systems::kubefleet::decide::eviction::{self, Refusal},
};

pub fn plan(state: &State, key: &Key, Context { now, .. }: Context) -> Result<Plan, EarlyExit> {
    let record = require::record(state, Kind::Eviction, key)?;
    let asked = require::model::<Eviction>(record)?;
    if asked.is_finished() {
        return Err(EarlyExit::Idle);
    }
    require::synced(state, &[Kind::ClusterPlacement])?;
    require::synced_if_served(state, &[Kind::DisruptionBudget])?;
    let placement = Key::global(&asked.spec.placement_name);
    let mut writes = Vec::new();
    let refusal = if state.record(Kind::ClusterPlacement, &placement).is_none() {
        Some(Refusal::Invalid("There is no such placement.".to_owned()))
    } else {
        let family = require::family(state, &placement)?;
        let decision = eviction::decide(&family, &asked.spec.cluster_name);
        let living = decision.iter().filter(|binding| !binding.meta.is_deleting());
        let reason = format!("evict it from {}", asked.spec.cluster_name);
        writes.extend(living.map(|binding| Write::delete(binding.kind(), &binding.meta, &reason)));
        decision.err()
    };
    let answer = |name, holds, reason: &str, message: &str| {
        let reason = format!("ClusterResourcePlacementEviction{reason}");
        Condition::new(name, holds, reason, message).observed(record.meta().generation, now)
    };
    let valid = answer("Valid", true, "Valid", "The eviction is valid");
    let conditions = match refusal {
        Some(Refusal::Invalid(why)) => vec![answer("Valid", false, "Invalid", &why)],
        Some(Refusal::NotExecuted(why)) => vec![valid, answer("Executed", false, "NotExecuted", &why)],
        None => vec![valid, answer("Executed", true, "Executed", "The binding is being deleted")],
    };
    writes.extend(StoredStatus::of(record)?.write(record, &json!({"conditions": conditions}), "record the outcome"));
    Ok(plan_of(writes))
}

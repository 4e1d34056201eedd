//! What the stock hub does and this one does not. Each gets a condition, so that none is silently ignored.

use serde_json::json;

use super::{
    early_exit::EarlyExit,
    edits::{StoredStatus, plan_of},
    require,
};
use crate::{
    api::{Condition, Key, Kind, kubefleet::Placement},
    rollout::{Context, Plan},
    state::State,
};

const SUPPORTED: &str = "rollscope/Supported";
const STAGED: &str = "rollscope does not execute staged update runs; run the stock hub agent for those";
pub const ABANDON: &str = "rollscope cannot abandon placed resources, so it holds this placement's deletion; \
    set spec.strategy.deleteStrategy.propagationPolicy to Delete to have them removed";
const MIRROR: &str = "rollscope does not report the status of placed resources back to the hub";
const NAMESPACE_STATUS: &str = "rollscope does not write a ClusterResourcePlacementStatus; read this status instead";

fn strategy_has(placement: &Placement, part: &str, field: &str, value: &str) -> bool {
    placement
        .spec
        .strategy
        .as_ref()
        .and_then(|strategy| strategy.rest.get(part))
        .is_some_and(|part| part[field] == value)
}

pub fn abandons(placement: &Placement) -> bool {
    strategy_has(placement, "deleteStrategy", "propagationPolicy", "Abandon")
}

pub fn condition(placement: &Placement, has_run_controller: bool) -> Option<Condition> {
    let needs = [
        (placement.is_external() && !has_run_controller, STAGED),
        (abandons(placement), ABANDON),
        (strategy_has(placement, "reportBackStrategy", "type", "Mirror"), MIRROR),
        (placement.spec.status_reporting_scope == "NamespaceAccessible", NAMESPACE_STATUS),
    ];
    let messages: Vec<_> = needs.into_iter().filter_map(|(needed, message)| needed.then_some(message)).collect();
    (!messages.is_empty()).then(|| Condition::new(SUPPORTED, false, "NotSupported", messages.join(". ")))
}

/// The run's own conditions are left alone, so that a stock hub can still execute it.
pub fn decline_run(state: &State, key: &Key, context: Context) -> Result<Plan, EarlyExit> {
    let run = require::record(state, if key.is_namespaced() { Kind::UpdateRun } else { Kind::ClusterUpdateRun }, key)?;
    let status = StoredStatus::of(run)?;
    let mut conditions = status.conditions();
    if conditions.get("Initialized").is_some_and(Condition::is_false) || conditions.get("Succeeded").is_some() {
        return Err(EarlyExit::Idle);
    }
    conditions
        .set(Condition::new(SUPPORTED, false, "NotSupported", STAGED).observed(run.meta().generation, context.now));
    Ok(plan_of(status.write(run, &json!({ "conditions": conditions }), "say that it will not be executed")))
}

//! A stand-in for the operator of the application's custom resource.

use serde_json::{Value, json};

use super::containers;
use crate::api::{Condition, Time};

/// The status that a Database should have, or `None` if it has it. One whose engine is flawed never becomes ready.
pub fn new_status(database: &Value, now: Time) -> Option<Value> {
    let generation = database["metadata"]["generation"].as_i64().unwrap_or_default();
    let engine = database["spec"]["engine"].as_str().unwrap_or_default();
    let ready = match containers::never_starts(engine) {
        true => Condition::new("Ready", false, "ProvisioningFailed", format!("the engine {engine} is not supported")),
        false => Condition::new("Ready", true, "Available", ""),
    };
    let is_known = database["status"]["observedGeneration"] == generation;
    (!is_known).then(|| json!({"observedGeneration": generation, "conditions": [ready.observed(generation, now)]}))
}

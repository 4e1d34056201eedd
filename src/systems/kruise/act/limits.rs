//! Giving a set other limits, or another partition.

use serde_json::{Map, json};

use crate::{
    api::{Kind, Problem, command, next_step},
    rollout::{FieldChange, Proposal, WhatIf},
    systems::kruise::decide::Inputs,
};

pub fn set(inputs: &Inputs, limits: WhatIf) -> Result<Proposal, Problem> {
    let set = inputs.set;
    let from = inputs.set.settings;
    let mut after = inputs.clone();
    let to = &mut after.settings;
    to.max_unavailable = limits.max_unavailable.unwrap_or(from.max_unavailable);
    to.max_surge = limits.max_surge.unwrap_or(from.max_surge);
    to.partition = limits.partition.unwrap_or(from.partition);
    to.min_ready_seconds = limits.wait_seconds.unwrap_or(from.min_ready_seconds);
    if to.max_unavailable.is_zero() && to.max_surge.is_zero() {
        let next = next_step!["to hold it, use ", command!("rollscope pause {}", set.reference())];
        return Err(Problem::new("with maxUnavailable and maxSurge both 0, no pod could ever be updated", next));
    }
    let mut proposal = Proposal::new(Kind::CloneSet, &set.meta, format!("Change the limits of {}", set.reference()));
    let mut fields = Map::new();
    for (name, from, to) in [
        ("partition", from.partition, to.partition),
        ("maxUnavailable", from.max_unavailable, to.max_unavailable),
        ("maxSurge", from.max_surge, to.max_surge),
    ] {
        if from != to {
            // A percentage and a number of pods cannot be compared at a glance.
            let was = if name == "partition" && from.to_string().ends_with('%') {
                format!("{} ({from})", from.rounded_up(set.replicas))
            } else {
                from.to_string()
            };
            proposal.changes.push(FieldChange::setting(name, was, to));
            fields.insert(name.to_owned(), json!(to));
        }
    }
    let mut spec = if fields.is_empty() { json!({}) } else { set.writable_version.spec_with(fields.into()) };
    if from.min_ready_seconds != to.min_ready_seconds {
        proposal.changes.push(FieldChange::setting("minReadySeconds", from.min_ready_seconds, to.min_ready_seconds));
        spec["minReadySeconds"] = to.min_ready_seconds.into();
    }
    if proposal.changes.is_empty() {
        proposal.summary = format!("{} has those limits already", set.reference());
        return Ok(proposal);
    }
    if from.partition != to.partition {
        proposal
            .notes
            .push("A partition is often someone's canary. The next release is held by the new one.".to_owned());
    }
    proposal.writes.push(set.patch(json!({"spec": spec}), "set the new limits"));
    Ok(proposal)
}

//! Giving a placement another budget.

use serde_json::{Map, json};

use crate::{
    api::{Problem, Time, Write, command, kubefleet::Budget, next_step, text},
    rollout::{FieldChange, Proposal, WhatIf},
    state::kubefleet::Family,
    systems::kubefleet::decide::{rolling_update::Decision, rollout_writes::for_move},
};

pub fn tried(budget: Budget, what_if: WhatIf) -> Budget {
    Budget {
        max_unavailable: what_if.max_unavailable.unwrap_or(budget.max_unavailable),
        max_surge: what_if.max_surge.unwrap_or(budget.max_surge),
        unavailable_period: what_if.wait_seconds.unwrap_or(budget.unavailable_period),
    }
}

pub fn set(family: &Family, limits: WhatIf, now: Time) -> Result<Proposal, Problem> {
    let placement = &family.placement;
    let reference = family.reference();
    let from = placement.budget();
    let to = tried(placement.budget(), limits);
    let about = |summary: String| Proposal::new(placement.kinds().placement, &placement.meta, summary);
    if from == to {
        return Ok(about(format!("{reference} has those limits already")));
    }
    if to.is_zero() {
        let next = next_step!["to hold it, use ", command!("rollscope pause {}", reference)];
        return Err(Problem::new("with maxUnavailable and maxSurge both 0, nothing could ever move", next));
    }
    let mut proposal = about(format!("Change the budget of {reference}"));
    let mut fields = Map::new();
    for (name, from, to) in [
        ("maxUnavailable", json!(from.max_unavailable), json!(to.max_unavailable)),
        ("maxSurge", json!(from.max_surge), json!(to.max_surge)),
        ("unavailablePeriodSeconds", json!(from.unavailable_period), json!(to.unavailable_period)),
    ] {
        if from != to {
            let [was, is] = [&from, &to].map(|value| value.to_string().replace('"', ""));
            proposal.changes.push(FieldChange::setting(name, was, is));
            fields.insert(name.to_owned(), to);
        }
    }
    let patch = json!({"spec": {"strategy": {"rollingUpdate": fields}}});
    proposal.writes.push(Write::patch(placement.kinds().placement, &placement.meta, patch, format!("set {to}")));
    proposal.notes.push(
        "The new limits stay for later releases, until a sync from your source control puts the old ones back."
            .to_owned(),
    );
    let decision = Decision::of(family, to, now);
    let moving = if family.gaps.is_empty() { decision.moving() } else { Vec::new() };
    // The stock controller sleeps through a change of the budget.
    if let Some(first) = moving.first() {
        proposal.wake_up = for_move(first, now);
        proposal.moves = vec![first.cluster().clone()];
        proposal.notes.push(format!("Next to move: {}.", text::some_of(moving.iter().map(|slot| slot.cluster()), 8)));
    }
    Ok(proposal)
}

//! Our own annotations in a proposal. Each goes into the write that guards the action, so neither lands alone.

use serde_json::{Value, json};

use crate::{
    api::{
        Operation, PROMOTION_MANAGER, RolloutRef, UNDO_MANAGER, Write,
        ledger::{self, Ledger},
        promotion::{self, Promotion},
    },
    rollout::Proposal,
    state::State,
    systems,
};

/// A write of one annotation on the holder, and of nothing else. `None` if nothing holds the rollout.
pub fn alone(state: &State, rollout: &RolloutRef, key: &str, value: Value, reason: &str) -> Option<Write> {
    let patch = json!({"metadata": {"annotations": {key: value}}});
    let write = systems::of(rollout).control().annotate(state, rollout, patch, reason)?;
    Some(Write { manager: PROMOTION_MANAGER, ..write })
}

fn set(state: &State, rollout: &RolloutRef, key: &str, value: Value, reason: &str, proposal: &mut Proposal) {
    let Some(alone) = alone(state, rollout, key, value.clone(), reason) else { return };
    let is_shared =
        |write: &&mut Write| write.kind == alone.kind && write.key == alone.key && write.manager != UNDO_MANAGER;
    match proposal.writes.iter_mut().find(is_shared).map(|write| &mut write.operation) {
        // Indexing keeps the null that removes the annotation, where a merge would drop it.
        Some(Operation::Patch(_, patch)) => patch["metadata"]["annotations"][key] = value,
        _ => proposal.writes.insert(0, alone),
    }
}

/// `None` removes the record.
pub fn set_promotion(state: &State, rollout: &RolloutRef, promotion: Option<&Promotion>, proposal: &mut Proposal) {
    let value = Promotion::annotation(promotion);
    set(state, rollout, promotion::ANNOTATION, value, "update the promotion's record", proposal);
}

pub fn set_ledger(state: &State, rollout: &RolloutRef, ledger: &Ledger, proposal: &mut Proposal) {
    set(state, rollout, ledger::ANNOTATION, ledger.annotation(), "update the record of releases", proposal);
}

/// Changes the ledger that the proposal will write, or else the stored one. One that cannot be read is left alone.
pub fn edit_ledger(state: &State, rollout: &RolloutRef, proposal: &mut Proposal, edit: impl FnOnce(&mut Ledger)) {
    let planned = proposal.writes.iter().find_map(|write| match &write.operation {
        Operation::Patch(_, patch) => patch["metadata"]["annotations"].get(ledger::ANNOTATION),
        _ => None,
    });
    let before = match planned {
        Some(planned) => Some(planned.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()),
        None => super::reading::ledger_in(state, rollout).ok(),
    };
    let Some(before): Option<Ledger> = before else { return };
    let mut after = before.clone();
    edit(&mut after);
    if after != before {
        set_ledger(state, rollout, &after, proposal);
    }
}

pub fn promotion_in(state: &State, rollout: &RolloutRef) -> Option<Promotion> {
    systems::of(rollout).control().holder(state, rollout).and_then(|(_, meta)| Promotion::read(meta))
}

//! Plans an undo one round at a time, from what the hub shows. So a second run finishes one that was cut off.
//!
//! The first round records the undo and restores the hub's objects. Later ones hand the restored fields back, wait for
//! the controller, move the targets that had the bad release, and close the record.

mod beginning;
mod fields;
mod going_back;
mod standing;

pub use beginning::save_earlier;
pub use standing::{Standing, standing};
use standing::{about, edited_since};

use super::reading::Reading;
use crate::{
    api::Problem,
    rollout::{Destination, Proposal, Request, UndoHold, restore::Restoration},
};

/// Whether the release to go back to may be on a member alone.
pub fn needs_members(reading: &Reading, destination: &Destination) -> bool {
    let Ok(history) = &reading.history else { return false };
    let is_at_hand = match destination {
        Destination::Known { .. } => true,
        Destination::Recorded => history
            .ledger
            .unfinished_undo()
            .is_none_or(|undo| history.find(&undo.to).is_some_and(|to| to.gap.is_none())),
        Destination::LastGood | Destination::Named(_) => false,
    };
    !is_at_hand && !reading.system().releases().member_needs(reading.moment(), &reading.report).is_empty()
}

pub fn plan(reading: &Reading, request: &Request, destination: &Destination, prune: bool) -> Result<Proposal, Problem> {
    let history = reading.history()?;
    let Some(undo) = history.ledger.unfinished_undo() else {
        if *destination == Destination::Recorded {
            return about(reading, format!("The undo of {} has ended", history.rollout));
        }
        return beginning::plan(reading, request, destination, prune);
    };
    let (is_meant, known) = match destination {
        Destination::Recorded | Destination::LastGood => (true, None),
        Destination::Named(typed) => (history.named(typed)?.is(&undo.to), None),
        Destination::Known { from, to } => (*from == undo.from.digest && to.is(&undo.to), Some(&**to)),
    };
    if !is_meant || (prune && !undo.prune) {
        return beginning::plan(reading, request, destination, prune);
    }
    let mut proposal = match standing(reading, history, undo, known)? {
        Standing::Superseded if *destination == Destination::Recorded => return Err(edited_since(history)),
        Standing::Superseded => return beginning::plan(reading, request, destination, prune),
        Standing::Restoring(rest) => {
            let Restoration { writes, differences, notes, .. } = *rest;
            let summary = format!("Finish taking {} back to {}", history.rollout, undo.to.name);
            Proposal { writes, differences, notes, continues: true, ..about(reading, summary)? }
        }
        Standing::Restored => going_back::plan(reading, history, undo, request)?,
    };
    // The record is written first, so an undo can have been cut off before it stopped the run.
    if reading.system().control().undo_hold(&reading.state, reading.rollout()) == UndoHold::Stop {
        let summary = format!("Stop the run, and go on taking {} back to {}", history.rollout, undo.to.name);
        let writes = beginning::hold(reading, UndoHold::Stop, request)?;
        proposal = Proposal { writes, continues: true, ..about(reading, summary)? };
    }
    proposal.ships = Some(undo.to.digest.clone());
    Ok(proposal)
}

//! Tells the writes that change what runs from bookkeeping.

use crate::{
    api::{Kind, Operation, Write},
    systems,
};

/// Whether a person would call the write a move. Where no system knows better, any write to a spec is one.
pub fn changes_what_runs(write: &Write) -> bool {
    let known = systems::ALL.iter().find_map(|system| system.own_loop()?.changes_what_runs(write));
    known.unwrap_or_else(|| match &write.operation {
        _ if write.kind == Kind::Event => false,
        Operation::PatchStatus(..) => false,
        Operation::Patch(_, patch) => {
            patch.as_object().is_some_and(|fields| fields.keys().any(|key| key != "metadata"))
        }
        _ => true,
    })
}

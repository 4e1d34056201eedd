//! The part of a system whose controller `--reconcile` can replace.

use crate::api::Write;

pub trait OwnLoop: Sync {
    /// As `--reconcile` takes it.
    fn name(&self) -> &'static str;

    /// Whether a write of that loop is a move, or only bookkeeping. `None` leaves it to the general rule.
    fn changes_what_runs(&self, write: &Write) -> Option<bool>;
}

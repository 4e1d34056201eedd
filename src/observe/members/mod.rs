//! Member clusters as a source: they are read for the targets that are in flight, failing or not checked.

mod imprint;
mod schedule;
mod visit;

pub use imprint::check as check_imprint;
pub use schedule::{MAX_MEMBERS, Schedule, ask_once};

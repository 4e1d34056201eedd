//! `promote`: takes a held rollout wave by wave, and bakes and checks each wave before the next.

mod check;
mod command;
mod limits;
mod machine;
mod options;
mod pace;
mod preflight;
mod preview;
mod prometheus;
mod promql;
mod run;
mod script;
mod ship;

pub use check::{Check, Round};
pub use options::Options;
pub use pace::{Ending, OnFailure, Pace};
pub use preview::Promote;
pub use ship::Ship;

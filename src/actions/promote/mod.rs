//! `promote`: takes a held rollout wave by wave, and bakes and checks each wave before the next.

mod check;
mod command;
mod limits;
mod machine;
mod options;
mod prometheus;
mod promql;
mod run;
mod script;

pub use check::{Check, Round};
pub use machine::{Ending, OnFailure, Pace};
pub use options::Options;
pub use run::Promote;

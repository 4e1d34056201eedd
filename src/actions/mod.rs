//! What an operator asks for: propose it, confirm it, write it, and read back that it held.

mod annotations;
mod dry_run;
mod event;
mod following;
pub mod incident;
mod intent;
pub mod many;
mod ownership;
mod pausing;
pub mod promote;
mod propose;
mod reading;
mod rehearsing;
mod requester;
mod rules;
mod send;
mod step_until;
mod undo;
pub mod upkeep;
pub mod waves;

pub use propose::{Planner, UNKNOWN_USER};
pub use reading::{Depth, Reading};
pub use rehearsing::{Preview, Rehearser};
pub use requester::Requester;
pub use send::{Operator, Outcome};
pub use step_until::{Interruption, StepUntil, Stop};

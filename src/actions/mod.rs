//! What an operator asks for: propose it, confirm it, write it, and check that it held.

mod event;
pub mod incident;
mod mandate;
pub mod many;
mod ownership;
pub mod promote;
mod propose;
mod reading;
mod send;
mod step_until;
mod undo;
pub mod waves;

pub use mandate::Mandate;
pub use propose::Planner;
pub use send::{Operator, Outcome};
pub use step_until::{StepUntil, Stop};
pub use undo::history;

//! What an operator asks for: propose it, confirm it, write it, and check that it held.

mod event;
mod ownership;
mod propose;
mod reading;
mod send;
mod step_until;
mod undo;

pub use propose::preview;
pub use send::{Operator, Outcome};
pub use step_until::{StepUntil, Stop};
pub use undo::history;

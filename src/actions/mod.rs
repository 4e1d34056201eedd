//! What an operator asks for: propose it, confirm it, write it, and check that it held.

mod operator;
mod step_until;

pub use operator::{Operator, Outcome, preview};
pub use step_until::{StepUntil, Stop};

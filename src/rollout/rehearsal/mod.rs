//! What a change will do to the fleet, found by running the controllers' decisions on a copy of the state.

mod effect;
mod outcome;
mod premise;
mod risk;

pub use effect::{ChangeKind, Effect, ManifestEffect, compare};
pub use outcome::{Rehearsal, Rehearsed};
pub use premise::{Edit, Premise, Question, Run};
pub use risk::{Risk, RiskCode};

//! Everything that writes.

pub mod agent;
mod breakpoint;
pub mod engine;
mod operator;
mod panel;
mod sequence;
#[cfg(test)]
mod simulation;

pub use breakpoint::{Breakpoint, Stop};
pub use operator::{Operator, Outcome, preview};
pub use panel::{Panel, PanelKey, Selection};
pub use sequence::Sequence;

//! Everything that writes.

pub mod agent;
pub mod engine;
mod panel;
mod sequence;
#[cfg(test)]
mod simulation;

pub use panel::{Panel, PanelKey, Selection};
pub use sequence::Sequence;

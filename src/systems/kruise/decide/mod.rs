//! OpenKruise's CloneSet controller: what one pass decides, and the writes that carry it out.

mod budget;
mod controller;
mod decision;
pub mod effect;
mod events;
mod inputs;
pub mod json;
pub mod order;
mod pass;
pub mod pod_edits;
mod preview;
mod refresh;
mod respelling;
mod revisions;
mod scale;
mod status;
#[cfg(test)]
mod tests;
mod update;
mod writes;

pub use budget::PodCounts;
pub use controller::CloneSets;
pub use decision::{Decision, Step};
pub use inputs::Inputs;
pub use preview::Preview;
pub use revisions::Revisions;
pub use update::{How, Pick};
pub use writes::{Bodies, writes};

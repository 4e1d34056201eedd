//! The phase, causes, forecast and pages of one rollout.

pub mod analysis;
pub mod causes;
pub mod drift;
pub mod override_edits;
pub mod pages;
pub mod pick;
pub mod report;
pub mod shares;
pub mod shipment;
#[cfg(test)]
mod tests;
pub mod unbound;
pub mod works;

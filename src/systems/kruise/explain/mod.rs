//! The phase, causes, forecast and pages of one rollout.

pub mod analysis;
pub mod causes;
pub mod claims;
pub mod disruption;
pub mod forecast;
mod holds;
pub mod owners;
pub mod pages;
pub mod partial;
pub mod pod;
pub mod pod_causes;
pub mod progress;
pub mod summary;
pub mod targets;
#[cfg(test)]
mod tests;
pub mod undo;

//! The phase, causes, forecast and pages of one rollout.

pub mod analysis;
pub mod causes;
pub mod cluster;
pub mod detail;
pub mod drift;
pub mod edits;
mod evidence;
pub mod examiner;
pub mod faults;
pub mod forecast;
pub mod health;
pub mod override_edits;
pub mod pace;
pub mod partial;
pub mod phase;
pub mod pick;
pub mod revisions;
pub mod run_forecast;
pub mod shipment;
pub mod staged;
pub mod stages;
pub mod targets;
#[cfg(test)]
mod tests;
pub mod works;

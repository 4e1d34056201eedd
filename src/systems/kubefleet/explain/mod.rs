//! The phase, causes, forecast and pages of one rollout.

pub mod analysis;
pub mod causes;
pub mod faults;
pub mod forecast;
pub mod health;
pub mod member_pods;
pub mod pace;
pub mod phase;
pub mod revisions;
pub mod staged;
pub mod targets;
#[cfg(test)]
mod tests;
pub mod works;

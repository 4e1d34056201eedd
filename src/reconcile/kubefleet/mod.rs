//! KubeFleet's decisions.

#[cfg(test)]
pub mod fixture;
pub mod hub;
pub mod member;
pub mod pause;
pub mod policy_snapshot;
pub mod readiness;
pub mod revision;
pub mod rollout;
pub mod rollout_writes;
pub mod staged;

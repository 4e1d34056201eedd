//! KubeFleet's decisions.

pub mod effect;
pub mod eviction;
pub mod hub;
pub mod member;
pub mod policy_snapshot;
pub mod readiness;
pub mod revision;
pub mod rolling_update;
pub mod rollout_writes;
pub mod selectors;

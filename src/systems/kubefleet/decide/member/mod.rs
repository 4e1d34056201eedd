//! The member agent's decisions. `crate::agent` does the reading and writing around them.

pub mod availability;
pub mod capacity;
pub mod compare;
pub mod handover;
pub mod manifest;
pub mod membership;
pub mod orphans;
pub mod outcome;
pub mod ownership;
pub mod pacing;
pub mod status;
pub mod waves;

/// The stock agent's field manager. Sharing it lets either agent carry on from the other.
pub const FIELD_MANAGER: &str = "work-api-agent";
/// The annotation that either agent puts on each object that it applies.
const SPEC_HASH: &str = "kubernetes-fleet.io/spec-hash";

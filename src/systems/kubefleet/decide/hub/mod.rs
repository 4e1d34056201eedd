//! The hub's loops: from a placement to the Works of each cluster, and from their status back.

mod controller;
mod early_exit;
mod edits;
mod evictions;
pub mod history;
mod kinds;
mod manifest;
mod membership;
mod overrides;
mod placeable;
mod placement_status;
mod require;
mod resource_snapshot;
mod rollout;
mod scheduler;
mod selection;
mod snapshots;
mod stages;
mod triggers;
mod unsupported;
mod validation;
mod works;

pub use controller::Hub;
pub use overrides::{Overrides, awaiting_snapshot};
pub use placeable::{is_placeable, namespace_contents};
pub use resource_snapshot::Pacing;
pub use scheduler::{
    Picks,
    filter::{ineligible, is_tolerated, rejection_reason, validation_error},
    pick_again,
};
pub use selection::{is_generated, is_reserved};
pub use snapshots::plan_for_run as snapshot_for_run;
pub use works::manifests_for;

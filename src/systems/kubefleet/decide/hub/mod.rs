//! The hub's loops: from a placement to the Works of each cluster, and from their status back.

mod catalog;
mod controller;
mod edits;

pub mod history;
mod hold;
mod kinds;
mod manifest;
mod membership;
mod mistakes;
mod overrides;
mod placement_status;
mod resource_snapshot;
mod rolling;
mod scheduler;
mod selection;
mod snapshots;
mod stages;
mod triggers;
mod unsupported;
mod works;

pub use controller::Hub;

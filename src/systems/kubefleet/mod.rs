//! KubeFleet: what its controllers decide, how an operator acts on it, and what that means to a person.

pub mod act;
mod clusters;
mod control;
pub mod decide;
pub mod explain;
mod keeping;
mod maintenance;
mod rehearse;
mod releases;
mod staged_runs;
mod system;

pub use system::KubeFleet;

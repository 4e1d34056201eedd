//! KubeFleet: what its controllers decide, how an operator acts on it, and what that means to a person.

pub mod act;
pub mod decide;
pub mod explain;
mod system;

pub use system::KubeFleet;

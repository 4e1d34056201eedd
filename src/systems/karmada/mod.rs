//! Karmada: what its controllers decide, how an operator acts on it, and what that means to a person.

mod act;
mod clusters;
mod control;
pub mod decide;
pub mod explain;
mod keeping;
mod maintenance;
mod policy;
mod rehearse;
mod releases;
mod system;

pub use policy::KarmadaPolicy;
pub use system::Karmada;

//! Karmada: what its controllers decide, how an operator acts on it, and what that means to a person.

mod act;
pub mod decide;
pub mod explain;
mod policy;
mod system;

pub use policy::KarmadaPolicy;
pub use system::Karmada;

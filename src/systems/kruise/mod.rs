//! OpenKruise's CloneSets: what its controllers decide, how an operator acts on it, and what that means to a person.

mod act;
mod control;
pub mod decide;
pub mod explain;
mod rehearse;
mod releases;
mod system;

pub use system::Kruise;

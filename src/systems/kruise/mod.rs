//! OpenKruise's CloneSets: what its controllers decide, how an operator acts on it, and what that means to a person.

mod act;
pub mod decide;
pub mod explain;
mod system;

pub use system::Kruise;

//! The indexed picture of a cluster, built from the events of its subscriptions.

mod answers;
mod dependencies;
mod gap;
pub mod karmada;
pub mod karmada_policy;
pub mod kruise;
pub mod kubefleet;
mod progress;
mod rollouts;
mod scope;
mod store;
mod table;
mod touched;
mod unlisted;

pub use answers::{Answers, FromMember};
pub use dependencies::touched_by;
pub use gap::Gap;
pub use progress::Progress;
pub use scope::Scope;
pub use store::{State, Watched};
pub use table::{NOTHING_YET, SyncState, Table};
pub use touched::Touched;
pub use unlisted::{Criterion, Unlisted};

//! The read-only event loop: subscriptions in, fresh reports out.

pub mod digest;
mod evidence;
mod follower;
mod load;
mod members;
mod observer;
mod panel;
pub mod pods;
pub mod reconciler;
mod record;
mod sources;
mod stop;
mod versions;

pub use digest::{Alert, Digest};
pub use evidence::{ask_members, gather, load_afresh};
pub use follower::{Follower, SETTLE, Sight, Steady};
pub use load::{check_access, find, load, load_into, load_tables};
pub use members::{MAX_MEMBERS, check_imprint};
pub use observer::{Health, Observer};
pub use panel::{Panel, PanelKey, Selection};
pub use record::record;
pub use sources::Sources;
pub use stop::stop_signal;
pub use versions::versions;

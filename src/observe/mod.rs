//! The read-only event loop: subscriptions in, fresh reports out.

mod load;
mod observer;
mod record;

pub use load::{check_access, find, load, load_dependencies};
pub use observer::{Health, Observer};
pub use record::record;

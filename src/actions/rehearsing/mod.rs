//! Reading what a rehearsal needs, and running it: for files, for an action, and for the upkeep of a cluster.

mod action;
mod files;
mod kinds;
mod rehearser;

pub use files::Preview;
pub use rehearser::Rehearser;

//! The hub's loops.

pub mod history;

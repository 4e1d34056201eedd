//! Karmada through the built program, on servers that have no other system.

mod dumps;
pub mod estimator;
mod live;
pub mod objects;
mod policies;
mod undo;

//! Karmada's descheduler: its decision, and the loop that carries it out.

pub mod copies;
pub mod delivery;
pub mod deschedule;
mod descheduler;
pub mod health;

pub use descheduler::Descheduler;

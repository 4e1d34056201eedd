//! Karmada's descheduling decision, and holding dispatch with a policy's suspension.

pub mod copies;
pub mod deschedule;
mod descheduler;

pub use descheduler::Descheduler;

//! Karmada's descheduling decision, and holding dispatch with a policy's suspension.

pub mod deschedule;
mod descheduler;
#[cfg(test)]
pub mod fixture;
pub mod hold;

pub use descheduler::Descheduler;

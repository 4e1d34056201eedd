//! What Karmada's detector, scheduler, binding controller and descheduler decide.

pub mod claim;
pub mod copies;
pub mod delivery;
pub mod deschedule;
mod descheduler;
pub mod division;
pub mod health;
pub mod overriders;
pub mod render;
pub mod schedule;
#[cfg(test)]
mod tests;

pub use descheduler::Descheduler;

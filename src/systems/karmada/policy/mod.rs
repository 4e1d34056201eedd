//! A Karmada policy as one rollout, whose report is folded from those of its bindings.

mod causes;
mod members;
mod pages;
pub mod picks;
mod report;
mod system;
mod targets;
#[cfg(test)]
mod tests;
mod unnoticed;

pub use system::KarmadaPolicy;

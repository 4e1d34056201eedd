//! The phase, causes, forecast and pages of one rollout.

pub mod causes;
pub mod pages;
pub mod reading;
pub mod report;
#[cfg(test)]
mod tests;

//! Turns reports into words and pages, for the screens and the commands alike.

pub mod activity;
pub mod budget;
pub mod drift;
pub mod gap;
pub mod history;
pub mod incident;
pub mod look;
mod markdown;
pub mod proposal;
pub mod rehearsal;
pub mod report;
pub mod targets;
pub mod why;

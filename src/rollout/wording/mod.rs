//! Turns reports into words and pages, for the screens and the commands alike.

pub mod look;
pub mod report;
pub mod why;

//! The dashboard, with keys in and text out.

pub mod acting;
mod arrival;
pub mod driver;
mod large;
mod looks;
mod moving;
mod reads;
mod room;
mod slips;
mod snapshots;
mod stepper;

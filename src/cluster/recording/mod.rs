//! A hub's event stream in one compressed file, and a cluster that plays it back.
//! `docs/recordings.md` gives the format.

mod file;
mod player;
mod recorder;
mod snapshot;

pub use file::is_recording;
pub use player::{Player, Position};
pub use recorder::Recorder;

#[cfg(test)]
mod tests;

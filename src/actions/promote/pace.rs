//! How a promotion is asked to go, and how it can end.

use std::time::Duration;

use crate::{actions::waves::Tolerance, api::LabelSelector};

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum OnFailure {
    #[default]
    Hold,
    Undo,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pace {
    pub first: Option<LabelSelector>,
    pub bake: Duration,
    pub timeout: Duration,
    pub on_failure: OnFailure,
    pub tolerance: Tolerance,
    /// Take over other people's pauses, and ship although a target would escape the hold.
    pub force: bool,
    /// The release that is meant, by its number or digest. It is shipped even if it has failed before.
    pub revision: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Promoted,
    Failed,
    /// It failed, and every target that had the release is ready on the earlier one.
    Undone,
    TimedOut,
    /// It cannot be told whether the release is good, or something has changed under the promotion.
    Unknown,
}

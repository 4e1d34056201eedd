//! The states of a promotion, and what it can ask for.

use super::course::Course;
use crate::{
    actions::{
        promote::{check::Round, pace::Ending},
        requester::Before,
    },
    api::{Name, Time},
    rollout::{Action, Destination},
};

/// In the order in which a promotion passes through them.
pub enum Stage {
    Holding(Before),
    /// The hold must be in force on every target before the command runs.
    BeforeCommand,
    Commanding,
    /// The command may have applied the placement or the policy too, and so lifted the hold.
    HoldingAgain {
        /// How the command failed, as a clause.
        failure: Option<String>,
    },
    /// The undo is being tried, now that the release is known.
    Verifying,
    StartingRun,
    /// The controller is taking the release in.
    Awaiting,
    Rolling(Box<Course>),
    Resuming,
    Undoing(Undoing),
    /// The targets have been sent back, and must be ready before that is called done.
    Confirming {
        since: Time,
    },
    /// What still moves is being stopped. The claim is kept until then, so that a write that fails can be sent again.
    Stopping(Ending),
    /// The record is being closed.
    Closing(Ending),
    Ended(Ending),
}

pub struct Undoing {
    pub to: Destination,
    /// The id of an undo that had finished before this one began.
    pub earlier: Option<Name>,
    /// When it last got further.
    pub since: Time,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Move {
    Wait,
    Act(Action),
    /// Write the record by itself.
    Record,
    RunCommand,
    /// Try what an undo would need.
    Verify,
    Check(Round),
}

/// Something that may pass by itself.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Doubt {
    /// One reading is several lists, so an edit can show in it by halves.
    Changed,
    Unwell,
    Escapes,
    /// Longer than another operator's claim on a step, and than the stock hub's delay before a snapshot.
    Blocked,
}

impl Doubt {
    /// In seconds.
    pub fn patience(self) -> i64 {
        match self {
            Self::Changed => 2,
            Self::Unwell => 10,
            Self::Escapes | Self::Blocked => 45,
        }
    }
}

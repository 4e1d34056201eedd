//! How one object is doing on one cluster.

use serde::{Deserialize, Serialize};

use crate::api::Time;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    Done,
    /// With what is left to do, such as `7 of 12 replicas are updated`.
    Underway(String),
    /// Its own spec holds it. The words follow its name: `is paused in its spec`.
    Held(String),
    /// It reports an error, and its controller may yet get past that.
    Failing(Complaint),
    /// It has given up, as a Job does.
    Failed(Complaint),
    /// It has no status.
    Unreported,
    /// With why that cannot be told.
    Unknown(String),
}

/// An error in the object's own words.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Complaint {
    pub reason: String,
    pub message: String,
    pub since: Option<Time>,
}

impl Standing {
    /// Whether it says nothing either way.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Unreported | Self::Unknown(_))
    }

    /// With `edit` made to every text that came from the object.
    pub fn map_text(self, edit: impl Fn(&str) -> String) -> Self {
        let complaint = |old: Complaint| Complaint { reason: edit(&old.reason), message: edit(&old.message), ..old };
        match self {
            Self::Done | Self::Unreported => self,
            Self::Underway(words) => Self::Underway(edit(&words)),
            Self::Held(words) => Self::Held(edit(&words)),
            Self::Unknown(words) => Self::Unknown(edit(&words)),
            Self::Failing(old) => Self::Failing(complaint(old)),
            Self::Failed(old) => Self::Failed(complaint(old)),
        }
    }
}

//! Why a stage stops before it has planned everything, and the plan that it then returns.

use crate::{
    api::{Time, Write, time},
    rollout::Plan,
    state::Gap,
};

/// When to retry after a problem that can go away without any watch event.
pub fn retry_time(now: Time) -> Time {
    time::after(now, 5)
}

#[derive(Debug, Clone, PartialEq)]
pub enum EarlyExit {
    /// There is nothing to do until the next event.
    Idle,
    Blocked(String),
}

impl EarlyExit {
    /// The plan of a stage that had decided on `writes` before it stopped.
    pub fn into_plan(self, writes: Vec<Write>, now: Time) -> Plan {
        match self {
            Self::Idle => Plan { writes, ..Plan::default() },
            Self::Blocked(why) => Plan { writes, recheck: Some(retry_time(now)), blocked: Some(why) },
        }
    }
}

impl From<String> for EarlyExit {
    fn from(why: String) -> Self {
        Self::Blocked(why)
    }
}

impl From<Gap> for EarlyExit {
    fn from(gap: Gap) -> Self {
        match gap {
            Gap::Loading(_) | Gap::Missing { .. } => Self::Idle,
            Gap::Unavailable(kind, failure) => format!("{} cannot be read: {failure}", kind.qualified()).into(),
            Gap::Unreadable { kind, key, error } => format!("{kind} {key} cannot be decoded: {error}").into(),
        }
    }
}

//! The part of a system that knows its releases, and how to put an earlier one back on the hub.

use crate::{
    api::{Name, Problem, Query, Record, RolloutRef, Time, Write, pause::Found},
    rollout::{
        Moment, Report,
        history::History,
        restore::{Restoration, Undoing},
    },
    state::State,
};

/// What to read on one member.
#[derive(Debug, Clone)]
pub struct MemberQuestion {
    pub cluster: Name,
    pub queries: Vec<Query>,
}

#[derive(Debug, Clone)]
pub struct MemberAnswer {
    pub cluster: Name,
    /// What all the queries found, or why the member could not be read.
    pub records: Result<Vec<Record>, String>,
}

/// Whether the controller has taken in what is on the hub.
#[derive(Debug, Clone, PartialEq)]
pub enum Uptake {
    /// With the revision that holds it, where the system must be told which one to ship.
    Done { revision: Option<u64>, tidying: Vec<Write> },
    /// The writes make the controller look.
    Awaited { what: String, writes: Vec<Write> },
}

impl Uptake {
    pub const DONE: Self = Self::Done { revision: None, tidying: Vec::new() };

    pub fn awaiting(what: Option<String>) -> Self {
        what.map_or(Self::DONE, |what| Self::Awaited { what, writes: Vec::new() })
    }
}

pub trait Releases: Sync {
    /// What `history` needs in `State::evidence`.
    fn needs(&self, state: &State, rollout: &RolloutRef) -> Vec<Query>;

    /// What `restore` needs there as well.
    fn restore_needs(&self, state: &State, rollout: &RolloutRef) -> Vec<Query>;

    /// What only members know of its earlier releases. Empty where the hub keeps them.
    fn member_needs(&self, _moment: Moment, _report: &Report) -> Vec<MemberQuestion> {
        Vec::new()
    }

    /// `report` is the rollout's at that moment. Without `members`, it has what the hub alone knows.
    fn history(&self, moment: Moment, report: &Report, members: &[MemberAnswer]) -> Result<History, Problem>;

    /// The `ReleaseId::source` of the latest revision, from summaries alone.
    fn latest_source(&self, state: &State, rollout: &RolloutRef) -> Option<String>;

    /// When each revision that the hub keeps was made, from summaries alone. Each is as in `Target::revision`.
    fn dates(&self, _state: &State, _rollout: &RolloutRef) -> Vec<(Time, Name)> {
        Vec::new()
    }

    /// Whether only members know what an earlier release held.
    fn is_kept_by_members(&self) -> bool {
        false
    }

    /// What a pause should remember, because the hub will not.
    fn found(&self, _state: &State, _rollout: &RolloutRef) -> Option<Found> {
        None
    }

    /// What `found` needs in `State::evidence`.
    fn found_needs(&self, _state: &State, _rollout: &RolloutRef) -> Vec<Query> {
        Vec::new()
    }

    /// What the controller has yet to take in, while that can change the latest release or its targets.
    fn pending(&self, moment: Moment, report: &Report) -> Option<String>;

    fn restore(&self, moment: Moment, rollout: &RolloutRef, undoing: Undoing) -> Result<Restoration, Problem>;
}

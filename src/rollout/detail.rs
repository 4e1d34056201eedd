//! One target up close: the conditions that it must pass, and the manifests that were sent to it.

use serde_json::Value;

use super::Finding;
use crate::{
    api::{Condition, ConditionStatus, Key, Kind, Name, Time, kubefleet::Identity},
    page::Page,
    state::Gap,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outcome {
    Passed,
    Underway,
    Failed,
    /// Something keeps it from starting, such as the budget or a pause.
    Held,
    NotReached,
    Unknown,
}

/// One condition on the way to being ready.
#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    pub name: &'static str,
    pub outcome: Outcome,
    pub since: Option<Time>,
    /// A few words that are shown in place of the age.
    pub note: String,
}

impl Check {
    pub fn new(name: &'static str, outcome: Outcome) -> Self {
        Self { name, outcome, since: None, note: String::new() }
    }

    /// `if_false` is what a false condition means here.
    pub fn of(name: &'static str, condition: Option<&Condition>, if_false: Outcome) -> Self {
        let outcome = match condition.map(|condition| condition.status) {
            Some(ConditionStatus::True) => Outcome::Passed,
            Some(ConditionStatus::False) => if_false,
            Some(ConditionStatus::Unknown) => Outcome::Unknown,
            None => Outcome::NotReached,
        };
        Self { since: condition.and_then(|condition| condition.last_transition_time), ..Self::new(name, outcome) }
    }

    pub fn noting(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }
}

/// What can be said of a target without reading anything more.
#[derive(Debug, Clone, Default)]
pub struct TargetDetail {
    /// In the order in which they must pass.
    pub checks: Vec<Check>,
    pub troubles: Vec<Trouble>,
}

#[derive(Debug, Clone)]
pub struct Trouble {
    pub outcome: Outcome,
    pub title: String,
    /// What the cluster said, with Secret values masked.
    pub message: String,
}

/// The Works of one cluster, or the containers of one pod.
#[derive(Debug, Clone, Default)]
pub struct WorkDetail {
    /// What its rows are, in the plural: `Manifests` or `Containers`.
    pub noun: &'static str,
    /// The titles of each manifest's two checks.
    pub columns: [&'static str; 2],
    pub manifests: Vec<Manifest>,
    /// The Work or the pod as a whole. Its head is the title.
    pub about: Page,
    /// Why some manifests, or their bodies, are not shown.
    pub gaps: Vec<Gap>,
}

#[derive(Debug, Clone)]
pub struct Manifest {
    /// The Work or the pod that holds it.
    pub holder: (Kind, Key),
    pub identity: Identity,
    pub checks: [Check; 2],
    pub conditions: Page,
    /// Null if it could not be read. Secret values are not masked yet.
    pub body: Value,
    pub drift: Option<ManifestDrift>,
}

impl Manifest {
    /// Sorts the failed first, then what is under way or unknown, then the drifted.
    pub fn rank(&self) -> u8 {
        let any = |outcome| self.checks.iter().any(|check| check.outcome == outcome);
        match () {
            () if any(Outcome::Failed) => 0,
            () if any(Outcome::Underway) || any(Outcome::Unknown) => 1,
            () if self.drift.is_some() => 2,
            () => 3,
        }
    }
}

#[derive(Debug, Clone)]
pub struct ManifestDrift {
    pub finding: Finding,
    pub first_seen: Option<Time>,
    pub checked: Option<Time>,
    pub fields: Vec<FieldValues>,
}

/// An empty value is an absent field. Secret values are masked.
#[derive(Debug, Clone)]
pub struct FieldValues {
    /// A JSON pointer.
    pub path: Name,
    pub hub: String,
    pub member: String,
}

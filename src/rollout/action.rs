//! What an operator can ask of a rollout, and the answer that they confirm.

use super::history::Difference;
use crate::api::{Key, Kind, Meta, Name, Problem, Time, Write, pause::PauseNote};

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Pause(PauseNote),
    Step(StepSize),
    Resume,
    Approve,
    /// Without a revision, it goes to the one that `History::undo_target` chooses.
    Undo {
        to: Option<u64>,
        prune: bool,
    },
    /// A staged run. Without a revision, it ships what is on the hub now.
    Start {
        strategy: Name,
        revision: Option<u64>,
    },
}

/// How far a step goes. Each stays within the saved budget.
#[derive(Debug, Clone, PartialEq)]
pub enum StepSize {
    One,
    Wave,
    /// These clusters or pods and no others.
    Only(Vec<Name>),
}

impl Action {
    pub fn pause(reason: &str) -> Self {
        Self::Pause(PauseNote { reason: reason.to_owned(), tag: String::new() })
    }

    pub fn needs_external_placement() -> Problem {
        Problem::new(
            "only a KubeFleet placement with the External strategy has staged runs",
            "this rollout starts by itself when its objects are edited",
        )
    }

    /// An undo is planned from the history, by `System::undo`. This is the answer of `System::propose` to one.
    pub fn needs_history() -> Problem {
        Problem::new("an undo cannot be planned without the history", "run `rollscope undo` again")
    }

    pub fn verb(&self) -> &'static str {
        match self {
            Self::Pause(_) => "pause",
            Self::Step(_) => "step",
            Self::Resume => "resume",
            Self::Approve => "approve",
            Self::Undo { .. } => "undo",
            Self::Start { .. } => "start",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    pub action: Action,
    /// The operator's name, for the annotation and the Event.
    pub by: String,
    /// The same for every attempt at one request, and different between requests.
    pub id: Name,
    pub now: Time,
}

/// Everything that an action will do, worked out before anything is written.
#[derive(Debug, Clone, PartialEq)]
pub struct Proposal {
    /// One sentence in the imperative: `Update us-east-1 to snapshot 1`.
    pub summary: String,
    /// Empty when the rollout is already as asked.
    pub writes: Vec<Write>,
    /// The clusters or pods that the writes move.
    pub moves: Vec<Name>,
    /// Anything to know before confirming.
    pub notes: Vec<String>,
    /// What the stock controller will do anyway. It does not hold where rollscope runs the loop.
    pub leaks: Vec<String>,
    /// What it does to the targets, in a few words: `holds 3 clusters; 2 that have started go on`.
    pub effect: String,
    pub changes: Vec<FieldChange>,
    /// A step that wakes the stock controller afterwards. It is skipped if that controller moves first.
    pub wake_up: Vec<Write>,
    /// For an undo: the revision that it goes to, and how each object changes.
    pub undoes_to: Option<u64>,
    pub differences: Vec<Difference>,
    /// Sent before `writes`, to make sure that no write of an earlier action can still land.
    pub fences: Vec<Write>,
    /// What must happen before it can be planned. There are no writes until then.
    pub waits_for: Option<String>,
    /// It spreads a revision that is failing, so it is sent only once it has been confirmed. This is in `notes` too.
    pub hazard: Option<String>,
    /// Afterwards our entry leaves the subject's `managedFields`, so that a server-side apply meets no conflict.
    pub gives_up_fields: bool,
    /// The object that the action's Event is left on.
    pub subject: Subject,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Subject {
    pub kind: Kind,
    pub key: Key,
    pub uid: Name,
}

/// One thing that an action changes, as a person would name it.
#[derive(Debug, Clone, PartialEq)]
pub enum FieldChange {
    Setting {
        name: &'static str,
        from: String,
        to: String,
    },
    /// An empty `from` is a target that joins, and an empty `to` one that leaves.
    Revision {
        target: Name,
        from: Name,
        to: Name,
    },
}

impl FieldChange {
    pub fn setting(name: &'static str, from: impl ToString, to: impl ToString) -> Self {
        Self::Setting { name, from: from.to_string(), to: to.to_string() }
    }
}

impl Proposal {
    pub fn new(kind: Kind, subject: &Meta, summary: impl Into<String>) -> Self {
        Self::about(Subject { kind, key: subject.key(), uid: subject.uid.clone() }, summary)
    }

    pub fn about(subject: Subject, summary: impl Into<String>) -> Self {
        Self {
            summary: summary.into(),
            writes: Vec::new(),
            moves: Vec::new(),
            notes: Vec::new(),
            leaks: Vec::new(),
            effect: String::new(),
            changes: Vec::new(),
            wake_up: Vec::new(),
            undoes_to: None,
            differences: Vec::new(),
            fences: Vec::new(),
            waits_for: None,
            hazard: None,
            gives_up_fields: false,
            subject,
        }
    }

    /// The write to its subject.
    pub fn own_write(&self) -> Option<&Write> {
        self.writes.iter().find(|write| (write.kind, &write.key) == (self.subject.kind, &self.subject.key))
    }

    /// Whether confirming `self` also covers `other`, which was planned again from newer data.
    pub fn covers(&self, other: &Self) -> bool {
        self.summary == other.summary
            && self.moves == other.moves
            && self.notes == other.notes
            && self.leaks == other.leaks
            && self.changes == other.changes
            && self.differences == other.differences
            && self.subject == other.subject
    }
}

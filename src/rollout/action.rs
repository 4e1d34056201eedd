//! What an operator can ask of a rollout, and the answer that they confirm.

use std::sync::Arc;

use super::{content::Difference, release::Release};
use crate::api::{
    Key, Kind, Meta, Name, NextStep, Problem, RolloutRef, Time, Write, command, ledger::Digest, next_step,
    pause::PauseNote,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Pause(PauseNote),
    Step(StepSize),
    Resume,
    Approve,
    /// Gives it these limits for good.
    Set(super::WhatIf),
    Undo {
        to: Destination,
        prune: bool,
    },
    /// A staged run. Without a revision, it ships what is on the hub now.
    Start {
        strategy: Name,
        revision: Option<String>,
    },
}

/// Where an undo goes.
#[derive(Debug, Clone, PartialEq)]
pub enum Destination {
    /// The one that `History::last_good` chooses.
    LastGood,
    /// By its number or its digest.
    Named(String),
    /// One that was read earlier, and that may be nowhere else by now. Only the release `from` is taken back.
    Known { from: Digest, to: Arc<Release> },
    /// That of the undo which is recorded on the hub. It starts no other.
    Recorded,
}

/// Why a proposal is sent only once a person has agreed to it. Each has a whole sentence.
#[derive(Debug, Clone, PartialEq)]
pub enum Objection {
    /// It spreads a revision that is failing.
    Failing(String),
    /// It ships a release that has failed a check or been undone. Only naming that release allows it.
    Failed(Digest, String),
    /// The staged run does not ship what it was started for.
    StaleRun(String),
    /// It goes past the saved budget.
    Budget(String),
    Prune(String),
    /// It changes an override that another rollout has too.
    Shared(String),
}

impl Objection {
    /// A pipeline that always says `--force` must still not ship a release that has failed.
    pub fn yields_to_force(&self) -> bool {
        !matches!(self, Self::Failed(..))
    }

    pub fn next_step(&self, rollout: &RolloutRef) -> NextStep {
        match self {
            Self::Failed(digest, _) => next_step![
                "ship a fix, or go back with ",
                command!("rollscope undo {}", rollout),
                format!("; to ship it all the same, name it with --revision {digest}")
            ],
            Self::Prune(_) | Self::Shared(_) => "look at it with --dry-run, and agree to it with --force".into(),
            Self::Failing(_) | Self::StaleRun(_) | Self::Budget(_) => {
                next_step!["see ", command!("rollscope why {}", rollout), ", or go on all the same with --force"]
            }
        }
    }

    pub fn words(&self) -> &str {
        match self {
            Self::Failing(words)
            | Self::Failed(_, words)
            | Self::StaleRun(words)
            | Self::Budget(words)
            | Self::Prune(words)
            | Self::Shared(words) => words,
        }
    }
}

/// What an action waits for.
#[derive(Debug, Clone, PartialEq)]
pub enum Wait {
    /// With what it has yet to take in, as a clause.
    Controller(String),
    /// With their names, or what they must do.
    Targets(String),
}

impl Wait {
    pub fn sentence(&self) -> String {
        match self {
            Self::Controller(what) => format!("Waiting for the controller: {what}"),
            Self::Targets(what) => format!("Waiting for {what}"),
        }
    }
}

/// How far a step goes.
#[derive(Debug, Clone, PartialEq)]
pub enum StepSize {
    One,
    Wave,
    /// These clusters or pods and no others.
    Only(Vec<Name>),
    /// As `Only`. It alone may go past the saved budget, and then the proposal has an objection.
    Forced(Vec<Name>),
}

impl StepSize {
    pub fn named(&self) -> &[Name] {
        match self {
            Self::Only(names) | Self::Forced(names) => names,
            Self::One | Self::Wave => &[],
        }
    }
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

    pub fn needs_limits(rollout: &RolloutRef) -> Problem {
        Problem::new(format!("{rollout} has no limits of its own to change"), "edit its policy or its strategy")
    }

    /// A pause has put limits of its own in place of the owner's.
    pub fn needs_no_pause(rollout: &RolloutRef) -> Problem {
        Problem::new(
            format!("{rollout} is paused, so its limits are the pause's"),
            next_step![command!("rollscope resume {}", rollout), " it first"],
        )
    }

    /// An undo and a new run are planned from the history. This is the answer of `Control::propose` to either.
    pub fn needs_history() -> Problem {
        Problem::new("that action cannot be planned without the history", "run it again for one rollout")
    }

    /// Whether it gives the latest release to more targets.
    pub fn goes_on(&self) -> bool {
        matches!(self, Self::Step(_) | Self::Resume | Self::Approve | Self::Set(_) | Self::Start { .. })
    }

    pub fn verb(&self) -> &'static str {
        match self {
            Self::Pause(_) => "pause",
            Self::Step(_) => "step",
            Self::Resume => "resume",
            Self::Approve => "approve",
            Self::Set(_) => "change",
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
    /// The release that it gives to targets. Every later attempt must ship the same.
    pub ships: Option<Digest>,
    /// For an undo: how each object changes.
    pub differences: Vec<Difference>,
    /// Sent before `writes`, to make sure that no write of an earlier action can still land.
    pub fences: Vec<Write>,
    /// What must happen before it can be planned. There are no writes until then.
    pub waits_for: Option<Wait>,
    pub objections: Vec<Objection>,
    /// These writes are not the end: the action is planned again after them.
    pub continues: bool,
    /// Sent last. It does no harm if one fails.
    pub tidying: Vec<Write>,
    /// Afterwards our entry leaves the subject's `managedFields`, so that a server-side apply meets no conflict.
    pub gives_up_fields: bool,
    /// Its consequences, where it is to be shown to a person.
    pub rehearsal: Option<super::rehearsal::Rehearsal>,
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
            ships: None,
            differences: Vec::new(),
            fences: Vec::new(),
            waits_for: None,
            objections: Vec::new(),
            continues: false,
            tidying: Vec::new(),
            gives_up_fields: false,
            rehearsal: None,
            subject,
        }
    }

    /// Everything to know before confirming, the gravest first.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.objections.iter().map(Objection::words).chain(self.notes.iter().map(String::as_str))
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
            && self.objections == other.objections
            && self.ships == other.ships
            && self.changes == other.changes
            && self.differences == other.differences
            && self.subject == other.subject
    }
}

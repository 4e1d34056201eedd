//! The vocabulary that all three systems share: a rollout over targets, with a budget and causes.

use serde::Serialize;

use super::{Cause, Code, Outcome, Severity, Shipment, budget::BudgetFigures};
use crate::{
    api::{Key, Kind, Labels, Name, RolloutRef, Time, member::Visit, pause::Signature, promotion::Promotion, text},
    page::Tone,
    state::Gap,
};

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Stuck,
    Unknown,
    Paused,
    Waiting,
    Progressing,
    Complete,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Counts {
    /// The targets wanted: clusters, or a CloneSet's pods.
    pub total: usize,
    /// Those on the latest revision.
    pub updated: usize,
    /// Those of them that are ready.
    pub done: usize,
    /// Those that are applied and would be done, but for an object whose health cannot be told.
    pub unchecked: usize,
    /// The clusters with a drift or a diff. `None` where the system does not look for any.
    pub drifted: Option<usize>,
}

/// What happens next.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Next {
    #[default]
    Nothing,
    /// The plan can move these targets now.
    Moves(Vec<Name>),
    /// A timer releases the next move, or finishes the rollout.
    At(Time),
    Person(Awaited),
}

/// What a rollout needs from a person.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Awaited {
    Step,
    Resume,
    Approve,
    /// A setting that rollscope did not make holds it, such as a partition.
    Edit,
}

impl Awaited {
    /// A rollout that is paused part of the way through is usually being stepped.
    pub fn in_pause(counts: Counts) -> Self {
        if (1..counts.total).contains(&counts.updated) { Self::Step } else { Self::Resume }
    }
}

/// One row of the overview.
#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    pub rollout: RolloutRef,
    pub phase: Phase,
    /// `None` when they cannot be known.
    pub counts: Option<Counts>,
    /// One line, with no age in it: that is added from `since` when it is drawn.
    pub reason: String,
    pub since: Option<Time>,
    pub next: Next,
    /// Most important first.
    pub causes: Vec<Cause>,
    /// Set while the status predates the latest change to the spec, saying what is behind.
    /// `wait` never passes on such a status.
    pub unobserved: Option<String>,
    /// The earliest time at which the passing of time alone could change this summary.
    pub review_at: Option<Time>,
    /// These two are filled in by `System::report`. Everyone who has paused it, the first one first.
    pub pauses: Vec<Signature>,
    pub promotion: Option<Box<Promotion>>,
    /// That promotion is running. The pause is then its own.
    pub is_promoting: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    pub summary: Summary,
    /// The latest revision.
    pub release: Option<Shipment>,
    /// Short facts for the title, such as `PickAll`.
    pub facts: Vec<String>,
    pub budget: BudgetFigures,
    /// Every category, empty ones included, in the order to show.
    pub groups: Vec<Group>,
    /// Empty unless a staged run drives it.
    pub stages: Vec<Stage>,
    /// What the members could add. It does not depend on what they have answered.
    pub visits: Vec<Visit>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Stage {
    pub name: Name,
    pub outcome: Outcome,
    pub before: Vec<Gate>,
    pub clusters: Vec<Name>,
    pub after: Vec<Gate>,
}

/// An approval or a timed wait.
#[derive(Debug, Clone, PartialEq)]
pub struct Gate {
    /// `None` for an approval.
    pub wait_seconds: Option<i64>,
    pub state: GateState,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum GateState {
    ToCome,
    AwaitsApproval { since: Option<Time> },
    Timer { since: Time, until: Time },
    Passed,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Group {
    pub title: &'static str,
    pub targets: Vec<Target>,
}

/// A cluster or a pod.
#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    pub name: Name,
    /// The object behind it. `y` shows its YAML.
    pub object: (Kind, Key),
    /// Unique within the rollout.
    pub id: Name,
    /// What `step --until` selects by.
    pub labels: Labels,
    /// What it runs: a snapshot's index, a template's generation or a revision's hash.
    pub revision: Name,
    pub updated: bool,
    /// The scheduler no longer picks this cluster, so its next move is its removal.
    pub is_unscheduled: bool,
    pub state: TargetState,
    pub caveat: Option<Caveat>,
    /// The image that someone has set on the member, in place of its revision's.
    pub hand_set_image: Option<Name>,
    /// What a member was seen to run of an earlier revision: under a hold, or in old pods that still serve.
    pub earlier_images: Vec<Name>,
    /// It has failed only in that a hand edit keeps it from being applied.
    pub has_only_drifted: bool,
    /// Whether a cluster's Work is sent, applied and available, or a pod is scheduled, started and ready.
    pub milestones: [Outcome; 3],
    /// A few words on the standing: `ready`, `Deployment checkout not available`.
    pub detail: String,
    pub since: Option<Time>,
    pub marks: Vec<Mark>,
    /// When it was given the revision that it has.
    pub started: Option<Time>,
    /// When being in flight turns into being stuck.
    pub stuck_at: Option<Time>,
    /// Its place among those that wait to be updated, from 1.
    pub place: Option<usize>,
    pub counted: Counted,
}

/// Why a target that has its revision, and has not failed, is not ready all the same.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Caveat {
    /// The health of one of its objects cannot be told.
    Unchecked,
    /// Its member has been asked, and has yet to answer.
    BeingChecked,
    /// The spec of one of its objects holds that object's rollout.
    HeldBySpec,
}

/// How the controller counts a target, which ties it to the budget.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Counted {
    Ready,
    NotReady,
    Replicas { ready: Option<i32>, desired: i32 },
    NotAtAll,
}

impl Target {
    /// A target of which nothing is known but what it is.
    pub fn unknown(name: &Name, object: (Kind, Key)) -> Self {
        Self {
            name: name.clone(),
            id: name.clone(),
            object,
            labels: Labels::default(),
            revision: Name::default(),
            updated: false,
            is_unscheduled: false,
            state: TargetState::Unknown,
            caveat: None,
            hand_set_image: None,
            earlier_images: Vec::new(),
            has_only_drifted: false,
            milestones: [Outcome::Unknown; 3],
            detail: String::new(),
            since: None,
            marks: Vec::new(),
            started: None,
            stuck_at: None,
            place: None,
            counted: Counted::NotAtAll,
        }
    }

    pub fn lacks_only_health(&self) -> bool {
        self.caveat == Some(Caveat::Unchecked)
    }

    /// Whether what it runs is available, as far as the hub can see.
    pub fn is_serving(&self) -> bool {
        matches!(self.state, TargetState::Ready | TargetState::Waiting { .. }) || self.caveat.is_some()
    }

    pub fn drift(&self) -> Option<&str> {
        self.marks.iter().find_map(|mark| match mark {
            Mark::Drift(words) => Some(words.as_str()),
            _ => None,
        })
    }

    pub fn next(&self) -> Option<&str> {
        self.marks.iter().find_map(|mark| match mark {
            Mark::Next(words) => Some(words.as_str()),
            _ => None,
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TargetState {
    Ready,
    /// It counts as ready once a timer ends.
    Waiting {
        since: Time,
        until: Time,
    },
    /// Applying or starting, with no error so far.
    InFlight,
    Failed,
    /// Nothing has been placed there yet.
    Pending,
    Leaving,
    /// Its status is missing or cannot be trusted.
    Unknown,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Mark {
    /// It goes next. The words say when or how: `next`, `next, in place`.
    Next(String),
    Drift(String),
    Note(Tone, String),
}

/// The coming waves, from running the decision forward.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Forecast {
    pub waves: Vec<Wave>,
    /// None when the rollout is stuck or paused, or when nothing has finished to measure by.
    pub eta: Option<Time>,
    /// What the ETA rests on, or why there is none.
    pub basis: String,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Wave {
    pub starts: Option<Time>,
    pub targets: Vec<Name>,
}

impl Group {
    /// The dashboard puts the names of the versions in place of these two titles.
    pub const NEW: &str = "On the new version";
    pub const OLD: &str = "On an old version";
}

impl TargetState {
    /// How the last thing that a target must do stands.
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Ready | Self::Waiting { .. } => Outcome::Passed,
            Self::InFlight | Self::Leaving => Outcome::Underway,
            Self::Failed => Outcome::Failed,
            Self::Pending => Outcome::NotReached,
            Self::Unknown => Outcome::Unknown,
        }
    }
}

impl Summary {
    /// The pause that was made first.
    pub fn pause(&self) -> Option<&Signature> {
        self.pauses.first()
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        self.pauses.iter().any(|pause| pause.tag == tag)
    }

    /// Whether it would be complete, but for an object whose health cannot be told.
    pub fn lacks_only_health(&self) -> bool {
        let is_all_applied = |counts: Counts| counts.unchecked > 0 && counts.done + counts.unchecked == counts.total;
        self.phase == Phase::Unknown && self.counts.is_some_and(is_all_applied)
    }

    pub fn has_cause(&self, codes: &[Code]) -> bool {
        self.causes.iter().any(|cause| codes.contains(&cause.code))
    }

    pub fn has_drift(&self) -> bool {
        self.counts.is_some_and(|counts| counts.drifted > Some(0))
    }

    /// Anything but complete, with nothing to warn of.
    pub fn has_problem(&self) -> bool {
        self.phase != Phase::Complete || self.causes.iter().any(|cause| cause.severity != Severity::Note)
    }
}

impl Phase {
    pub fn word(self) -> &'static str {
        match self {
            Self::Stuck => "stuck",
            Self::Unknown => "unknown",
            Self::Paused => "paused",
            Self::Waiting => "waiting",
            Self::Progressing => "progressing",
            Self::Complete => "complete",
        }
    }
}

impl Report {
    /// The report on a rollout for which data is missing.
    pub fn unknown(rollout: &RolloutRef, gaps: &[Gap]) -> Self {
        let mut causes: Vec<_> = gaps.iter().map(Cause::from_gap).collect();
        causes.sort_by_key(|cause| cause.severity);
        let reason = text::some_of(causes.iter().map(|cause| &cause.title), 1);
        let summary = Summary {
            rollout: rollout.clone(),
            phase: Phase::Unknown,
            counts: None,
            reason,
            since: None,
            next: Next::Nothing,
            causes,
            unobserved: None,
            review_at: None,
            pauses: Vec::new(),
            promotion: None,
            is_promoting: false,
        };
        Self {
            summary,
            release: None,
            stages: Vec::new(),
            visits: Vec::new(),
            facts: Vec::new(),
            budget: BudgetFigures::None,
            groups: Vec::new(),
        }
    }

    /// The report on a rollout of which only causes can be given. The first is the reason.
    pub fn of_causes(rollout: &RolloutRef, phase: Phase, causes: Vec<Cause>) -> Self {
        let blank = Self::unknown(rollout, &[]);
        let (reason, since) = causes.first().map(|first| (first.title.clone(), first.since)).unwrap_or_default();
        Self { summary: Summary { phase, reason, since, causes, ..blank.summary }, ..blank }
    }

    /// Whether it is stuck, or has a target that has failed under a pause or a promotion.
    pub fn is_failing(&self) -> bool {
        let has_failed = |target: &Target| target.state == TargetState::Failed && !target.has_only_drifted;
        self.summary.phase == Phase::Stuck || self.targets().any(has_failed)
    }

    pub fn target(&self, id: &Name) -> Option<&Target> {
        self.targets().find(|target| target.id == *id)
    }

    /// The targets that are not on their way out.
    pub fn present(&self) -> impl Iterator<Item = &Target> {
        self.targets().filter(|target| target.state != TargetState::Leaving)
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.groups.iter().flat_map(|group| &group.targets)
    }
}

/// The part of a summary that the first rule to fit decides.
pub struct Verdict {
    pub phase: Phase,
    pub reason: String,
    pub since: Option<Time>,
    pub next: Next,
}

impl Verdict {
    pub fn new(phase: Phase, reason: impl Into<String>) -> Self {
        Self { phase, reason: reason.into(), since: None, next: Next::Nothing }
    }

    pub fn since(self, since: Option<Time>) -> Self {
        Self { since, ..self }
    }

    pub fn next(self, next: Next) -> Self {
        Self { next, ..self }
    }
}

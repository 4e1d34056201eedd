//! The vocabulary that all three systems share: a rollout over targets, with a budget and causes.

use serde::Serialize;

use crate::{
    api::{Command, Failure, Key, Kind, Labels, Name, NextStep, Problem, RolloutRef, Time, command, next_step, text},
    page::{Line, Tone},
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
    /// The clusters with a drift or a diff.
    pub drifted: usize,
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
    /// Someone must approve, step or resume.
    Person,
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
}

#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    pub summary: Summary,
    /// Short facts for the title: `snapshot 0 → 1`, `PickAll`.
    pub facts: Vec<String>,
    /// The budget arithmetic with today's numbers, a line for each sum.
    pub budget: Vec<Line>,
    /// Every category, empty ones included, in the order to show.
    pub groups: Vec<Group>,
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
    /// The object behind it. Its page is `Part::Target` of `id`, and `y` shows its YAML.
    pub object: (Kind, Key),
    /// Unique within the rollout.
    pub id: Name,
    /// What `step --until` selects by.
    pub labels: Labels,
    /// What it runs: a snapshot index, a revision hash, or replica counts.
    pub revision: Name,
    pub updated: bool,
    pub state: TargetState,
    /// A few words on the standing: `ready`, `Deployment checkout not available`.
    pub detail: String,
    pub since: Option<Time>,
    pub marks: Vec<Mark>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TargetState {
    Ready,
    /// Sitting out a timer.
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Blocking,
    Warning,
    Note,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Cause {
    /// Stable, in kebab case. `docs/causes.md` lists them.
    pub code: &'static str,
    pub severity: Severity,
    /// The clusters that it concerns; for a CloneSet, the pods.
    pub clusters: Vec<Name>,
    pub manifest: Option<String>,
    /// One line in our words.
    pub title: String,
    /// What the cluster said, or the figures behind the title. Secret values are already masked.
    pub message: String,
    /// The next thing to do, as a command where there is one.
    pub next: NextStep,
    pub since: Option<Time>,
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

impl Cause {
    pub fn new(code: &'static str, severity: Severity, title: impl Into<String>, next: impl Into<NextStep>) -> Self {
        let title = title.into();
        Self {
            code,
            severity,
            clusters: Vec::new(),
            manifest: None,
            message: title.clone(),
            title,
            next: next.into(),
            since: None,
        }
    }

    pub fn saying(self, message: impl Into<String>) -> Self {
        let message = message.into();
        if message.is_empty() { self } else { Self { message, ..self } }
    }

    pub fn on(self, clusters: Vec<Name>) -> Self {
        Self { clusters, ..self }
    }

    pub fn since(self, since: Option<Time>) -> Self {
        Self { since, ..self }
    }

    pub fn from_gap(gap: &Gap) -> Self {
        let blocking = |code, title: String, next: NextStep| Self::new(code, Severity::Blocking, title, next);
        match gap {
            Gap::Loading(kind) => {
                Self::new("loading", Severity::Note, format!("loading {}", kind.resource().plural), "wait a moment")
            }
            Gap::Unavailable(kind, Failure::NotInDump) => blocking(
                "missing-data",
                format!("the dump has no {kind} objects"),
                next_step![
                    "add them with ",
                    command!("kubectl get {} -A -o yaml", kind.qualified()),
                    ", or collect everything with ",
                    command!("rollscope dump")
                ],
            ),
            Gap::Unavailable(kind, Failure::Forbidden(message)) => blocking(
                "forbidden",
                format!("forbidden to read {}", kind.resource().plural),
                next_step![
                    "ask for get, list and watch on it; check with ",
                    command!("kubectl auth can-i list {}", kind.qualified())
                ],
            )
            .saying(message),
            Gap::Unavailable(kind, failure) => blocking(
                "missing-data",
                format!("cannot read {}: {failure}", kind.resource().plural),
                next_step!["try ", command!("kubectl get {}", kind.qualified())],
            ),
            Gap::Unreadable { kind, key, error } => blocking(
                "unreadable",
                format!("{kind} {key} is unreadable: {error}"),
                next_step!["look at it with ", kubectl_get(*kind, key)],
            ),
            Gap::Missing { kind, key } => blocking(
                "missing-data",
                format!("{kind} {key} does not exist"),
                next_step!["list what does with ", command!("rollscope get")],
            ),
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
        };
        Self { summary, facts: Vec::new(), budget: Vec::new(), groups: Vec::new() }
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.groups.iter().flat_map(|group| &group.targets)
    }
}

/// A gap as the reason to refuse an action.
pub fn problem(gap: &Gap) -> Problem {
    let cause = Cause::from_gap(gap);
    Problem::new(cause.title, cause.next)
}

pub fn kubectl_get(kind: Kind, key: &Key) -> Command {
    command!("kubectl get {} {}", kind.qualified(), key.name).in_namespace(&key.namespace).and(command!("-o yaml"))
}

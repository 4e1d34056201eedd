//! Why a rollout is as it is, and what to do about it.

use serde::Serialize;

use super::Code;
use crate::{
    api::{Command, Failure, Key, Kind, Name, NextStep, Problem, Time, command, next_step, text},
    state::Gap,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Blocking,
    Warning,
    Note,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Cause {
    pub code: Code,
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
    /// What changed last before the failure, if this cause names that: `ConfigMap settings`.
    #[serde(skip)]
    pub blames: Option<String>,
}

impl Cause {
    pub fn new(code: Code, severity: Severity, title: impl Into<String>, next: impl Into<NextStep>) -> Self {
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
            blames: None,
        }
    }

    pub fn saying(self, message: impl Into<String>) -> Self {
        let message = message.into();
        if message.is_empty() { self } else { Self { message, ..self } }
    }

    pub fn blaming(self, what: impl Into<String>) -> Self {
        Self { blames: Some(what.into()), ..self }
    }

    pub fn on(self, clusters: Vec<Name>) -> Self {
        Self { clusters, ..self }
    }

    pub fn since(self, since: Option<Time>) -> Self {
        Self { since, ..self }
    }

    /// `what` names objects that could not be read.
    pub fn not_checked(what: &str, why: impl Into<String>) -> Self {
        let title = format!("{what} could not be read, so a later edit would go unnoticed");
        let next = "to have that checked, use a live hub with the right to list and watch them";
        Self::new(Code::NotChecked, Severity::Note, title, next).saying(why)
    }

    pub fn cordoned(clusters: Vec<Name>) -> Option<Self> {
        let verb = if clusters.len() == 1 { "is" } else { "are" };
        let title = format!("{} {verb} cordoned", text::one_or_count(&clusters, "cluster"));
        let next = "what is there still gets updates; remove the taint to let new placements in";
        (!clusters.is_empty()).then(|| Self::new(Code::ClusterCordoned, Severity::Note, title, next).on(clusters))
    }

    pub fn from_gap(gap: &Gap) -> Self {
        let blocking = |code, title: String, next: NextStep| Self::new(code, Severity::Blocking, title, next);
        match gap {
            Gap::Loading(kind) => {
                Self::new(Code::Loading, Severity::Note, format!("loading {}", kind.resource().plural), "wait a moment")
            }
            Gap::Unavailable(kind, Failure::NotInDump) => blocking(
                Code::MissingData,
                format!("the dump has no {kind} objects"),
                next_step![
                    "add them with ",
                    command!("kubectl get {} -A -o yaml", kind.qualified()),
                    ", or collect everything with ",
                    command!("rollscope dump")
                ],
            ),
            Gap::Unavailable(kind, Failure::Forbidden(message)) => blocking(
                Code::Forbidden,
                format!("forbidden to read {}", kind.resource().plural),
                next_step![
                    "ask for get, list and watch on it; check with ",
                    command!("kubectl auth can-i list {}", kind.qualified())
                ],
            )
            .saying(message),
            Gap::Unavailable(kind, failure) => blocking(
                Code::MissingData,
                format!("cannot read {}: {failure}", kind.resource().plural),
                next_step!["try ", command!("kubectl get {}", kind.qualified())],
            ),
            Gap::Unreadable { kind, key, error } => blocking(
                Code::Unreadable,
                format!("{kind} {key} is unreadable: {error}"),
                next_step!["look at it with ", kubectl_get(*kind, key)],
            ),
            Gap::Missing { kind, key } => blocking(
                Code::MissingData,
                format!("{kind} {key} does not exist"),
                next_step!["list what does with ", command!("rollscope get")],
            ),
        }
    }
}

pub fn kubectl_get(kind: Kind, key: &Key) -> Command {
    command!("kubectl get {} {}", kind.qualified(), key.name).in_namespace(&key.namespace).and(command!("-o yaml"))
}

pub fn kubectl_events(kind: Kind, key: &Key) -> Command {
    command!("kubectl events --for {}", format!("{}/{}", kind.qualified(), key.name)).in_namespace(&key.namespace)
}

/// A gap as the reason to refuse an action.
pub fn problem(gap: &Gap) -> Problem {
    let cause = Cause::from_gap(gap);
    Problem::new(cause.title, cause.next)
}

//! What can be asked of a cluster, and what comes back.

use super::{Detail, Key, Kind, Meta, Name, Record};

/// On the Event of an action, with its verb. A recording keeps these Events, to say who did what.
pub const ACTION_LABEL: &str = "rollscope/action";

/// A set of objects of one kind.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query {
    pub kind: Kind,
    pub namespace: Option<Name>,
    pub name: Option<Name>,
    /// Each label must be present, and have the value if one is given.
    pub labels: Vec<(Name, Option<Name>)>,
    /// For Events, the name of the object that they are about. Only a live server narrows its answer by this.
    pub about: Option<Name>,
    pub detail: Detail,
}

impl Query {
    pub fn all(kind: Kind) -> Self {
        Self { kind, namespace: None, name: None, labels: Vec::new(), about: None, detail: Detail::Summary }
    }

    pub fn one(kind: Kind, key: &super::Key) -> Self {
        Self { name: Some(key.name.clone()), ..Self::all(kind).within(&key.namespace) }
    }

    /// The Events of a cluster-scoped object are in the namespace `default`.
    pub fn events_about(key: &Key) -> Self {
        Self {
            about: Some(key.name.clone()),
            ..Self::all(Kind::Event).within(if key.is_namespaced() { &key.namespace } else { "default" }).full()
        }
    }

    /// The Events that rollscope's actions leave.
    pub fn actions() -> Self {
        Self::all(Kind::Event).with_label(ACTION_LABEL).full()
    }

    /// An empty namespace, or a kind that has none, leaves the query as it is.
    pub fn within(mut self, namespace: &str) -> Self {
        if self.kind.is_namespaced() && !namespace.is_empty() {
            self.namespace = Some(namespace.into());
        }
        self
    }

    pub fn labelled(mut self, key: &str, value: &str) -> Self {
        self.labels.push((key.into(), Some(value.into())));
        self
    }

    pub fn with_label(mut self, key: &str) -> Self {
        self.labels.push((key.into(), None));
        self
    }

    pub fn full(self) -> Self {
        Self { detail: Detail::Full, ..self }
    }

    /// Whether its answer is about the hub as a whole, so that any number of rollouts can share it.
    pub fn is_hub_wide(&self) -> bool {
        matches!(self.kind, Kind::CustomKind | Kind::KarmadaInterpreter | Kind::Eviction)
    }

    /// Its labels as kubectl's `-l` takes them.
    pub fn label_selector(&self) -> String {
        let terms =
            self.labels.iter().map(|(key, value)| value.as_ref().map_or(key.to_string(), |to| format!("{key}={to}")));
        terms.collect::<Vec<_>>().join(",")
    }

    pub fn matches(&self, meta: &Meta) -> bool {
        self.selects(&meta.key(), &meta.labels)
    }

    pub fn selects(&self, key: &super::Key, labels: &super::Labels) -> bool {
        self.namespace.as_ref().is_none_or(|namespace| *namespace == key.namespace)
            && self.name.as_ref().is_none_or(|name| *name == key.name)
            && self.labels.iter().all(|(key, wanted)| {
                labels.get(key).is_some_and(|value| wanted.as_ref().is_none_or(|wanted| wanted == value))
            })
    }
}

/// The end of one container's log.
#[derive(Debug, Clone, PartialEq)]
pub struct LogQuery {
    pub pod: Key,
    pub container: Name,
    /// Of the run before the present one, which is the one that crashed.
    pub previous: bool,
    pub follow: bool,
    pub lines: usize,
}

/// One event of a subscription. A list always arrives whole, so no one sees half of it.
#[derive(Debug, Clone)]
pub enum Change {
    Listed(Vec<Record>),
    Upserted(Record),
    Deleted(Record),
    /// The subscription is retrying; what it delivered before may be out of date.
    Interrupted(Failure),
    /// It has caught up again without needing a new list.
    Resumed,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("the server does not serve this kind")]
    NotServed,
    #[error("not in the dump")]
    NotInDump,
    #[error("not found")]
    NotFound,
    #[error("forbidden: {0}")]
    Forbidden(String),
    #[error("not logged in: {0}")]
    Unauthorized(String),
    #[error("changed by someone else in the meantime")]
    Conflict,
    #[error("already exists")]
    AlreadyExists,
    #[error("rejected as invalid: {0}")]
    Invalid(String),
    #[error("the server no longer has that version")]
    Expired,
    #[error("{0}")]
    Unreachable(String),
    #[error("the connection is too slow, and the data is at least {0}s behind")]
    Behind(u64),
    #[error("HTTP {code}: {message}")]
    Server { code: u16, message: String, retry_after: Option<u64> },
}

impl Failure {
    /// Whether a webhook or an admission policy refused it, which no right would change.
    pub fn is_from_admission(&self) -> bool {
        let (Self::Forbidden(message) | Self::Invalid(message) | Self::Server { message, .. }) = self else {
            return false;
        };
        ["admission webhook", "failed calling webhook", "ValidatingAdmissionPolicy"]
            .iter()
            .any(|mark| message.contains(mark))
    }
}

/// Where objects are read from, which decides what the absence of one means.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Provenance {
    #[default]
    Server,
    /// A dump or a recording. An object that is absent may have been left out.
    File,
    /// A file that does not say when it was taken, so that its newest timestamp stands for the present.
    UndatedFile,
}

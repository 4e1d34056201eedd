//! One release in a rollout's history.

use std::fmt;

use super::{Target, TargetState, content::Content};
use crate::api::{
    Name, Time,
    ledger::{Digest, ReleaseId},
};

/// A release's place in the history: `7`, or `7+1` for the first edit of an override after snapshot 7.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Number {
    pub revision: u64,
    pub edit: u64,
}

impl From<u64> for Number {
    fn from(revision: u64) -> Self {
        Self { revision, edit: 0 }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.edit == 0 { write!(f, "{}", self.revision) } else { write!(f, "{}+{}", self.revision, self.edit) }
    }
}

/// One of the forms in which the hub holds a release. An autoscaler can make several of one release.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Revision {
    pub number: Number,
    /// As in `Target::revision`.
    pub id: Name,
    /// As in `ReleaseId::source`. Empty if the hub has no name for it yet.
    pub source: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Form {
    #[default]
    Whole,
    /// An edit that the controller has made no revision of yet.
    Pending,
    /// The hub passed through it between two parts of one change. Nobody meant to ship it.
    Partial,
}

/// What is known of a release that no target may run any more.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Past {
    #[default]
    Unknown,
    Served,
    Failed,
}

/// What the order of the releases shows, without any record of ours.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Turn {
    #[default]
    Forward,
    /// It repeats an earlier release, and so takes back those in between.
    Rollback,
    TakenBack,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Release {
    pub revision: Revision,
    /// Earlier revisions with the same content, next to this one.
    pub merged: Vec<Revision>,
    pub created: Option<Time>,
    pub content: Content,
    pub digest: Digest,
    /// Why some of its content is not known, as a clause.
    pub gap: Option<String>,
    pub form: Form,
    pub past: Past,
    pub turn: Turn,
    /// The oldest kept release with the same content.
    pub same_as: Option<Number>,
    /// What a person calls it, and the image tag in that. `History::new` fills them in.
    pub name: String,
    pub tag: Option<String>,
    pub targets: Vec<Name>,
    pub ready: usize,
    /// The ready ones, and those that only wait for a timer or for the outcome of a Job.
    pub serving: usize,
    pub failing: usize,
}

impl Release {
    pub fn new(revision: Revision, created: Option<Time>, content: Content) -> Self {
        Self { revision, created, digest: content.digest(), content, ..Self::default() }
    }

    /// One whose content is gone, or cannot be read.
    pub fn lost(revision: Revision, why: String) -> Self {
        Self {
            digest: Digest::of([&*revision.id, &*revision.source, &*why]),
            gap: Some(why),
            revision,
            ..Self::default()
        }
    }

    pub fn number(&self) -> Number {
        self.revision.number
    }

    pub fn revisions(&self) -> impl Iterator<Item = &Revision> {
        [&self.revision].into_iter().chain(&self.merged)
    }

    pub fn images(&self) -> Vec<String> {
        super::versions::all_images(&self.content.manifests())
    }

    pub fn id(&self) -> ReleaseId {
        ReleaseId { digest: self.digest.clone(), source: self.revision.source.clone(), name: self.name.clone() }
    }

    pub fn is(&self, id: &ReleaseId) -> bool {
        let has_source = !id.source.is_empty() && self.revisions().any(|revision| revision.source == id.source);
        self.digest == id.digest || (has_source && (id.digest.is_masked() || self.gap.is_some()))
    }

    /// Whether a person's `--revision` means this one.
    pub fn is_called(&self, typed: &str) -> bool {
        self.digest.as_str() == typed || self.revisions().any(|revision| revision.number.to_string() == typed)
    }

    pub fn add_target(&mut self, target: &Target) {
        self.targets.push(target.name.clone());
        self.ready += usize::from(target.state == TargetState::Ready || target.lacks_only_health());
        self.serving += usize::from(target.is_serving());
        self.failing += usize::from(target.state == TargetState::Failed);
    }
}

//! What one target gains, loses or has updated.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;
use serde_json::Value;

use crate::api::{Identity, Name, secrets};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Add,
    Update,
    Remove,
}

impl ChangeKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Update => "update",
            Self::Remove => "remove",
        }
    }
}

/// One manifest before and after, with the target's overrides applied. Neither side is masked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ManifestEffect {
    pub identity: Identity,
    pub change: ChangeKind,
    /// For an update, `None` if what the target has is not known.
    pub from: Option<Value>,
    pub to: Option<Value>,
    pub is_estimate: bool,
}

impl ManifestEffect {
    /// `None` if the two are the same.
    pub fn between(from: Option<&Value>, to: Option<&Value>) -> Option<Self> {
        let change = match (from, to) {
            _ if from == to => return None,
            (None, _) => ChangeKind::Add,
            (_, None) => ChangeKind::Remove,
            _ => ChangeKind::Update,
        };
        Some(Self {
            identity: Identity::of(to.or(from)?),
            change,
            // A dump has masked what it holds, and a file has not.
            is_estimate: from.zip(to).is_some_and(|(from, to)| secrets::may_be_same(from, to)),
            from: from.cloned(),
            to: to.cloned(),
        })
    }

    pub fn from_unknown(to: &Value) -> Self {
        Self {
            identity: Identity::of(to),
            change: ChangeKind::Update,
            from: None,
            to: Some(to.clone()),
            is_estimate: true,
        }
    }

    pub fn is_job(&self) -> bool {
        self.identity.group == "batch" && self.identity.kind == "Job"
    }
}

/// The manifests that differ between what a target has and what it will have.
pub fn compare(from: &[Value], to: &[Value]) -> Arc<[ManifestEffect]> {
    let mut pairs = BTreeMap::<Identity, [Option<&Value>; 2]>::new();
    for (side, manifests) in [from, to].into_iter().enumerate() {
        for manifest in manifests {
            pairs.entry(Identity::of(manifest).in_any_version()).or_default()[side] = Some(manifest);
        }
    }
    pairs.into_values().filter_map(|[from, to]| ManifestEffect::between(from, to)).collect()
}

#[derive(Debug, Clone, PartialEq)]
pub struct Effect {
    /// A cluster, or a CloneSet's pod.
    pub target: Name,
    pub change: ChangeKind,
    /// From 1. `None` if nothing says when it will be moved.
    pub wave: Option<usize>,
    /// It waits for a person: a resume, a step or a run.
    pub is_held: bool,
    /// It depends on something that rollscope cannot know, such as free capacity.
    pub is_estimate: bool,
    /// A few words, such as `in place`.
    pub detail: String,
    /// Targets that get the same share one list.
    pub manifests: Arc<[ManifestEffect]>,
}

impl Effect {
    pub fn new(target: &Name, change: ChangeKind, manifests: Arc<[ManifestEffect]>) -> Self {
        Self {
            target: target.clone(),
            change,
            wave: None,
            is_held: false,
            is_estimate: !manifests.is_empty() && manifests.iter().all(|manifest| manifest.is_estimate),
            detail: String::new(),
            manifests,
        }
    }
}

//! The annotation that records a pause on the paused object. `docs/pausing.md` gives its format.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Identity, Kind, Meta, Name, Problem, ResourceType, Time, command, next_step, time};

pub const ANNOTATION: &str = "rollscope/pause";
/// On a binding. Its value means nothing: writing it changes the `resourceVersion`.
pub const FENCE: &str = "rollscope/fence";
const VERSION: u64 = 1;
/// How long a step's claim on a target binds other operators.
pub const CLAIM_SECONDS: i64 = 30;
/// Keeps the annotation well inside the 256 KiB that an object's annotations may take.
pub const MAX_HELD: usize = 1000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    version: u64,
    /// The settings that `resume` puts back. Each system has its own shape.
    pub restore: Value,
    pub by: String,
    pub at: Time,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Names pauses that were made together, so that they can be lifted together.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub tag: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<Claim>,
    /// The targets that were outdated when it was paused, up to [`MAX_HELD`]. With `stepped`, this
    /// tells afterwards what moved by itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<Name>,
    /// The targets that a step has claimed since, up to [`MAX_HELD`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stepped: Vec<Name>,
    /// Those who paused it again while this pause was in force.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<Signature>,
    /// The parts of the release that the hub itself does not keep, as they were at the pause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found: Option<Found>,
    /// Keys that a later release added, kept when this one rewrites the annotation.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// What a pause found, for an undo to go back to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Found {
    /// The `resourceSelectors` of the placement or the policy.
    pub selectors: Vec<Value>,
    /// Karmada's override policies, each as a manifest. One that holds a credential has no `spec`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overrides: Option<Vec<Value>>,
    /// The templates of a Karmada policy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub templates: Vec<Identity>,
}

/// What a person says of their pause. Either part may be empty.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PauseNote {
    pub reason: String,
    pub tag: String,
}

/// Who made a pause, when and why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub by: String,
    pub at: Time,
    #[serde(default)]
    pub reason: String,
    #[serde(default)]
    pub tag: String,
}

/// `by dana [INC-1]: bad canary`.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tag = if self.tag.is_empty() { String::new() } else { format!(" [{}]", self.tag) };
        write!(f, "by {}{tag}{}{}", self.by, if self.reason.is_empty() { "" } else { ": " }, self.reason)
    }
}

/// A step's notice that it is about to write a target.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub target: Name,
    /// The target's generation before the write. Once that has moved, the claim is spent.
    pub generation: i64,
    pub at: Time,
    /// Tells a step its own claims when it plans again.
    pub step: Name,
}

impl Claim {
    pub fn holds(&self, target: &Meta, now: Time) -> bool {
        self.is_unspent(target) && !self.has_lapsed(now)
    }

    pub fn is_unspent(&self, target: &Meta) -> bool {
        self.target == target.name && self.generation == target.generation
    }

    pub fn has_lapsed(&self, now: Time) -> bool {
        now >= time::after(self.at, CLAIM_SECONDS)
    }
}

impl Pause {
    pub fn new(restore: Value, by: &str, note: &PauseNote, now: Time) -> Self {
        Self {
            version: VERSION,
            restore,
            by: by.to_owned(),
            at: time::whole(now),
            reason: note.reason.clone(),
            tag: note.tag.clone(),
            claims: Vec::new(),
            held: Vec::new(),
            stepped: Vec::new(),
            others: Vec::new(),
            found: None,
            rest: Map::new(),
        }
    }

    /// An annotation that cannot be read is an error, since overwriting it would lose the settings.
    pub fn read(kind: Kind, meta: &Meta) -> Result<Option<Self>, Problem> {
        let Some(text) = meta.annotations.get(ANNOTATION) else { return Ok(None) };
        let value: Value = serde_json::from_str(text).map_err(|error| damaged(kind, meta, &error))?;
        if let Some(version) = value["version"].as_u64().filter(|version| *version > VERSION) {
            return Err(Problem::new(
                format!("the pause on {} was made by a newer rollscope (format {version})", meta.key()),
                "upgrade rollscope; the pause has been left as it is",
            ));
        }
        serde_json::from_value(value).map(Some).map_err(|error| damaged(kind, meta, &error))
    }

    pub fn saved<T: serde::de::DeserializeOwned>(&self, kind: Kind, meta: &Meta) -> Result<T, Problem> {
        T::deserialize(&self.restore).map_err(|error| damaged(kind, meta, &error))
    }

    /// The `metadata` of a merge patch that stores the pause, or with `None` removes it.
    pub fn metadata_patch(pause: Option<&Self>) -> Value {
        json!({ "annotations": { ANNOTATION: pause.and_then(|pause| serde_json::to_string(pause).ok()) } })
    }

    pub fn signature(&self) -> Signature {
        Signature { by: self.by.clone(), at: self.at, reason: self.reason.clone(), tag: self.tag.clone() }
    }

    /// Everyone who wants it paused, the first one first.
    pub fn signatures(&self) -> Vec<Signature> {
        [self.signature()].into_iter().chain(self.others.iter().cloned()).collect()
    }

    /// `None` if there is no signature left.
    fn signed(mut self, mut signatures: Vec<Signature>) -> Option<Self> {
        if signatures.is_empty() {
            return None;
        }
        Signature { by: self.by, at: self.at, reason: self.reason, tag: self.tag } = signatures.remove(0);
        self.others = signatures;
        Some(self)
    }

    /// The pause after someone has asked for it again. A new reason replaces that person's own.
    pub fn joined(&self, by: &str, note: &PauseNote, now: Time) -> Self {
        let mut signatures = self.signatures();
        let is_same_tag = |signature: &Signature| signature.by == by && signature.tag == note.tag;
        let is_own_untagged_request = |signature: &Signature| signature.by == by && note.tag.is_empty();
        let own = signatures.iter().position(is_same_tag).or(signatures.iter().position(is_own_untagged_request));
        match own {
            Some(_) if note.reason.is_empty() => {}
            Some(own) => signatures[own].reason.clone_from(&note.reason),
            None => signatures.push(Signature {
                by: by.to_owned(),
                at: time::whole(now),
                reason: note.reason.clone(),
                tag: note.tag.clone(),
            }),
        }
        self.clone().signed(signatures).unwrap_or_else(|| self.clone())
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        self.tag == tag || self.others.iter().any(|other| other.tag == tag)
    }

    /// What is left of the pause once that tag is lifted.
    pub fn without_tag(&self, tag: &str) -> Option<Self> {
        self.clone().signed(self.signatures().into_iter().filter(|signature| signature.tag != tag).collect())
    }
}

fn damaged(kind: Kind, meta: &Meta, error: &serde_json::Error) -> Problem {
    // kubectl would choose KubeFleet's v1, and a write through that erases the fields that only v1beta1 has.
    let resource = match kind.resource() {
        ResourceType { plural, group, versions: [only], .. } => format!("{plural}.{only}.{group}"),
        _ => kind.qualified(),
    };
    Problem::new(
        format!("the {ANNOTATION} annotation on {} cannot be read: {error}", meta.key()),
        next_step![
            "put the paused settings back by hand, then remove it with ",
            command!("kubectl annotate {} {} {}-", resource, meta.name, ANNOTATION).in_namespace(&meta.namespace)
        ],
    )
}

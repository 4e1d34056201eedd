//! The annotation that remembers which releases have failed, and the last undo. `docs/undo.md` gives its format.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest as _, Sha256};

use super::{Identity, Meta, Name, Problem, Time};

pub const ANNOTATION: &str = "rollscope/releases";
const VERSION: u64 = 1;
const DIGEST_BYTES: usize = 6;
/// Keeps the annotation well inside the 256 KiB that an object's annotations may take.
const MAX_FAILED: usize = 32;

/// Stands for some content. The same content always has the same digest.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(Name);

impl Digest {
    pub fn of(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update(part);
            hasher.update([0]);
        }
        Self(hasher.finalize()[..DIGEST_BYTES].iter().map(|byte| format!("{byte:02x}")).collect::<String>().into())
    }

    /// A dump masks digests, since one would let a reader test guesses at a Secret.
    pub fn is_masked(&self) -> bool {
        !is_digest(&self.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub fn is_digest(text: &str) -> bool {
    text.len() == 2 * DIGEST_BYTES && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// How the hub remembers a release, after its snapshots are gone too.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReleaseId {
    pub digest: Digest,
    /// The hub's own names for it, such as its snapshots. They tell it apart where its content is not at hand.
    pub source: String,
    /// What a person calls it: `1.2 (snapshot 7)`.
    pub name: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    version: u64,
    /// Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<Failed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo: Option<Undo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier: Option<Earlier>,
    /// Keys that a later rollscope added, kept when this one rewrites the annotation.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// A release that has failed a check or been undone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failed {
    pub release: ReleaseId,
    /// It follows the release's name in a sentence: `was undone by dana`.
    pub what: String,
    pub at: Time,
    /// The targets that had it then.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Name>,
}

/// What an undo set out to do. It is written before anything is restored, so that a second run finishes the first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Undo {
    pub id: Name,
    pub by: String,
    pub at: Time,
    pub from: ReleaseId,
    pub to: ReleaseId,
    /// For a staged placement, the snapshot that the clusters go back to, once the hub has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<u64>,
    /// A person chose `to`.
    pub is_named: bool,
    pub prune: bool,
    /// The undo paused the rollout, and resumes it at its end.
    pub resumes: bool,
    /// One for each write, of what that write replaces. Any other difference from `to` is someone's later edit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Digest>,
    /// The targets that had what is taken back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Name>,
    /// The targets that were not ready before the undo.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unready: Vec<Name>,
    /// The UIDs of the staged runs and of the latest snapshot that it found.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub supersedes: Vec<Name>,
    /// What was on the hub when the undo ended. `None` until then.
    pub result: Option<ReleaseId>,
}

/// The release to go back to, where the hub keeps none: the objects in which it differs from the one on the hub.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Earlier {
    pub release: ReleaseId,
    pub objects: Vec<Value>,
    /// Those that it does not have.
    pub absent: Vec<Identity>,
    /// Those that hold a credential or are too large. Only a member has them.
    pub unsaved: Vec<Identity>,
}

impl Ledger {
    /// One that cannot be read is an error, since going on without it could ship a release that has failed.
    pub fn read(meta: &Meta) -> Result<Self, Problem> {
        let Some(text) = meta.annotations.get(ANNOTATION) else { return Ok(Self::default()) };
        let what = format!("the {ANNOTATION} annotation on {}", meta.key());
        let version = serde_json::from_str::<Value>(text).ok().and_then(|value| value["version"].as_u64());
        if version > Some(VERSION) {
            return Err(Problem::new(format!("{what} was written by a newer rollscope"), "upgrade rollscope"));
        }
        serde_json::from_str(text).map_err(|error| {
            Problem::new(
                format!("{what} cannot be read: {}", super::secrets::describe_json_error(&error)),
                "remove the annotation with kubectl annotate; rollscope then forgets which releases have failed",
            )
        })
    }

    /// Its value in a merge patch. An empty ledger is removed.
    pub fn annotation(&self) -> Value {
        if self.failed.is_empty() && self.undo.is_none() && self.earlier.is_none() && self.rest.is_empty() {
            return Value::Null;
        }
        serde_json::to_string(&Self { version: VERSION, ..self.clone() }).ok().into()
    }

    pub fn unfinished_undo(&self) -> Option<&Undo> {
        self.undo.as_ref().filter(|undo| undo.result.is_none())
    }

    /// The first account of a failure stays. It gains the hub's newest names for the release.
    pub fn add_failure(&mut self, failure: Failed) {
        let known = self.failed.iter().position(|known| known.release.digest == failure.release.digest);
        let failure = match known.map(|position| self.failed.remove(position)) {
            Some(known) => Failed { what: known.what, ..failure },
            None => failure,
        };
        // Only the latest failure's targets are needed, and a list of them can be long.
        for older in self.failed.iter_mut().filter(|older| older.at < failure.at) {
            older.targets.clear();
        }
        self.failed.push(failure);
        self.failed.drain(..self.failed.len().saturating_sub(MAX_FAILED));
    }

    pub fn forget_failure(&mut self, digest: &Digest) {
        self.failed.retain(|failed| failed.release.digest != *digest);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(annotation: &str) -> Result<Ledger, Problem> {
        let meta = json!({"name": "shop", "annotations": {ANNOTATION: annotation}});
        Ledger::read(&serde_json::from_value(meta).unwrap())
    }

    #[test]
    fn format_1_opens_and_keeps_the_keys_of_a_later_rollscope() {
        let stored = r#"{"version":1,"failed":[{"release":{"digest":"0a1b2c3d4e5f","source":"shop-2-snapshot","name":"1.2"},"what":"was undone by dana","at":"2026-03-02T10:00:00Z"}],"later":true}"#;
        let ledger = read(stored).unwrap();
        assert_eq!(ledger.failed[0].release.digest.as_str(), "0a1b2c3d4e5f");
        assert_eq!(ledger.annotation(), json!(stored));
    }

    #[test]
    fn one_that_cannot_be_read_is_never_taken_for_empty() {
        assert!(read(r#"{"version":2}"#).unwrap_err().cause.contains("newer rollscope"));
        assert!(read(r#"{"version":1,"failed":"#).unwrap_err().cause.contains("cannot be read"));
    }
}

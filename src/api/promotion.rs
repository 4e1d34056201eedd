//! The annotation through which a promotion claims a rollout and shows its progress. `docs/promote.md` gives its format.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::{
    Meta, Name, Time,
    ledger::{Digest, ReleaseId},
    pause::MAX_HELD,
};

pub const ANNOTATION: &str = "rollscope/promotion";
/// How long a claim lasts unless it is renewed.
pub const CLAIM_SECONDS: i64 = 30;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Promotion {
    pub id: Name,
    pub by: String,
    /// As a REF. One Karmada policy can hold several.
    pub rollout: String,
    /// The digest of the release. `None` until the hub has taken in the latest edit.
    pub revision: Option<Digest>,
    /// What ran when the hold began. `None` if the promotion has nothing new to ship.
    #[serde(rename = "backTo", skip_serializing_if = "Option::is_none")]
    pub back_to: Option<ReleaseId>,
    /// Set from the moment at which it decides to undo the release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// When the claim lapses. `None` once the promotion has ended or was stopped.
    pub until: Option<Time>,
    /// What it is doing, or how it ended.
    pub status: String,
    /// When the bake of the latest wave began and when it ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bake: Option<[Time; 2]>,
    /// The targets whose waves have passed. One that is left out is only baked again.
    #[serde(serialize_with = "first_names")]
    pub passed: BTreeSet<Name>,
    /// Of the latest round of checks, the worst first.
    pub measurements: Vec<Measurement>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    pub check: String,
    /// The targets that it is about, for a person to read.
    pub on: String,
    pub result: CheckResult,
    /// The value and its limit, or why there is none.
    pub detail: String,
    pub at: Time,
}

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckResult {
    Failed,
    Unknown,
    Passed,
}

fn first_names<S: Serializer>(names: &BTreeSet<Name>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(names.iter().take(MAX_HELD))
}

impl Promotion {
    /// It holds nothing that a resume needs, so one that cannot be read counts as absent.
    pub fn read(meta: &Meta) -> Option<Self> {
        serde_json::from_str(meta.annotations.get(ANNOTATION)?).ok()
    }

    /// Its value in a merge patch. `None` removes it.
    pub fn annotation(promotion: Option<&Self>) -> Value {
        promotion.and_then(|promotion| serde_json::to_string(promotion).ok()).into()
    }

    /// Whether it is the promotion with this id, and nobody has ended it. Its claim may have lapsed.
    pub fn is_claimed_by(&self, id: &Name) -> bool {
        self.id == *id && self.until.is_some()
    }

    pub fn is_live(&self, now: Time) -> bool {
        self.until > Some(now)
    }
}

impl std::fmt::Display for Measurement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let result = match self.result {
            CheckResult::Failed => "failed",
            CheckResult::Unknown => "is unknown",
            CheckResult::Passed => "passed",
        };
        write!(f, "check {} {result} on {}: {}", self.check, self.on, self.detail)
    }
}

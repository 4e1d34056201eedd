//! What one pass found out about one manifest.

use serde_json::Value;

use super::availability::Availability;
use crate::api::kubefleet::{Difference, ManifestIdentifier};

/// Each name is the reason that the manifest's condition carries.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Processing {
    Applied,
    AppliedWithFailedDriftDetection,
    DecodingErred,
    FoundGenerateName,
    Duplicated,
    FailedToFindObjInMemberCluster,
    FailedToTakeOver,
    NotTakenOver,
    FailedToRunDriftDetection,
    FoundDrifts,
    FoundDriftsInDegradedMode,
    ManifestApplyFailed,
    NoDiffFound,
    FoundDiff,
    FoundDiffInDegradedMode,
    FailedToReportDiff,
}

impl Processing {
    pub fn is_applied(self) -> bool {
        matches!(self, Self::Applied | Self::AppliedWithFailedDriftDetection)
    }

    pub fn is_compared(self) -> bool {
        matches!(self, Self::NoDiffFound | Self::FoundDiff | Self::FoundDiffInDegradedMode)
    }
}

/// The result of applying or comparing one manifest, without the availability of its object.
#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub processing: Processing,
    pub message: String,
    pub drifts: Vec<Difference>,
    pub diffs: Vec<Difference>,
}

impl Verdict {
    pub fn new(processing: Processing, message: impl Into<String>) -> Self {
        Self { processing, message: message.into(), drifts: Vec::new(), diffs: Vec::new() }
    }

    pub fn with_drifts(self, drifts: Vec<Difference>) -> Self {
        Self { drifts, ..self }
    }

    pub fn with_diffs(self, diffs: Vec<Difference>) -> Self {
        Self { diffs, ..self }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    pub identifier: ManifestIdentifier,
    pub verdict: Verdict,
    /// Only an applied manifest is checked.
    pub availability: Option<Availability>,
    /// The generation of the object on the member, or `None` if there is no such object.
    pub generation: Option<i64>,
    /// The member object's type and status, when they are to be reported back.
    pub mirrored: Option<Value>,
}

impl Outcome {
    pub fn without_object(identifier: ManifestIdentifier, verdict: Verdict) -> Self {
        Self { identifier, verdict, availability: None, generation: None, mirrored: None }
    }

    pub fn about(identifier: ManifestIdentifier, verdict: Verdict, live: &Value, mirror: bool) -> Self {
        let applied = verdict.processing.is_applied();
        let mirrored = live.get("status").filter(|_| applied && mirror).map(
            |status| serde_json::json!({"apiVersion": live["apiVersion"], "kind": live["kind"], "status": status}),
        );
        Self {
            availability: applied.then(|| Availability::of(&identifier.identity, live)),
            generation: Some(live["metadata"]["generation"].as_i64().unwrap_or(0)),
            identifier,
            verdict,
            mirrored,
        }
    }
}

//! What a binding's conditions say is wrong on its cluster, and what to do about each kind of fault.

use crate::api::{
    Condition, Name, NextStep, Time, command,
    kubefleet::{Binding, FailedManifest, Identity, condition::*},
    next_step, secrets,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    OverrideFailed,
    WorkNotWritten,
    EnvelopeMalformed,
    NotTakenOver,
    OwnedByOtherPlacement,
    NamespaceMissing,
    NamespaceTerminating,
    ManifestInvalid,
    ApplyFailed,
    DiffFailed,
    Unavailable,
    /// `IfNotDrifted` has stopped applying over a change on the member.
    DriftBlocks,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub kind: Kind,
    pub manifest: Option<Identity>,
    pub message: String,
    pub since: Option<Time>,
}

impl Fault {
    fn new(kind: Kind, manifest: Option<&Identity>, condition: &Condition) -> Self {
        let message = secrets::shown_message(manifest.map_or("", |manifest| &manifest.kind), condition.explanation());
        Self { kind, manifest: manifest.cloned(), message, since: condition.last_transition_time }
    }

    /// Whether it is wrong already. The others are also how a healthy start looks, for a while.
    pub fn is_error(&self) -> bool {
        !matches!(self.kind, Kind::Unavailable | Kind::DiffFailed)
    }

    pub fn code(&self) -> &'static str {
        self.kind.names().0
    }

    /// `Deployment checkout not available`.
    pub fn words(&self) -> String {
        let words = self.kind.names().1;
        self.manifest.as_ref().map_or(words.to_owned(), |manifest| format!("{} {words}", manifest.short()))
    }

    pub fn next(&self, cluster: &Name, rollout: &impl std::fmt::Display) -> NextStep {
        let namespace = self.manifest.as_ref().map_or("", |manifest| &manifest.namespace);
        match self.kind {
            Kind::OverrideFailed => next_step![
                "mend the override: a `replace` or `remove` needs its path to exist in the object, and `add` needs the parent"
            ],
            Kind::WorkNotWritten => next_step![
                "check that the hub can write there, and that it is not terminating: ",
                command!("kubectl get namespace fleet-member-{}", cluster)
            ],
            Kind::EnvelopeMalformed => next_step![
                "mend the envelope: each entry must be a whole manifest of the envelope's own scope and namespace"
            ],
            Kind::NotTakenOver => next_step![
                "it already exists there: set applyStrategy.whenToTakeOver to Always (and allowCoOwnership if it has an owner), or delete it on the member"
            ],
            Kind::OwnedByOtherPlacement => {
                next_step![format!("another placement puts it on {cluster}: select it in only one of them")]
            }
            Kind::NamespaceMissing => next_step![format!(
                "place namespace {namespace} on {cluster} first, with a ClusterResourcePlacement whose selectionScope is NamespaceOnly"
            )],
            Kind::NamespaceTerminating => next_step![format!(
                "wait for namespace {namespace} to finish deleting on {cluster}; the agent then makes it again"
            )],
            Kind::ManifestInvalid => {
                next_step![format!("mend the manifest on the hub, or install its CRD on {cluster}")]
            }
            Kind::ApplyFailed => next_step![format!(
                "{cluster} refused it for the reason given: mend the manifest on the hub, or the member's admission rules"
            )],
            Kind::DiffFailed => next_step![
                "the dry-run apply or the comparison fails; the Work's manifests say which: ",
                command!("rollscope {}", rollout),
                format!(", then Enter on {cluster}")
            ],
            Kind::Unavailable => next_step![
                "the hub cannot tell a bad image from no capacity, a missing volume or a quota; the pods can: ",
                command!("rollscope why {} --member {}=CONTEXT", rollout, cluster)
            ],
            Kind::DriftBlocks => next_step![
                format!("undo the change on {cluster}, or make it on the hub; "),
                command!("rollscope drift {}", rollout),
                " lists the fields"
            ],
        }
    }
}

impl Kind {
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::OverrideFailed => ("override-failed", "an override fails"),
            Self::WorkNotWritten => ("work-not-written", "the Work cannot be written"),
            Self::EnvelopeMalformed => ("envelope-malformed", "an envelope is malformed"),
            Self::NotTakenOver => ("not-taken-over", "exists and is not managed"),
            Self::OwnedByOtherPlacement => ("owned-by-other-placement", "belongs to another placement"),
            Self::NamespaceMissing => ("namespace-missing", "has no namespace"),
            Self::NamespaceTerminating => ("namespace-terminating", "is in a terminating namespace"),
            Self::ManifestInvalid => ("manifest-invalid", "is invalid"),
            Self::ApplyFailed => ("apply-failed", "failed to apply"),
            Self::DiffFailed => ("diff-failed", "diffs not reported"),
            Self::Unavailable => ("manifest-unavailable", "not available"),
            Self::DriftBlocks => ("drift-blocks-apply", "has drifted, so is not applied"),
        }
    }
}

pub fn of(binding: &Binding) -> Vec<Fault> {
    let is_false =
        |name| binding.fresh(name).filter(|condition| condition.is_false() && !condition.reason.ends_with("Pending"));
    if let Some(condition) = is_false(OVERRIDDEN) {
        return vec![Fault::new(Kind::OverrideFailed, None, condition)];
    }
    if let Some(condition) =
        is_false(WORK_SYNCHRONIZED).filter(|condition| condition.reason != "WorkNotSynchronizedYet")
    {
        let kind = if condition.message.to_lowercase().contains("envelop") {
            Kind::EnvelopeMalformed
        } else {
            Kind::WorkNotWritten
        };
        return vec![Fault::new(kind, None, condition)];
    }
    if let Some(condition) = is_false(DIFF_REPORTED).filter(|condition| condition.reason != "DiffReportInProgress") {
        return vec![Fault::new(Kind::DiffFailed, None, condition)];
    }
    // Without a fresh False, the list of failures is left over from an older generation.
    let Some(condition) = is_false(APPLIED).or(is_false(AVAILABLE)) else { return Vec::new() };
    let mut faults: Vec<_> = binding
        .status
        .failed_placements
        .iter()
        .filter_map(|failed| Some(Fault::new(classify(failed)?, Some(&failed.identity), &failed.condition)))
        .collect();
    if faults.is_empty() && condition.name == AVAILABLE {
        faults.push(Fault::new(Kind::Unavailable, None, condition));
    }
    faults.sort_by_key(|fault| fault.kind);
    faults
}

/// The reason decides. Messages are no contract, so they only sharpen a verdict that is already a failure.
fn classify(failed: &FailedManifest) -> Option<Kind> {
    let message = failed.condition.message.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| message.contains(word));
    Some(match &*failed.condition.reason {
        _ if failed.condition.name == AVAILABLE => Kind::Unavailable,
        "PreparingToProcess" => return None,
        "FoundDrifts" | "FoundDriftsInDegradedMode" => Kind::DriftBlocks,
        "ApplyConflictBetweenPlacements" => Kind::OwnedByOtherPlacement,
        "FailedToTakeOver" | "ManifestApplyFailed" if says(&["appliedwork", "another placement", "another fleet"]) => {
            Kind::OwnedByOtherPlacement
        }
        "FailedToTakeOver" | "NotTakenOver" | "ManifestsAlreadyOwnedByOthers" => Kind::NotTakenOver,
        "DecodingErred" | "FoundGenerateName" | "FoundGenerateNames" | "Duplicated" => Kind::ManifestInvalid,
        _ if says(&["being terminated"]) => Kind::NamespaceTerminating,
        _ if says(&["namespaces \""]) && says(&["not found"]) => Kind::NamespaceMissing,
        _ if says(&[" is invalid"]) => Kind::ManifestInvalid,
        _ => Kind::ApplyFailed,
    })
}

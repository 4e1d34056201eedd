//! What a binding's conditions say is wrong on its cluster, and what to do about each kind of fault.

use crate::{
    api::{
        Condition, Name, NextStep, RolloutRef, Time, command,
        health::workload::Workload,
        kubefleet::{Binding, FailedManifest, Identity, condition::*},
        next_step, secrets, text,
    },
    rollout::{
        Cause, Code, Severity,
        diagnosis::{Diagnosis, describe_on_member},
        refusal::{self, Refusal},
    },
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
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
    /// A manifest's own status, or its pods, show it to be failing.
    Broken,
    /// They show it to be on its way.
    Unfinished,
    Unavailable,
    /// `IfNotDrifted` has stopped applying over a change on the member.
    DriftBlocks,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub manifest: Option<Identity>,
    pub message: String,
    pub since: Option<Time>,
    pub diagnosis: Option<Diagnosis>,
}

impl Fault {
    fn new(kind: FaultKind, manifest: Option<&Identity>, condition: &Condition) -> Self {
        let message = secrets::shown_message(manifest.map_or("", |manifest| &manifest.kind), condition.explanation());
        Self { kind, manifest: manifest.cloned(), message, since: condition.last_transition_time, diagnosis: None }
    }

    /// `reported` is what the hub says of the same manifest.
    pub fn diagnosed(manifest: &Identity, diagnosis: &Diagnosis, reported: Option<&Self>, now: Time) -> Self {
        Self {
            kind: if diagnosis.is_error(now) { FaultKind::Broken } else { FaultKind::Unfinished },
            manifest: Some(manifest.clone()),
            message: diagnosis.message.clone(),
            since: diagnosis.since.or(reported.and_then(|reported| reported.since)),
            diagnosis: Some(diagnosis.clone()),
        }
    }

    /// One cause for all the clusters that have this fault.
    pub fn cause(&self, severity: Severity, rollout: &RolloutRef, clusters: Vec<Name>) -> Cause {
        let (code, words) = self.kind.names();
        if let Some((diagnosis, manifest)) = self.diagnosis.as_ref().zip(self.manifest.as_ref()) {
            return diagnosis.cause(diagnosis.code(code), severity, rollout, manifest, clusters);
        }
        let place = text::one_or_count(&clusters, "cluster");
        let first = clusters.first().cloned().unwrap_or_default();
        let cause = match (&self.manifest, self.kind) {
            (Some(manifest), FaultKind::ApplyFailed) => {
                let Refusal { code, gist, next } = refusal::explain(&self.message, manifest, &first);
                Cause::new(code, severity, format!("{} {words} on {place}: {gist}", manifest.short()), next)
            }
            _ => {
                let words = if severity == Severity::Note { self.words_so_far() } else { self.words() };
                Cause::new(code, severity, format!("{words} on {place}"), self.next(&first, rollout))
            }
        };
        Cause { manifest: self.manifest.as_ref().map(ToString::to_string), ..cause.saying(&self.message).on(clusters) }
    }

    /// Whether it is wrong already. The others are also how a healthy start looks, for a while.
    pub fn is_error(&self) -> bool {
        !matches!(
            self.kind,
            FaultKind::Unavailable | FaultKind::Unfinished | FaultKind::DiffFailed | FaultKind::NamespaceTerminating
        )
    }

    /// `Deployment checkout not available`.
    pub fn words(&self) -> String {
        let kind = self.manifest.as_ref().map(|manifest| &*manifest.kind);
        let words = match (&self.diagnosis, self.kind, kind) {
            (Some(diagnosis), ..) => &diagnosis.words(),
            (None, FaultKind::Unavailable, Some("Service")) => "has no address",
            (None, FaultKind::Unavailable, Some("CustomResourceDefinition")) => "not established",
            (None, FaultKind::Unavailable, Some("PodDisruptionBudget")) => "not taken in by its controller",
            _ => self.kind.names().1,
        };
        self.manifest.as_ref().map_or(words.to_owned(), |manifest| format!("{} {words}", manifest.short()))
    }

    /// As `words`, while it may still pass.
    pub fn words_so_far(&self) -> String {
        if self.kind == FaultKind::NamespaceTerminating || self.diagnosis.is_some() {
            self.words()
        } else {
            format!("{} yet", self.words())
        }
    }

    fn next(&self, cluster: &Name, rollout: &RolloutRef) -> NextStep {
        let namespace = self.manifest.as_ref().map_or("", |manifest| &manifest.namespace);
        let has_no_pods = |manifest: &&Identity| Workload::of(&manifest.group, &manifest.kind).is_none();
        if self.kind == FaultKind::Unavailable
            && let Some(manifest) = self.manifest.as_ref().filter(has_no_pods)
        {
            let why = if manifest.kind == "Service" {
                "no load balancer has given it one; its Events may say why: "
            } else {
                "see more with "
            };
            return next_step![why, describe_on_member(cluster, manifest)];
        }
        match self.kind {
            FaultKind::OverrideFailed => next_step![
                "fix the override: a `replace` or `remove` needs its path to exist in the object, and `add` needs the parent"
            ],
            FaultKind::WorkNotWritten => next_step![
                "check that the hub can write there, and that it is not terminating: ",
                command!("kubectl get namespace fleet-member-{}", cluster)
            ],
            FaultKind::EnvelopeMalformed => next_step![
                "fix the envelope: each entry must be a whole manifest of the envelope's own scope and namespace"
            ],
            FaultKind::NotTakenOver => next_step![
                "it already exists there: set applyStrategy.whenToTakeOver to Always (and allowCoOwnership if it has an owner), or delete it on the member"
            ],
            FaultKind::OwnedByOtherPlacement => {
                next_step![format!("another placement puts it on {cluster}: select it in only one of them")]
            }
            FaultKind::NamespaceMissing => next_step![format!(
                "place namespace {namespace} on {cluster} first, with a ClusterResourcePlacement whose selectionScope is NamespaceOnly"
            )],
            FaultKind::NamespaceTerminating => next_step![format!(
                "wait for namespace {namespace} to finish deleting on {cluster}; the agent then makes it again"
            )],
            FaultKind::ManifestInvalid => {
                next_step![format!("fix the manifest on the hub, or install its CRD on {cluster}")]
            }
            FaultKind::ApplyFailed => next_step![format!(
                "{cluster} refused it for the reason given: fix the manifest on the hub, or the member's admission rules"
            )],
            FaultKind::DiffFailed => next_step![
                "the dry-run apply or the comparison fails; the Work's manifests say which: ",
                command!("rollscope {}", rollout),
                format!(", then Enter on {cluster}")
            ],
            FaultKind::Unavailable => next_step![
                "the hub cannot tell a bad image from no capacity, a missing volume or a quota; the pods can: ",
                command!("rollscope why {} --member {}=CONTEXT", rollout, cluster)
            ],
            FaultKind::Broken | FaultKind::Unfinished => next_step![
                "look at its pods on the member: ",
                command!("kubectl --context {} get pods", cluster).in_namespace(namespace)
            ],
            FaultKind::DriftBlocks if self.manifest.as_ref().is_some_and(|manifest| manifest.kind == "Job") => {
                next_step![
                    "KubeFleet takes the labels that a member gives every Job for drift; place Jobs with whenToApply: Always"
                ]
            }
            FaultKind::DriftBlocks => next_step![
                "put the hub's value back with ",
                command!("rollscope drift {} --cluster {} --revert", rollout, cluster),
                ", or keep the member's on that cluster alone with --keep"
            ],
        }
    }
}

impl FaultKind {
    fn names(self) -> (Code, &'static str) {
        match self {
            Self::OverrideFailed => (Code::OverrideFailed, "an override fails"),
            Self::WorkNotWritten => (Code::WorkNotWritten, "the Work cannot be written"),
            Self::EnvelopeMalformed => (Code::EnvelopeMalformed, "an envelope is malformed"),
            Self::NotTakenOver => (Code::NotTakenOver, "exists and is not managed"),
            Self::OwnedByOtherPlacement => (Code::OwnedByOtherPlacement, "belongs to another placement"),
            Self::NamespaceMissing => (Code::NamespaceMissing, "has no namespace"),
            Self::NamespaceTerminating => (Code::NamespaceTerminating, "is in a terminating namespace"),
            Self::ManifestInvalid => (Code::ManifestInvalid, "is invalid"),
            Self::ApplyFailed => (Code::ApplyFailed, "failed to apply"),
            Self::DiffFailed => (Code::DiffFailed, "diffs not reported"),
            Self::Unavailable => (Code::ManifestUnavailable, "not available"),
            Self::Broken => (Code::WorkloadFailed, "has failed"),
            Self::Unfinished => (Code::ManifestUnavailable, "not finished"),
            Self::DriftBlocks => (Code::DriftBlocksApply, "has drifted, so is not applied"),
        }
    }
}

pub fn of(binding: &Binding) -> Vec<Fault> {
    let is_false =
        |name| binding.fresh(name).filter(|condition| condition.is_false() && !condition.reason.ends_with("Pending"));
    if let Some(condition) = is_false(OVERRIDDEN) {
        return vec![Fault::new(FaultKind::OverrideFailed, None, condition)];
    }
    // The hub tries again at once when its write has met a conflict.
    let is_passing = |condition: &Condition| {
        condition.reason == "WorkNotSynchronizedYet"
            || ["the object has been modified", "already exists"].iter().any(|words| condition.message.contains(words))
    };
    if let Some(condition) = is_false(WORK_SYNCHRONIZED).filter(|condition| !is_passing(condition)) {
        let kind = if condition.message.to_lowercase().contains("envelop") {
            FaultKind::EnvelopeMalformed
        } else {
            FaultKind::WorkNotWritten
        };
        return vec![Fault::new(kind, None, condition)];
    }
    if let Some(condition) = is_false(DIFF_REPORTED).filter(|condition| condition.reason != "DiffReportInProgress") {
        return vec![Fault::new(FaultKind::DiffFailed, None, condition)];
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
        faults.push(Fault::new(FaultKind::Unavailable, None, condition));
    }
    faults.sort_by_key(|fault| fault.kind);
    faults
}

/// The reason decides. Messages are no contract, so they only sharpen a verdict that is already a failure.
fn classify(failed: &FailedManifest) -> Option<FaultKind> {
    let message = failed.condition.message.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| message.contains(word));
    Some(match &*failed.condition.reason {
        _ if failed.condition.name == AVAILABLE => FaultKind::Unavailable,
        "PreparingToProcess" => return None,
        "FoundDrifts" | "FoundDriftsInDegradedMode" => FaultKind::DriftBlocks,
        "ApplyConflictBetweenPlacements" => FaultKind::OwnedByOtherPlacement,
        "FailedToTakeOver" | "ManifestApplyFailed" if says(&["appliedwork", "another placement", "another fleet"]) => {
            FaultKind::OwnedByOtherPlacement
        }
        "FailedToTakeOver" | "NotTakenOver" | "ManifestsAlreadyOwnedByOthers" => FaultKind::NotTakenOver,
        "DecodingErred" | "FoundGenerateName" | "FoundGenerateNames" | "Duplicated" => FaultKind::ManifestInvalid,
        _ if says(&["being terminated"]) => FaultKind::NamespaceTerminating,
        _ if says(&["namespaces \""]) && says(&["not found"]) => FaultKind::NamespaceMissing,
        _ if says(&[" is invalid"]) => FaultKind::ManifestInvalid,
        _ => FaultKind::ApplyFailed,
    })
}

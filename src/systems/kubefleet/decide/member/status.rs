//! Works out a Work's new status from its old status and the outcome of each manifest.

use std::collections::BTreeMap;

use super::{
    availability::Availability,
    outcome::{Outcome, Processing},
};
use crate::api::{
    Condition, Conditions, Time, go_json,
    kubefleet::{
        Difference, Findings, Identity, ManifestStatus, MirroredStatus, WorkStatus,
        condition::{APPLIED, AVAILABLE, DIFF_REPORTED},
    },
    time,
};

/// etcd's limit on one object, less room for what the server adds.
const LARGEST_WORK_BYTES: usize = 1_415_578;
const TRIMMED: &str = "StatusTrimmed";

#[derive(Debug, Clone, Copy)]
pub struct Refresh {
    /// The Work's `metadata.generation`.
    pub generation: i64,
    pub report_diff: bool,
    /// How many manifests the spec holds.
    pub manifests: usize,
    /// The size of the Work as JSON, without its status.
    pub bytes_besides_status: usize,
    pub now: Time,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("counted {counted} results for a Work of {manifests} manifests")]
pub struct Miscounted {
    counted: usize,
    manifests: usize,
}

struct Counts {
    applied: usize,
    available: usize,
    untrackable: usize,
    reported: usize,
}

impl Counts {
    fn of(outcomes: &[Outcome], manifests: usize) -> Result<Self, Miscounted> {
        let count = |holds: fn(&Outcome) -> bool| match outcomes.iter().filter(|outcome| holds(outcome)).count() {
            counted if counted > manifests => Err(Miscounted { counted, manifests }),
            counted => Ok(counted),
        };
        Ok(Self {
            applied: count(|outcome| outcome.verdict.processing.is_applied())?,
            available: count(|outcome| outcome.availability.as_ref().is_some_and(Availability::counts))?,
            untrackable: count(|outcome| outcome.availability == Some(Availability::NotTrackable))?,
            // A degraded comparison is left out, as the stock agent leaves it out.
            reported: count(|outcome| {
                matches!(outcome.verdict.processing, Processing::FoundDiff | Processing::NoDiffFound)
            })?,
        })
    }
}

impl Refresh {
    pub fn run(&self, old: &WorkStatus, outcomes: &[Outcome]) -> Result<WorkStatus, Miscounted> {
        let counts = Counts::of(outcomes, self.manifests)?;
        let mut status =
            WorkStatus { conditions: old.conditions.clone(), manifest_conditions: carry_over_entries(old, outcomes) };
        for (entry, outcome) in status.manifest_conditions.iter_mut().zip(outcomes) {
            self.update_entry(entry, outcome);
        }
        self.summarise(&mut status.conditions, &counts);
        self.trim_if_oversized(&mut status, old);
        Ok(status)
    }

    fn update_entry(&self, entry: &mut ManifestStatus, outcome: &Outcome) {
        let verdict = &outcome.verdict;
        let generation = outcome.generation.unwrap_or(0);
        let applied = verdict.processing.is_applied();
        let reported = verdict.processing.is_compared();
        let reason = format!(
            "{:?}",
            match verdict.processing {
                _ if self.report_diff && !reported => Processing::FailedToReportDiff,
                Processing::FailedToReportDiff if !self.report_diff => Processing::ManifestApplyFailed,
                _ if !self.report_diff && reported => Processing::ManifestApplyFailed,
                processing => processing,
            }
        );
        let processed = |holds| (holds, &*reason, verdict.message.clone());
        let available = outcome
            .availability
            .as_ref()
            .filter(|_| !self.report_diff)
            .map(|found| (found.counts(), found.reason(), found.message()));
        self.put(&mut entry.conditions, APPLIED, generation, (!self.report_diff).then(|| processed(applied)));
        self.put(&mut entry.conditions, AVAILABLE, generation, available);
        self.put(&mut entry.conditions, DIFF_REPORTED, generation, self.report_diff.then(|| processed(reported)));

        entry.identifier = outcome.identifier.clone();
        entry.drift_details = self.findings(entry.drift_details.take(), &verdict.drifts, Some(generation));
        entry.diff_details = self.findings(entry.diff_details.take(), &verdict.diffs, outcome.generation);
        if let Some(status) = &outcome.mirrored {
            entry.back_reported_status = Some(Box::new(MirroredStatus {
                observation_time: Some(time::whole(self.now)),
                observed_status: status.clone(),
            }));
        }
    }

    fn findings(
        &self,
        old: Option<Findings>,
        found: &[Difference],
        member_generation: Option<i64>,
    ) -> Option<Findings> {
        let now = Some(time::whole(self.now));
        // Go writes an unset time as the year 1, which must not count as a first sighting.
        let first_seen = old.and_then(|old| old.first_seen).filter(|at| at.timestamp() > 0).or(now);
        (!found.is_empty()).then(|| Findings {
            observed: now,
            first_seen,
            member_generation,
            differences: found.to_vec(),
        })
    }

    fn summarise(&self, conditions: &mut Conditions, counts: &Counts) {
        let all = self.manifests;
        let summary = |count: usize, yes, no, state: &str| {
            (count == all, if count == all { yes } else { no }, format!("{count} of {all} manifests are {state}"))
        };
        let applied = summary(counts.applied, "AllManifestsApplied", "SomeManifestsAreNotApplied", "applied");
        let when_available = if counts.untrackable == 0 { "AllManifestsAvailable" } else { "WorkNotTrackable" };
        let available =
            summary(counts.available, when_available, "SomeManifestsAreNotAvailable", "available or untrackable");
        let reported =
            summary(counts.reported, "AllManifestsDiffReported", "SomeManifestsHaveNotReportedDiff", "compared");
        self.put(conditions, APPLIED, self.generation, (!self.report_diff).then_some(applied));
        let all_applied = !self.report_diff && counts.applied == all;
        self.put(conditions, AVAILABLE, self.generation, all_applied.then_some(available));
        self.put(conditions, DIFF_REPORTED, self.generation, self.report_diff.then_some(reported));
    }

    /// Sets a condition to a status, reason and message, or removes it.
    fn put(&self, conditions: &mut Conditions, name: &str, generation: i64, value: Option<(bool, &str, String)>) {
        match value {
            Some((holds, reason, message)) => {
                conditions.set(Condition::new(name, holds, reason, message).observed(generation, self.now))
            }
            None => conditions.remove(name),
        }
    }

    fn trim_if_oversized(&self, status: &mut WorkStatus, old: &WorkStatus) {
        let oversized = self.bytes_besides_status + go_json::to_string(status).len() > LARGEST_WORK_BYTES;
        let trimmed =
            (true, "Oversized", "Details are left out, to keep the Work within the size that can be stored".to_owned());
        if oversized || old.conditions.get(TRIMMED).is_some() {
            self.put(&mut status.conditions, TRIMMED, self.generation, oversized.then_some(trimmed));
        }
        for entry in status.manifest_conditions.iter_mut().filter(|_| oversized) {
            entry.back_reported_status = None;
            entry.drift_details.iter_mut().chain(&mut entry.diff_details).for_each(trim);
        }
    }
}

/// An entry for each outcome, copied from the old entry for the same object. Of duplicates, only the last gets it.
fn carry_over_entries(old: &WorkStatus, outcomes: &[Outcome]) -> Vec<ManifestStatus> {
    let slots: BTreeMap<&Identity, usize> =
        outcomes.iter().map(|outcome| &outcome.identifier.identity).zip(0..).collect();
    let mut entries = vec![ManifestStatus::default(); outcomes.len()];
    for entry in &old.manifest_conditions {
        let identity = &entry.identifier.identity;
        if !identity.version.is_empty()
            && let Some(slot) = slots.get(identity)
        {
            entries[*slot] = entry.clone();
        }
    }
    entries
}

fn trim(findings: &mut Findings) {
    let path = match &findings.differences[..] {
        [] => return,
        [only] => only.path.clone(),
        [first, rest @ ..] => format!("{} and {} more path(s)", first.path, rest.len()).into(),
    };
    findings.differences =
        vec![Difference { path, value_in_hub: "(omitted)".into(), value_in_member: "(omitted)".into() }];
}

/// Whether two statuses differ in more than their timestamps, which alone are not worth a write.
pub fn has_changed(old: &WorkStatus, new: &WorkStatus) -> bool {
    without_timestamps(old) != without_timestamps(new)
}

fn without_timestamps(status: &WorkStatus) -> WorkStatus {
    let strip = |conditions: &Conditions| {
        conditions.iter().map(|condition| Condition { last_transition_time: None, ..condition.clone() }).collect()
    };
    let mut status = status.clone();
    status.conditions = strip(&status.conditions);
    for entry in &mut status.manifest_conditions {
        entry.conditions = strip(&entry.conditions);
        for findings in entry.drift_details.iter_mut().chain(&mut entry.diff_details) {
            findings.observed = None;
            findings.first_seen = None;
        }
        if let Some(mirrored) = &mut entry.back_reported_status {
            mirrored.observation_time = None;
        }
    }
    status
}

#[cfg(test)]
mod tests;

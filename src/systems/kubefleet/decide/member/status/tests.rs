//! Each refresh happens at 12:00 to a Work at generation 7.

use serde_json::{Value, json};

use super::{Availability::*, Processing::*, *};
use crate::{
    api::{Key, kubefleet::ManifestIdentifier},
    systems::kubefleet::decide::member::{compare, outcome::Verdict},
};

const APPLY: Refresh = Refresh {
    generation: 7,
    report_diff: false,
    manifests: 1,
    bytes_besides_status: 0,
    now: Time::from_timestamp(12 * 3600, 0).unwrap(),
};
const DIFF: Refresh = Refresh { report_diff: true, ..APPLY };
const SETTLED: &str = "Applied True Applied 11:10 g3, Available True Available 11:10 g3";
const WORK_SETTLED: &str = "Applied True AllManifestsApplied 11:10 g7, Available True AllManifestsAvailable 11:10 g7";

fn at(clock: &str) -> Option<Time> {
    time::parse(&format!("1970-01-01T{clock}:00Z"))
}

fn conditions(text: &str) -> Conditions {
    let condition = |text: &str| {
        let [name, status, reason, since, generation] = text.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{text}")
        };
        Condition::new(name, status == "True", reason, "")
            .observed(generation[1..].parse().unwrap(), at(since).unwrap())
    };
    text.split_terminator(", ").map(condition).collect()
}

fn shown(conditions: &Conditions) -> String {
    let show = |c: &Condition| {
        format!(
            "{} {} {} {} g{}",
            c.name,
            c.status,
            c.reason,
            c.last_transition_time.unwrap().format("%H:%M"),
            c.observed_generation
        )
    };
    conditions.iter().map(show).collect::<Vec<_>>().join(", ")
}

fn identifier(name: &str) -> ManifestIdentifier {
    ManifestIdentifier { identity: Identity::new("v1", "Thing", Key::global(name)), ..Default::default() }
}

fn before(work: &str, entries: &[(&str, &str)]) -> WorkStatus {
    let entry = |(name, text): &(&str, &str)| ManifestStatus {
        identifier: identifier(name),
        conditions: conditions(text),
        ..Default::default()
    };
    WorkStatus { conditions: conditions(work), manifest_conditions: entries.iter().map(entry).collect() }
}

fn outcome(name: &str, generation: i64, processing: Processing, availability: Option<Availability>) -> Outcome {
    Outcome {
        availability,
        generation: Some(generation),
        ..Outcome::without_object(identifier(name), Verdict::new(processing, ""))
    }
}

fn paths(paths: &[&str]) -> Vec<Difference> {
    paths
        .iter()
        .map(|path| Difference { path: (*path).into(), value_in_hub: "2".into(), value_in_member: "6".into() })
        .collect()
}

fn drifted(generation: i64, path: &str) -> Outcome {
    let mut outcome = outcome("a", generation, FoundDrifts, None);
    outcome.verdict.drifts = paths(&[path]);
    outcome
}

fn findings(first: &str, last: &str, member_generation: Option<i64>, differences: Vec<Difference>) -> Option<Findings> {
    Some(Findings { first_seen: at(first), observed: at(last), member_generation, differences })
}

fn drifted_since_11_25() -> WorkStatus {
    let mut old =
        before("Applied False SomeManifestsAreNotApplied 11:25 g7", &[("a", "Applied False FoundDrifts 11:25 g4")]);
    old.manifest_conditions[0].drift_details = findings("11:25", "11:55", Some(4), paths(&["/spec/replicas"]));
    old
}

#[track_caller]
fn check(refresh: Refresh, old: &WorkStatus, outcomes: &[Outcome], entries: &[&str], work: &str) -> WorkStatus {
    let new = Refresh { manifests: outcomes.len(), ..refresh }.run(old, outcomes).unwrap();
    assert_eq!(new.manifest_conditions.iter().map(|entry| shown(&entry.conditions)).collect::<Vec<_>>(), entries);
    assert_eq!(shown(&new.conditions), work);
    assert_eq!(serde_json::from_value::<WorkStatus>(json!(new)).unwrap(), new);
    new
}

#[test]
fn the_first_pass_replaces_the_write_ahead_entries() {
    let preparing = "Applied False PreparingToProcess 11:59 g7";
    check(
        APPLY,
        &before("", &[("a", preparing), ("b", preparing)]),
        &[outcome("a", 0, Applied, Some(Available)), outcome("b", 1, Applied, Some(NotYet(String::new())))],
        &[
            "Applied True Applied 12:00 g0, Available True Available 12:00 g0",
            "Applied True Applied 12:00 g1, Available False ManifestNotAvailableYet 12:00 g1",
        ],
        "Applied True AllManifestsApplied 12:00 g7, Available False SomeManifestsAreNotAvailable 12:00 g7",
    );
}

#[test]
fn only_the_condition_that_flips_gets_a_new_time() {
    let old = "Applied True Any 11:40 g2, Available False Any 11:40 g2";
    check(
        APPLY,
        &before(old, &[("a", old)]),
        &[outcome("a", 3, Applied, Some(Available))],
        &["Applied True Applied 11:40 g3, Available True Available 12:00 g3"],
        "Applied True AllManifestsApplied 11:40 g7, Available True AllManifestsAvailable 12:00 g7",
    );
}

#[test]
fn an_unchanged_status_is_not_written() {
    let outcomes = [outcome("a", 3, Applied, Some(Available))];
    let old = Refresh { now: at("11:10").unwrap(), ..APPLY }.run(&WorkStatus::default(), &outcomes).unwrap();
    let new = check(APPLY, &old, &outcomes, &[SETTLED], WORK_SETTLED);
    assert!(new == old && !has_changed(&old, &new));
}

#[test]
fn history_follows_identity_when_manifests_are_reordered() {
    let old = before(
        &WORK_SETTLED.replace("g7", "g6"),
        &[("web", SETTLED), ("job", "Applied False PreparingToProcess 11:59 g7")],
    );
    let mut outcomes = [outcome("job", 1, Applied, Some(NotTrackable)), outcome("web", 3, Applied, Some(Available))];
    outcomes[1].identifier.ordinal = 1;
    let new = check(
        APPLY,
        &old,
        &outcomes,
        &["Applied True Applied 12:00 g1, Available True NotTrackable 12:00 g1", SETTLED],
        "Applied True AllManifestsApplied 11:10 g7, Available True WorkNotTrackable 11:10 g7",
    );
    assert_eq!(new.manifest_conditions[1].identifier.ordinal, 1);
}

#[test]
fn a_drift_that_blocks_the_apply_removes_available() {
    let new = check(
        APPLY,
        &before(WORK_SETTLED, &[("a", SETTLED)]),
        &[drifted(4, "/spec/replicas")],
        &["Applied False FoundDrifts 12:00 g4"],
        "Applied False SomeManifestsAreNotApplied 12:00 g7",
    );
    let noon = "1970-01-01T12:00:00Z";
    assert_eq!(
        json!(new)["manifestConditions"][0]["driftDetails"],
        json!({"observationTime": noon, "firstDriftedObservedTime": noon,
        "observedInMemberClusterGeneration": 4, "observedDrifts": [{"path": "/spec/replicas", "valueInHub": "2", "valueInMember": "6"}]})
    );
}

#[test]
fn a_drift_keeps_its_first_time_when_its_paths_change() {
    let old = drifted_since_11_25();
    let new = check(
        APPLY,
        &old,
        &[drifted(5, "/spec/paused")],
        &["Applied False FoundDrifts 11:25 g5"],
        "Applied False SomeManifestsAreNotApplied 11:25 g7",
    );
    assert_eq!(new.manifest_conditions[0].drift_details, findings("11:25", "12:00", Some(5), paths(&["/spec/paused"])));
    assert!(has_changed(&old, &new));
    let later = Refresh { now: at("12:05").unwrap(), ..APPLY }.run(&new, &[drifted(5, "/spec/paused")]).unwrap();
    assert!(!has_changed(&new, &later));
}

#[test]
fn a_drift_that_clears_leaves_no_details() {
    let new = check(
        APPLY,
        &drifted_since_11_25(),
        &[outcome("a", 6, Applied, Some(Available))],
        &["Applied True Applied 12:00 g6, Available True Available 12:00 g6"],
        &WORK_SETTLED.replace("11:10", "12:00"),
    );
    assert_eq!(new.manifest_conditions[0].drift_details, None);
}

#[test]
fn report_diff_leaves_only_its_own_condition() {
    let deleted = Outcome::without_object(
        identifier("b"),
        Verdict::new(FoundDiff, "").with_diffs(compare::whole_object_missing()),
    );
    let new = check(
        DIFF,
        &before(WORK_SETTLED, &[("a", SETTLED), ("b", SETTLED)]),
        &[outcome("a", 3, NoDiffFound, None), deleted],
        &["DiffReported True NoDiffFound 12:00 g3", "DiffReported True FoundDiff 12:00 g0"],
        "DiffReported True AllManifestsDiffReported 12:00 g7",
    );
    assert_eq!(
        new.manifest_conditions[1].diff_details,
        findings("12:00", "12:00", None, compare::whole_object_missing())
    );
}

#[test]
fn an_unparsable_manifest_fails_the_report() {
    let unparsable = Outcome::without_object(ManifestIdentifier::default(), Verdict::new(DecodingErred, ""));
    let new = check(
        DIFF,
        &WorkStatus::default(),
        &[unparsable],
        &["DiffReported False FailedToReportDiff 12:00 g0"],
        "DiffReported False SomeManifestsHaveNotReportedDiff 12:00 g7",
    );
    assert_eq!(json!(new)["manifestConditions"][0]["identifier"], json!({"ordinal": 0}));
}

#[test]
fn a_degraded_diff_is_true_on_the_manifest_and_false_on_the_work() {
    let mut old =
        before("DiffReported True AllManifestsDiffReported 11:30 g7", &[("a", "DiffReported True FoundDiff 11:30 g1")]);
    old.manifest_conditions[0].diff_details = findings("11:30", "11:30", Some(1), paths(&["/a"]));
    let mut degraded = outcome("a", 1, FoundDiffInDegradedMode, None);
    degraded.verdict.diffs = paths(&["/a"]);
    let new = check(
        DIFF,
        &old,
        &[degraded],
        &["DiffReported True FoundDiffInDegradedMode 11:30 g1"],
        "DiffReported False SomeManifestsHaveNotReportedDiff 12:00 g7",
    );
    assert_eq!(new.manifest_conditions[0].diff_details, findings("11:30", "12:00", Some(1), paths(&["/a"])));
}

#[test]
fn the_last_duplicate_inherits_the_history() {
    let work = "Applied False SomeManifestsAreNotApplied 11:05 g7";
    let duplicate = "Applied False Duplicated 11:05 g0";
    let old =
        before(work, &[("a", "Applied True Applied 11:45 g0, Available True Available 11:45 g0"), ("a", duplicate)]);
    check(
        APPLY,
        &old,
        &[outcome("a", 0, Applied, Some(Available)), outcome("a", 0, Duplicated, None)],
        &["Applied True Applied 12:00 g0, Available True Available 12:00 g0", duplicate],
        work,
    );
}

#[test]
fn an_oversized_status_is_trimmed_until_it_fits_again() {
    let mut large = outcome("a", 3, Applied, Some(Available));
    large.verdict.drifts = paths(&[&["/data/a"][..], &["/data/b"; 39]].concat());
    large.mirrored = Some(json!({"status": {}}));
    let outcomes = [large];
    let new = check(
        Refresh { bytes_besides_status: 1_415_000, ..APPLY },
        &before(WORK_SETTLED, &[("a", SETTLED)]),
        &outcomes,
        &[SETTLED],
        &format!("{WORK_SETTLED}, StatusTrimmed True Oversized 12:00 g7"),
    );
    let entry = &json!(new)["manifestConditions"][0];
    assert_eq!(
        entry["driftDetails"]["observedDrifts"],
        json!([{"path": "/data/a and 39 more path(s)", "valueInHub": "(omitted)", "valueInMember": "(omitted)"}])
    );
    assert_eq!(entry["backReportedStatus"], Value::Null);
    assert!(
        check(APPLY, &new, &outcomes, &[SETTLED], WORK_SETTLED).manifest_conditions[0].back_reported_status.is_some()
    );
}

#[test]
fn no_manifests_is_success_and_too_many_results_an_error() {
    check(APPLY, &WorkStatus::default(), &[], &[], &WORK_SETTLED.replace("11:10", "12:00"));
    let two = [outcome("a", 0, Applied, None), outcome("b", 0, Applied, None)];
    assert_eq!(APPLY.run(&WorkStatus::default(), &two), Err(Miscounted { counted: 2, manifests: 1 }));
}

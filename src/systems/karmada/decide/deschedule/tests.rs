use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;

use super::*;
use crate::{
    api::{Discovery, Failure, Guard, Kind, Operation, time},
    rollout::{Context, Controller, Plan, Task},
    systems::karmada::decide::Descheduler,
    testing::karmada::*,
};

const NONE: Value = Value::Null;

fn failed(counts: &[(&str, i32)]) -> Answer {
    Answer { error: Some("deadline exceeded".into()), ..answer(counts) }
}

fn plan(plane: &Plane) -> Plan {
    let context = Context { now: now(), discovery: &Discovery::default(), seed: 1 };
    Descheduler.plan(&plane.state, &Task { stage: "deschedule", key: key() }, context)
}

fn shares(plane: &Plane) -> Vec<i32> {
    plane.family().binding.spec.clusters.iter().map(|share| share.replicas).collect()
}

/// Checks who is asked, the counts that the decision uses, and the shares written. Returns the event.
#[track_caller]
fn case(
    clusters: &[(&str, i32, Value)],
    asked: &[&str],
    answers: Vec<Answer>,
    counts: &[i32],
    written: Option<&[i32]>,
) -> String {
    let mut plane = Plane::with(&binding(clusters));
    let names = question(plane.family().binding).into_iter().flat_map(|question| question.clusters);
    assert_eq!(names.map(|asked| asked.name).collect::<Vec<_>>(), asked);
    plane.receive(answers);
    let decision = Decision::of(&plane.family(), now());
    assert_eq!(decision.rows.iter().map(|row| row.unschedulable.unwrap_or(0)).collect::<Vec<_>>(), counts);
    let message = decision.event_message();
    let writes = plan(&plane).writes;
    plane.carry_out(&writes);
    assert_eq!((!writes.is_empty()).then(|| shares(&plane)).as_deref(), written);
    message
}

#[test]
fn nobody_is_asked_when_every_share_is_ready() {
    case(&[("a", 4, ready(4)), ("b", 3, ready(5))], &[], vec![], &[0, 0], None);
}

#[test]
fn unschedulable_pods_leave_the_share() {
    case(&[("a", 7, ready(4)), ("b", 3, ready(3))], &["a"], vec![answer(&[("a", 3)])], &[3, 0], Some(&[4, 3]));
}

#[test]
fn the_smallest_answer_counts() {
    case(&[("a", 9, ready(2))], &["a"], vec![answer(&[("a", 5)]), answer(&[("a", 2)])], &[2], Some(&[7]));
}

#[test]
fn a_share_is_held_at_what_is_ready() {
    let message = case(&[("a", 8, ready(6))], &["a"], vec![answer(&[("a", 5)])], &[5], Some(&[6]));
    assert!(message.contains(", 2 replica(s) in cluster(a)"), "{message}");
}

#[test]
fn a_count_above_the_share_is_ignored() {
    case(&[("a", 3, ready(1))], &["a"], vec![answer(&[("a", 4)])], &[4], None);
}

#[test]
fn a_cluster_with_no_ready_count_can_lose_its_whole_share() {
    case(&[("a", 5, json!({})), ("b", 2, ready(2))], &["a"], vec![answer(&[("a", 5)])], &[5, 0], Some(&[0, 2]));
}

#[test]
fn errors_and_cannot_tell_are_skipped() {
    let answers = vec![failed(&[]), answer(&[("a", -1), ("b", 4)])];
    case(&[("a", 6, ready(1)), ("b", 6, json!([1]))], &["a", "b"], answers, &[0, 4], Some(&[6, 2]));
}

#[test]
fn answers_in_the_wrong_order_are_skipped() {
    case(&[("a", 6, ready(2)), ("b", 6, ready(2))], &["a", "b"], vec![answer(&[("b", 3), ("a", 3)])], &[0, 0], None);
}

#[test]
fn unknown_is_undesired_even_at_a_share_of_zero() {
    let answers = vec![answer(&[("a", 0), ("b", 2)]), answer(&[("a", 0), ("b", 0)])];
    case(&[("a", 0, NONE), ("b", 5, ready(3))], &["a", "b"], answers, &[0, 0], None);
}

#[test]
fn an_estimator_that_fails_as_a_whole_gives_nothing() {
    case(&[("a", 6, ready(3)), ("b", 4, ready(1))], &["a", "b"], vec![failed(&[("a", 3)])], &[0, 0], None);
}

#[test]
fn a_held_share_would_shrink_at_every_sweep_so_it_is_not_written() {
    for (share, lowered) in [(6, 4), (4, 2), (2, 0)] {
        let mut plane = Plane::with(&binding(&[("a", share, NONE)]));
        plane.patch_binding(&json!({"spec": {"suspension": {"dispatching": true}}}));
        plane.receive(vec![answer(&[("a", 2)])]);
        assert_eq!(Decision::of(&plane.family(), now()).rows[0].new_desired, lowered);
        assert_eq!(plan(&plane).writes, []);
    }
}

#[test]
fn the_event_lists_each_cluster_and_then_the_total() {
    let answers = vec![answer(&[("a", 4), ("b", 1)])];
    assert_eq!(
        case(&[("a", 10, ready(6)), ("b", 5, ready(4))], &["a", "b"], answers, &[4, 1], Some(&[6, 4])),
        "Binding has been descheduled, 4 replica(s) in cluster(a), 1 replica(s) in cluster(b), 5 total descheduled replica(s)"
    );
}

#[test]
fn surplus_answers_and_the_largest_integer_mean_nothing() {
    case(&[("a", 6, ready(3))], &["a"], vec![answer(&[("a", i32::MAX), ("b", 1)])], &[0], None);
}

#[test]
fn a_malformed_ready_count_is_unknown() {
    let ready_of = |status| rows(Plane::with(&binding(&[("a", 3, status)])).family().binding)[0].ready;
    for status in [
        json!("text"),
        json!(7),
        json!({"readyReplicas": null}),
        json!({"readyReplicas": "2"}),
        json!({"readyReplicas": {}}),
    ] {
        assert_eq!(ready_of(status), None);
    }
    assert_eq!(ready_of(json!({"readyReplicas": 2.9})), Some(2));
}

#[test]
fn the_last_usable_report_of_a_cluster_counts() {
    let mut plane = Plane::with(&binding(&[("a", 3, NONE)]));
    let reports = [("a", ready(1)), ("a", ready(2)), ("a", json!([])), ("z", ready(9))];
    let reports = reports.map(|(name, status)| json!({"clusterName": name, "status": status}));
    plane.patch_binding(&json!({"status": {"aggregatedStatus": reports}}));
    assert_eq!(rows(plane.family().binding).iter().map(|row| row.ready).collect::<Vec<_>>(), [Some(2)]);
}

#[test]
fn only_deployments_divided_by_capacity_qualify() {
    let placed = |text: String| json!({"metadata": {"annotations": {annotation::APPLIED_PLACEMENT: text}}});
    let weighted = |weights: Value| {
        let scheduling = json!({"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted", "weightPreference": weights});
        placed(json!({"replicaScheduling": scheduling}).to_string())
    };
    for (patch, expected) in [
        (weighted(json!({"dynamicWeight": "AvailableReplicas"})), Ok(())),
        (weighted(json!({"dynamicWeight": ""})), Err(Ineligible::FixedShares)),
        (placed("{}".into()), Err(Ineligible::FixedShares)),
        (placed("{".into()), Err(Ineligible::NoAppliedPlacement)),
        (json!({"metadata": {"deletionTimestamp": now()}}), Err(Ineligible::Deleting)),
        (json!({"metadata": {"namespace": null}}), Err(Ineligible::ClusterWide)),
        (
            json!({"spec": {"resource": {"apiVersion": "apps.kruise.io/v1alpha1", "kind": "CloneSet"}}}),
            Err(Ineligible::NotADeployment),
        ),
    ] {
        let mut object = binding(&[("a", 3, ready(1))]);
        json_patch::merge(&mut object, &patch);
        let binding = serde_json::from_value(object).unwrap();
        assert_eq!((check_eligible(&binding), question(&binding).is_some()), (expected, expected.is_ok()), "{patch}");
    }
}

fn short_of_two() -> Plane {
    let mut plane = Plane::with(&binding(&[("a", 9, json!({"readyReplicas": 2, "updatedReplicas": 9}))]));
    plane.receive(vec![answer(&[("a", 2)])]);
    plane
}

#[test]
fn the_same_pods_are_never_subtracted_twice() {
    let mut plane = short_of_two();
    plane.carry_out(&plan(&plane).writes);
    assert_eq!((shares(&plane), plan(&plane).writes), (vec![7], vec![]), "the answer is spent");
    plane.receive(vec![answer(&[("a", 2)])]);
    assert_eq!(plan(&plane).writes, [], "the cluster has not scaled down, so these are the same pods");
    let scaled = json!([{"clusterName": "a", "status": {"readyReplicas": 2, "updatedReplicas": 7}}]);
    plane.patch_binding(&json!({"status": {"aggregatedStatus": scaled}}));
    assert_eq!(plan(&plane).writes, [], "that answer is from before it scaled down");
    plane.receive(vec![answer(&[("a", 1)])]);
    plane.carry_out(&plan(&plane).writes);
    assert_eq!(shares(&plane), [6]);
}

#[test]
fn an_old_answer_is_unknown() {
    assert_eq!(Decision::of(&short_of_two().family(), time::after(now(), 240)).rows[0].unschedulable, None);
}

#[test]
fn any_suspension_stops_the_write() {
    let elsewhere = json!({"spec": {"suspension": {"dispatchingOnClusters": {"clusterNames": ["z"]}}}});
    for (patch, on_policy) in
        [(&elsewhere, true), (&elsewhere, false), (&json!({"spec": {"suspension": {"scheduling": true}}}), false)]
    {
        let mut plane = short_of_two();
        if on_policy {
            plane.patch_policy(patch)
        } else {
            plane.patch_binding(patch)
        };
        plane.receive(vec![answer(&[("a", 2)])]);
        assert_eq!(plan(&plane), Plan::default());
    }
}

#[test]
fn missing_data_blocks_the_pass_and_says_why() {
    for (kind, failure, words) in [
        (Kind::Estimate, Failure::NotServed, "no estimator is configured"),
        (Kind::KarmadaPolicy, Failure::Forbidden("no".into()), "cannot tell whether it is paused"),
    ] {
        let mut plane = short_of_two();
        plane.lose(kind, failure);
        let plan = plan(&plane);
        assert!(plan.writes.is_empty() && plan.blocked.unwrap().contains(words));
    }
}

#[test]
fn the_patch_is_guarded_and_keeps_what_is_not_modelled() {
    let mut object = binding(&[("a", 5, json!({})), ("b", 2, ready(2))]);
    object["spec"]["clusters"][1]["components"] = json!([{"name": "x", "replicas": 1}]);
    let mut plane = Plane::with(&object);
    plane.receive(vec![answer(&[("a", 5)])]);
    let writes = plan(&plane).writes;
    let patch = json!({"spec": {"clusters": [{"name": "a"}, object["spec"]["clusters"][1]]}});
    assert_eq!(writes[0].operation, Operation::Patch(Guard::Version("7".into()), patch));
    let subjects: Vec<_> =
        writes[1..].iter().map(|event| event.masked_body().unwrap()["involvedObject"]["uid"].clone()).collect();
    assert_eq!(subjects, ["b-1", "d-1"]);
}

#[test]
fn a_refused_patch_leaves_warnings_and_a_refused_event_does_not() {
    let plane = short_of_two();
    let context = Context { now: now(), discovery: &Discovery::default(), seed: 2 };
    let after = |write| {
        let events = Descheduler.on_failure(
            &plane.state,
            &Task { stage: "deschedule", key: key() },
            write,
            &Failure::Conflict,
            context,
        );
        events.iter().map(|event| event.masked_body().unwrap()["reason"].clone()).collect::<Vec<_>>()
    };
    let writes = plan(&plane).writes;
    assert_eq!(after(&writes[0]), ["DescheduleBindingFailed"; 2]);
    assert!(after(&writes[1]).is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_share_rises_or_falls_below_what_is_ready(
        clusters in prop::collection::vec((0..12, prop::option::of(0..14)), 1..5),
        counts in prop::collection::vec(prop::collection::vec(prop_oneof![4 => -2..14, 1 => any::<i32>()], 0..6), 0..4),
    ) {
        let names = ["a", "b", "c", "d"];
        let listed: Vec<_> = names.iter().zip(&clusters).map(|(name, (share, up))| (*name, *share, up.map_or(NONE, ready))).collect();
        let mut plane = Plane::with(&binding(&listed));
        let asked: Vec<_> = question(plane.family().binding).into_iter().flat_map(|question| question.clusters).collect();
        let pair = |counts: &Vec<i32>| asked.iter().map(|asked| asked.name.as_str()).zip(counts.iter().copied()).collect::<Vec<_>>();
        plane.receive(counts.iter().map(|counts| answer(&pair(counts))).collect());
        plane.carry_out(&plan(&plane).writes);
        prop_assert_eq!(shares(&plane).len(), clusters.len());
        for (after, (before, up)) in shares(&plane).into_iter().zip(clusters) {
            prop_assert!(after <= before && after >= up.unwrap_or(0).min(before));
        }
        prop_assert_eq!(plan(&plane).writes, []);
    }
}

#[test]
fn an_unreadable_policy_may_hold_a_pause() {
    let mut plane = Plane::with(&binding(&[("a", 7, ready(4))]));
    plane.receive(vec![answer(&[("a", 3)])]);
    plane.patch_policy(&json!({"spec": {"suspension": {"dispatching": "yes"}}}));
    let plan = plan(&plane);
    assert!(plan.writes.is_empty() && plan.blocked.unwrap().contains("cannot tell whether it is paused"));
}

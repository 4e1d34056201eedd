//! Each cause as a small dump, read the way `rollscope why --from` reads it.

mod staged;

use futures::FutureExt;
use serde_json::{Value, json};

use crate::{
    api::{
        Key, Kind, Problem, Provenance, RolloutRef,
        kubefleet::{annotation, label},
        time,
    },
    cluster::{Freshness, dump::Dump},
    rollout::{
        Action, Cause, Code, Moment, Next, Phase, Report, Request, StepSize, Summary, System, TargetState, WhatIf,
        shared_causes,
    },
    state::{Scope, State},
    systems::kubefleet::KubeFleet,
    testing::kubefleet::*,
};

fn web() -> RolloutRef {
    RolloutRef::placement(Key::global("web"))
}

fn through_a_dump(fleet: &Fleet) -> State {
    let objects: Vec<_> = fleet.objects.iter().map(|(_, object)| object).collect();
    let dump = Dump::from_bytes(json!(objects).to_string().as_bytes()).unwrap();
    crate::observe::load(&dump, &Scope::Everything, Freshness::Cached, now()).now_or_never().unwrap()
}

fn at(state: &State, later: i64) -> Moment<'_> {
    Moment { state, now: time::after(now(), later), stuck_after: 300 }
}

fn report(fleet: &Fleet) -> Report {
    KubeFleet.report(at(&through_a_dump(fleet), 0), &web())
}

#[track_caller]
fn expect(fleet: &Fleet, phase: Phase, code: Code) -> Cause {
    let summary = report(fleet).summary;
    assert_eq!((summary.phase, summary.causes.first().map(|cause| cause.code)), (phase, Some(code)), "{summary:#?}");
    assert!(!summary.reason.is_empty() && !summary.causes[0].next.to_string().is_empty());
    summary.causes[0].clone()
}

fn said(name: &str, holds: bool, reason: &str, message: &str, age: i64) -> Value {
    let mut condition = condition(name, holds, reason, age);
    condition["message"] = message.into();
    condition
}

/// Cluster a is on the latest snapshot with this status, and holds b back.
fn with_status(status: Value) -> Fleet {
    Fleet::new("All", "1/1", "new old").patch(Kind::ClusterBinding, "a", json!({"status": status})).clone()
}

fn failing(stage: &str, reason: &str, message: &str, age: i64) -> Fleet {
    with_status(json!({"conditions": [condition(stage, false, "NotAll", age)],
        "failedPlacements": [{"group": "apps", "version": "v1", "kind": "Deployment", "namespace": "shop", "name": "web", "condition": said(stage, false, reason, message, age)}]}))
}

fn unscheduled(fleet: &mut Fleet, reason: &str, policy: Value) -> Fleet {
    fleet.patch(Kind::ClusterPlacement, "web", json!({"spec": {"policy": policy}, "status": {"conditions": [condition("ClusterResourcePlacementScheduled", false, reason, 900)]}})).clone()
}

fn silence(fleet: &mut Fleet, cluster: &str) {
    fleet.object(Kind::MemberCluster, cluster)["status"]["agentStatus"][0]["lastReceivedHeartbeat"] = ago(700).into();
}

fn act(fleet: &mut Fleet, action: Action) -> Result<(), Problem> {
    let proposal = KubeFleet.control().propose(
        &through_a_dump(fleet),
        &web(),
        &Request { action, by: "sre".to_owned(), id: "x".into(), now: now() },
    )?;
    fleet.carry_out(&proposal.writes);
    Ok(())
}

#[test]
fn scheduling_causes() {
    let fixed = json!({"placementType": "PickFixed", "clusterNames": ["a", "b"]});
    assert_eq!(
        expect(
            &unscheduled(&mut Fleet::new("All", "1/1", "new"), "SchedulingPolicyUnfulfilled", fixed.clone()),
            Phase::Stuck,
            Code::ClusterNotJoined
        )
        .clusters,
        ["b"]
    );
    let mut disconnected = unscheduled(
        Fleet::new("All", "1/1", "new new").remove(Kind::ClusterBinding, "b"),
        "SchedulingPolicyUnfulfilled",
        fixed,
    );
    silence(&mut disconnected, "b");
    expect(&disconnected, Phase::Stuck, Code::ClusterDisconnected);
    let short = unscheduled(&mut Fleet::new("N=3", "1/1", "old old"), "SchedulingPolicyUnfulfilled", json!({}));
    assert_eq!(expect(&short, Phase::Stuck, Code::TooFewClusters).title, "only 2 of 3 clusters match its policy");
    assert_eq!(report(&short).summary.causes[1].code, Code::BudgetSpent);
    let mut reserved = unscheduled(&mut Fleet::new("All", "1/1", ""), "InvalidResourceSelectors", json!({}));
    reserved.objects.retain(|(kind, _)| *kind == Kind::ClusterPlacement);
    expect(&reserved, Phase::Stuck, Code::InvalidSelectors);
}

#[test]
fn an_error_is_stuck_at_once_and_traced_to_its_manifest() {
    for (reason, message, code) in [
        ("NotTakenOver", "", Code::NotTakenOver),
        ("FailedToTakeOver", "configuration differences are found", Code::NotTakenOver),
        ("FailedToTakeOver", "it is owned by another AppliedWork", Code::OwnedByOtherPlacement),
        ("ApplyConflictBetweenPlacements", "", Code::OwnedByOtherPlacement),
        ("DecodingErred", "", Code::ManifestInvalid),
        ("ManifestApplyFailed", "Deployment.apps \"web\" is invalid: spec.replicas", Code::ManifestInvalid),
        ("ManifestApplyFailed", "namespaces \"shop\" not found", Code::NamespaceMissing),
        ("ManifestApplyFailed", "admission webhook denied the request", Code::ApplyFailed),
        ("FoundDrifts", "", Code::DriftBlocksApply),
    ] {
        let cause = expect(&failing("Applied", reason, message, 2), Phase::Stuck, code);
        assert_eq!((cause.manifest.as_deref(), &cause.clusters[..]), (Some("Deployment shop/web"), &["a".into()][..]));
        assert_eq!(cause.message, if message.is_empty() { reason } else { message });
    }
    for (stage, message, code) in [
        ("Overridden", "path missing", Code::OverrideFailed),
        ("WorkSynchronized", "namespace terminating", Code::WorkNotWritten),
        ("WorkSynchronized", "bad envelope entry", Code::EnvelopeMalformed),
    ] {
        expect(&with_status(json!({"conditions": [said(stage, false, "Failed", message, 2)]})), Phase::Stuck, code);
    }
    let conflict = "Operation cannot be fulfilled on works \"web-work\": the object has been modified";
    let retried = with_status(json!({"conditions": [said("WorkSynchronized", false, "Failed", conflict, 2)]}));
    assert_eq!(report(&retried).summary.phase, Phase::Progressing);
}

#[test]
fn slow_is_not_failed_until_it_has_lasted() {
    let applying = report(&with_status(json!({"conditions": [condition("Applied", false, "ApplyInProgress", 5)]})));
    assert_eq!(
        (applying.summary.phase, applying.groups[0].targets[0].state),
        (Phase::Progressing, TargetState::InFlight)
    );
    expect(&failing("Available", "ManifestNotAvailableYet", "", 299), Phase::Progressing, Code::ManifestUnavailable);
    let late = failing("Available", "ManifestNotAvailableYet", "", 300);
    assert!(expect(&late, Phase::Stuck, Code::ManifestUnavailable).next.to_string().contains("the hub cannot tell"));
    assert!(
        report(&late)
            .summary
            .causes
            .iter()
            .any(|cause| cause.code == Code::BadRelease && cause.next.to_string().contains("rollscope undo crp/web"))
    );
    expect(
        &with_status(json!({"conditions": [condition("DiffReported", false, "NotAllWorkHaveDiffReported", 900)]})),
        Phase::Stuck,
        Code::DiffFailed,
    );
    expect(&Fleet::new("All", "1/1", "new? old"), Phase::Stuck, Code::NoStatus);
}

#[test]
fn a_hub_between_two_snapshots_is_behind() {
    let unlabelled = json!({"metadata": {"labels": {label::IS_LATEST: "false"}}});
    let part_missing = json!({"metadata": {"annotations": {annotation::NUMBER_OF_SNAPSHOTS: "2"}}});
    for patch in [unlabelled, part_missing] {
        let mut state = through_a_dump(Fleet::new("All", "1/1", "new").patch(
            Kind::ClusterResourceSnapshot,
            "web-1-snapshot",
            patch,
        ));
        assert_eq!(KubeFleet.report(at(&state, 0), &web()).summary.unobserved, None, "a dump may leave it out");
        state.provenance = Provenance::Server;
        let summary = KubeFleet.report(at(&state, 0), &web()).summary;
        assert_eq!(summary.unobserved.as_deref(), Some("the hub has not finished the next snapshot"));
        assert_ne!(summary.phase, Phase::Complete);
    }
}

#[test]
fn green_is_not_trusted() {
    let mut dead = Fleet::new("All", "1/1", "new new");
    silence(&mut dead, "b");
    expect(&dead, Phase::Complete, Code::ClusterSilent);
    assert_eq!(report(&dead).groups[0].targets[0].state, TargetState::Unknown);
    let old = json!({"metadata": {"generation": 2}, "status": {"conditions": [condition("ClusterResourcePlacementScheduled", true, "", 900)]}});
    assert!(
        report(Fleet::new("All", "1/1", "new").patch(Kind::ClusterPlacement, "web", old)).summary.unobserved.is_some()
    );
    let edited = json!({"metadata": {"annotations": {annotation::CHANGE_DETECTED: ago(3)}}});
    expect(
        Fleet::new("All", "1/1", "new").patch(Kind::ClusterResourceSnapshot, "web-1-snapshot", edited),
        Phase::Progressing,
        Code::StatusBehind,
    );
    let green = json!({"status": {"conditions": [condition("ClusterResourcePlacementAvailable", true, "", 900)]}});
    assert!(
        report(Fleet::new("All", "1/1", "new!").patch(Kind::ClusterPlacement, "web", green))
            .summary
            .causes
            .iter()
            .any(|cause| cause.code == Code::LayersDisagree)
    );
    assert_eq!(
        expect(&Fleet::new("All", "1/1", "new old"), Phase::Stuck, Code::ControllerIdle).title,
        "no controller has acted to update b to snapshot 1"
    );
}

#[test]
fn a_cluster_that_has_only_drifted_does_not_prevent_completion() {
    let mut fleet = failing("Applied", "FoundDrifts", "", 900);
    expect(fleet.remove(Kind::ClusterBinding, "b"), Phase::Complete, Code::DriftBlocksApply);
}

#[test]
fn missing_data_is_unknown_and_hides_nothing_else() {
    let mut fleet = Fleet::new("All", "1/1", "new new");
    let unreadable = fleet.clone().patch(Kind::ClusterBinding, "b", json!({"spec": {"state": 3}})).clone();
    expect(&unreadable, Phase::Unknown, Code::Unreadable);
    assert_eq!(
        report(&unreadable).targets().map(|target| target.state).collect::<Vec<_>>(),
        [TargetState::Ready, TargetState::Unknown]
    );
    let naming = fleet
        .clone()
        .patch(Kind::ClusterBinding, "a", json!({"spec": {"clusterResourceOverrideSnapshots": ["x-0"]}}))
        .clone();
    assert!(
        expect(&naming, Phase::Unknown, Code::MissingData)
            .next
            .to_string()
            .contains("kubectl get clusterresourceoverridesnapshots")
    );
    fleet.objects.retain(|(kind, _)| *kind != Kind::ClusterBinding);
    assert_eq!(report(&fleet).summary.counts, None);
    assert_eq!(
        KubeFleet.plan(at(&through_a_dump(&fleet), 0), &web(), WhatIf::default()).fields["rollout"],
        Value::Null
    );
}

#[test]
fn many_rollouts_red_on_one_dead_cluster_are_one_cause() {
    let mut fleet = Fleet::new("All", "1/1", "new! new");
    silence(&mut fleet, "a");
    let summary = report(&fleet).summary;
    let many: Vec<_> = (0..300)
        .map(|n| Summary { rollout: RolloutRef::placement(Key::global(n.to_string())), ..summary.clone() })
        .collect();
    assert_eq!(
        shared_causes(&many).iter().map(|cause| &cause.title).collect::<Vec<_>>(),
        ["a sends no heartbeat, which affects 300 rollouts"]
    );
}

#[test]
fn healthy_bindings_do_not_hide_a_refusal_a_lost_edit_or_an_unreadable_cluster() {
    let healthy = || Fleet::new("All", "1/1", "new");
    expect(&unscheduled(&mut healthy(), "InvalidResourceSelectors", json!({})), Phase::Stuck, Code::InvalidSelectors);
    let lost = json!({"metadata": {"annotations": {annotation::CHANGE_DETECTED: ago(900)}}});
    expect(
        healthy().patch(Kind::ClusterResourceSnapshot, "web-1-snapshot", lost),
        Phase::Complete,
        Code::EditUnsnapshotted,
    );
    let odd = report(healthy().patch(Kind::MemberCluster, "a", json!({"status": {"agentStatus": 7}})));
    assert!(
        odd.groups[0].targets[0].state == TargetState::Unknown
            && odd.summary.causes.iter().any(|cause| cause.code == Code::Unreadable)
    );
}

#[test]
fn what_moved_during_a_pause_is_told_apart_from_steps() {
    let mut fleet = Fleet::new("All", "2/1", "old old old");
    act(&mut fleet, Action::pause("")).unwrap();
    act(&mut fleet, Action::Step(StepSize::One)).unwrap();
    fleet.patch(Kind::ClusterBinding, "c", json!({"spec": {"resourceSnapshotName": "web-1-snapshot"}}));
    assert_eq!(
        report(&fleet).summary.causes.iter().find(|cause| cause.code == Code::PauseLeaked).unwrap().clusters,
        ["c"]
    );
}

#[test]
fn the_forecast_runs_the_decision_forward() {
    let mut fleet = Fleet::new("All", "2/1", "new old old old old old");
    fleet.patch(Kind::ClusterBinding, "a", json!({"status": {"conditions": [condition("RolloutStarted", true, "", 40), condition("Available", true, "", 0)]}}));
    let forecast = |fleet: &Fleet, what_if: &str| {
        let forecast = KubeFleet.forecast(at(&through_a_dump(fleet), 0), &web(), what_if.parse().unwrap()).unwrap();
        (
            forecast.waves.iter().map(|wave| wave.targets.join("")).collect::<Vec<_>>().join(" "),
            forecast.eta.map(|eta| (eta - now()).num_seconds()),
        )
    };
    assert_eq!(forecast(&fleet, ""), ("bc de f".to_owned(), Some(120)));
    assert_eq!(forecast(&fleet, "maxUnavailable=50%"), ("bcd ef".to_owned(), Some(80)));
    assert_eq!(forecast(&Fleet::new("All", "1/1", "new! old"), ""), (String::new(), None));
    assert_eq!(forecast(&Fleet::new("All", "1/1", "newt45"), ""), (String::new(), Some(15)));
}

/// A binding that has reported its diff no longer counts as able to be ready, so it holds no surge.
#[test]
fn the_forecast_of_a_placement_that_only_compares_spends_no_surge() {
    let mut fleet = Fleet::new("N=2", "1/0", "uns? uns? sch sch");
    let strategy = json!({"applyStrategy": {"type": "ReportDiff"}});
    fleet.patch(Kind::ClusterPlacement, "web", json!({"spec": {"strategy": strategy}}));
    for name in ["a", "b", "c", "d"] {
        fleet.patch(Kind::ClusterBinding, name, json!({"metadata": {"creationTimestamp": ago(5)}, "spec": strategy}));
    }
    let forecast = KubeFleet.forecast(at(&through_a_dump(&fleet), 0), &web(), WhatIf::default()).unwrap();
    assert_eq!(forecast.waves[0].targets, ["a", "c", "d"]);
}

#[test]
fn being_held_back_does_not_restart_a_failed_clusters_clock() {
    let state_after = |status_written: i64| {
        let conditions = [
            condition("RolloutStarted", false, "RolloutNotStartedYet", 60),
            condition("Available", false, "NotAllWorkAreAvailable", 900),
        ];
        let managers = json!([{"manager": "hubagent", "subresource": "status", "time": ago(status_written)}]);
        let mut fleet = Fleet::new("All", "0/0", "old!");
        fleet.patch(
            Kind::ClusterBinding,
            "a",
            json!({"metadata": {"managedFields": managers}, "status": {"conditions": conditions}}),
        );
        report(&fleet).targets().next().unwrap().state
    };
    assert_eq!([state_after(60), state_after(10)], [TargetState::Failed, TargetState::InFlight]);
}

fn codes(fleet: &Fleet) -> Vec<Code> {
    report(fleet).summary.causes.iter().map(|cause| cause.code).collect()
}

#[test]
fn a_gate_that_waiting_will_not_open_is_a_cause() {
    let mut twice = Fleet::new("All", "1/1", "old old");
    twice.patch(Kind::ClusterBinding, "b", json!({"spec": {"targetCluster": "a"}}));
    assert_eq!(expect(&twice, Phase::Stuck, Code::DuplicateBindings).clusters, ["a"]);

    let mut unmatched = Fleet::new("All", "1/1", "old old");
    let selector = json!({"group": "apps", "version": "v1", "kind": "Deployment", "name": "web"});
    let rule = json!({"clusterSelector": {"clusterSelectorTerms": []}, "overrideType": "Delete"});
    unmatched.remove(Kind::MemberCluster, "b").add(
        Kind::OverrideSnapshot,
        "trim-0",
        json!({
            "metadata": {"namespace": "shop", "labels": {label::IS_LATEST: "true"}},
            "spec": {"overrideSpec": {"resourceSelectors": [selector], "policy": {"overrideRules": [rule]}}},
        }),
    );
    assert_eq!(expect(&unmatched, Phase::Stuck, Code::MemberMissing).clusters, ["b"]);
}

#[test]
fn warnings_that_hold_nothing_back() {
    let scheduled =
        |reason| json!({"status": {"conditions": [condition("ClusterResourcePlacementScheduled", true, reason, 900)]}});
    let mut nowhere = Fleet::new("All", "1/1", "");
    nowhere.patch(Kind::ClusterPlacement, "web", scheduled("SchedulingPolicyFulfilled"));
    let state = nowhere.state();
    assert_eq!(KubeFleet.report(at(&state, 0), &web()).summary.causes[0].code, Code::NoClusters);

    let mut refused = Fleet::new("All", "1/1", "new");
    refused.patch(Kind::ClusterPlacement, "web", scheduled("NotSupported"));
    assert_eq!(codes(&refused), [Code::NotSupported]);

    assert_eq!(codes(Fleet::new("All", "1/1", "new").remove(Kind::MemberCluster, "a")), [Code::HeartbeatsUnknown]);

    let differing = json!({"version": "v1", "kind": "ConfigMap", "name": "web", "observedDiffs": [{"path": "/data/a", "valueInHub": "1"}]});
    let mut compared = Fleet::new("All", "1/1", "newd");
    compared.patch(Kind::ClusterBinding, "a", json!({"status": {"diffedPlacements": [differing]}}));
    assert_eq!(codes(&compared), [Code::Diff]);
}

#[test]
fn a_pause_names_the_unhealthy_cluster_that_it_cannot_hold() {
    let mut fleet = Fleet::new("All", "1/1", "old old!");
    act(&mut fleet, Action::pause("")).unwrap();
    let causes = report(&fleet).summary.causes;
    assert_eq!(causes.iter().find(|cause| cause.code == Code::PauseLeaks).unwrap().clusters, ["b"]);
}

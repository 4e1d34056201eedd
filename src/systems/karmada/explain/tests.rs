use serde_json::{Value, json};

use crate::{
    api::{Change, Detail, Failure, Key, Kind, Problem, Record, karmada::*, pause, time},
    page::{Page, Row, yaml},
    rollout::{Action, Code, Moment, Outcome, Part, Phase, Proposal, Request, StepSize, Summary, System, WhatIf},
    state::{Table, Touched},
    systems::karmada::Karmada,
    testing::karmada::*,
};
use std::collections::BTreeSet;

fn moment(plane: &Plane, later: i64) -> Moment<'_> {
    Moment { state: &plane.state, now: time::after(now(), later), stuck_after: 300 }
}

fn summary(plane: &Plane, later: i64) -> Summary {
    Karmada.report(moment(plane, later), &rollout(key())).summary
}

fn verdict(plane: &Plane, later: i64) -> (Phase, Vec<Code>) {
    let summary = summary(plane, later);
    (summary.phase, summary.causes.iter().map(|cause| cause.code).collect())
}

fn propose(plane: &Plane, action: Action) -> Result<Proposal, Problem> {
    Karmada.control().propose(
        &plane.state,
        &rollout(key()),
        &Request { action, by: "dana".into(), id: "1".into(), now: now() },
    )
}

fn act(plane: &mut Plane, action: Action) -> Proposal {
    let proposal = propose(plane, action).unwrap();
    plane.carry_out(&proposal.writes);
    proposal
}

fn pause() -> Action {
    Action::pause("canary")
}

fn healthy() -> Plane {
    let status = json!({"readyReplicas": 2, "resourceTemplateGeneration": 1});
    Plane::with(&binding(&[("a", 2, status.clone()), ("b", 2, status)]))
}

fn cluster(name: &str, ready: &str) -> Value {
    json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": name},
        "status": {"conditions": [{"type": "Ready", "status": ready, "reason": "ClusterNotReachable"}]}})
}

fn template(generation: i64) -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "shop", "name": "web", "generation": generation}})
}

fn sibling(name: &str, policy: &str) -> Value {
    let mut other = binding(&[("c", 1, ready(1))]);
    other["metadata"]["name"] = name.into();
    other["metadata"]["annotations"][annotation::POLICY_NAME] = policy.into();
    other
}

#[test]
fn the_plan_tells_unknown_from_zero() {
    let mut plane = Plane::with(&binding(&[("a", 7, ready(4)), ("b", 3, Value::Null), ("c", 1, ready(1))]));
    plane.receive(vec![answer(&[("a", 3), ("b", -1)])]);
    let plan = Karmada.plan(moment(&plane, 0), &rollout(key()), WhatIf::default());
    assert_eq!(plan.fields["deschedule"]["eligible"], true);
    assert_eq!(
        plan.fields["deschedule"]["clusters"],
        json!([
            {"name": "a", "desired": 7, "ready": 4, "undesired": true, "unschedulable": 3, "newDesired": 4, "shrinking": false},
            {"name": "b", "desired": 3, "ready": null, "undesired": true, "unschedulable": null, "newDesired": 3, "shrinking": false},
            {"name": "c", "desired": 1, "ready": 1, "undesired": false, "unschedulable": 0, "newDesired": 1, "shrinking": false},
        ])
    );
    assert_eq!(plan.writes.len(), 1);
    assert_eq!(
        verdict(&plane, 0),
        (Phase::Progressing, vec![Code::PodsUnschedulable, Code::NotApplied, Code::EstimatorFailed])
    );
}

#[test]
fn slow_becomes_stuck_and_the_screen_admits_to_having_no_estimator() {
    let mut plane = Plane::with(&binding(&[("a", 7, ready(4))]));
    plane.lose(Kind::Estimate, Failure::NotServed);
    assert_eq!(verdict(&plane, 0), (Phase::Progressing, vec![Code::WorkloadUnhealthy, Code::NoEstimator]));
    assert_eq!(summary(&plane, 0).review_at, Some(time::after(now(), 240)));
    assert_eq!(verdict(&plane, 240).0, Phase::Stuck);
    let report = Karmada.report(moment(&plane, 0), &rollout(key()));
    assert_eq!(
        crate::rollout::wording::budget::lines(&report)[2].text(),
        "Descheduler: unknown, because no estimator is configured"
    );
}

#[test]
fn capacity_is_ruled_out_only_once_the_threshold_has_passed() {
    for (changed, words) in [(-60, "may still be starting"), (-301, "suspect the image")] {
        let mut plane = Plane::with(&binding(&[("a", 7, ready(4))]));
        plane.patch_binding(&json!({"metadata": {"creationTimestamp": time::after(now(), changed)}}));
        plane.receive(vec![answer(&[("a", 0)])]);
        let message = summary(&plane, 0).causes.remove(0).message;
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn each_fault_has_its_cause() {
    let reported = |report: Value| {
        let b = json!({"clusterName": "b", "applied": true, "health": "Healthy", "status": ready(2)});
        json!({"status": {"aggregatedStatus": [report, b]}})
    };
    let refused = |message: &str| reported(json!({"clusterName": "a", "appliedMessage": message}));
    let judged =
        |health: &str| reported(json!({"clusterName": "a", "applied": true, "health": health, "status": ready(1)}));
    for (patch, phase, code) in [
        (refused("resource already exists in the cluster a"), Phase::Stuck, Code::AlreadyExists),
        (refused("admission webhook denied the request"), Phase::Stuck, Code::ApplyFailed),
        (refused("namespaces \"shop\" not found"), Phase::Progressing, Code::NamespaceMissing),
        (refused("namespace shop because it is being terminated"), Phase::Progressing, Code::NamespaceTerminating),
        (judged("Healthy"), Phase::Progressing, Code::ShortOfShare),
        (judged("Unknown"), Phase::Progressing, Code::WorkloadUnhealthy),
        (
            reported(json!({"clusterName": "a", "applied": true, "health": "Unknown"})),
            Phase::Progressing,
            Code::HealthUnknown,
        ),
        (
            json!({"status": {"conditions": [{"type": "Scheduled", "status": "False", "reason": "NoClusterFit"}]}}),
            Phase::Stuck,
            Code::NotScheduled,
        ),
        (json!({"spec": {"replicas": 5}}), Phase::Progressing, Code::SchedulerBehind),
        (
            json!({"spec": {"replicas": 5}, "status": {"schedulerObservedGeneration": 3}}),
            Phase::Progressing,
            Code::ReplicasUnassigned,
        ),
        (
            json!({"spec": {"gracefulEvictionTasks": [{"fromCluster": "c"}]}, "status": {"schedulerObservedGeneration": 3}}),
            Phase::Progressing,
            Code::Evicting,
        ),
        (json!({"metadata": {"deletionTimestamp": now()}}), Phase::Progressing, Code::Deleting),
        (json!({"spec": {"suspension": {"scheduling": true}}}), Phase::Paused, Code::Paused),
        (json!({"spec": {"replicas": "many"}}), Phase::Unknown, Code::Unreadable),
    ] {
        let mut plane = healthy();
        assert_eq!(verdict(&plane, 0), (Phase::Complete, vec![]));
        plane.patch_binding(&patch);
        assert_eq!(verdict(&plane, 0), (phase, vec![code]));
    }
}

#[test]
fn green_from_an_old_template_or_a_lost_cluster_is_not_trusted() {
    let mut plane = healthy();
    plane.put(&cluster("a", "False"));
    assert_eq!(summary(&plane, 0).reason, "cluster a is not ready");
    plane.put(&template(2));
    let summary = summary(&plane, 0);
    assert_eq!((summary.phase, summary.counts.unwrap().updated), (Phase::Stuck, 0));
    assert_eq!(summary.unobserved.unwrap(), "generation 2 of the template has not reached a, b");
}

#[test]
fn a_template_edit_that_has_not_reached_an_old_binding_yet_is_not_stuck() {
    let mut plane = healthy();
    let mut edited = template(2);
    edited["metadata"]["managedFields"] = json!([{"time": time::after(now(), 3600)}]);
    plane.put(&edited);
    assert_eq!(verdict(&plane, 3601), (Phase::Progressing, vec![Code::NotApplied]));
    assert_eq!(verdict(&plane, 3900).0, Phase::Stuck);
}

#[test]
fn pause_step_and_resume_leave_the_policy_as_it_was() {
    let mut plane = healthy();
    plane.put(&sibling("api-deployment", "web"));
    plane.put(&cluster("idle", "True"));
    assert!(propose(&plane, Action::Step(StepSize::One)).unwrap_err().cause.contains("is not paused"));
    assert_eq!(act(&mut plane, pause()).summary, "Hold 2 bindings of PropagationPolicy shop/web");
    assert_eq!(plane.policy()["spec"]["suspension"], json!({"dispatching": true}));
    assert_eq!(verdict(&plane, 0), (Phase::Paused, vec![Code::HoldNotInForce, Code::Paused]));
    assert_eq!(summary(&plane, 0).reason, "paused by dana: canary; 2 of 2 clusters held");
    assert_eq!(propose(&plane, pause()).unwrap().writes, []);
    let waves = Karmada.forecast(moment(&plane, 0), &rollout(key()), WhatIf::default()).unwrap().waves;
    assert_eq!(waves.iter().map(|wave| wave.targets[0].as_str()).collect::<Vec<_>>(), ["a", "b"]);

    assert!(propose(&plane, Action::Step(StepSize::Only(vec!["idle".into()]))).is_err());
    plane.put(&template(2));
    assert_eq!(act(&mut plane, Action::Step(StepSize::Only(vec!["b".into()]))).moves, ["b"]);
    assert_eq!(
        plane.policy()["spec"]["suspension"],
        json!({"dispatchingOnClusters": {"clusterNames": ["a", "c", "idle"]}})
    );
    assert_eq!(act(&mut plane, Action::Step(StepSize::One)).notes[0], "Released earlier and not yet healthy: b.");
    assert!(propose(&plane, Action::Step(StepSize::One)).unwrap_err().next.to_string().contains("resume"));

    act(&mut plane, pause());
    assert_eq!(plane.policy()["spec"]["suspension"], json!({"dispatching": true}));
    act(&mut plane, Action::Resume);
    assert_eq!((&plane.policy()["spec"], &plane.policy()["metadata"]["annotations"]), (&json!({}), &json!({})));
    assert_eq!(propose(&plane, Action::Resume).unwrap().writes, []);
}

#[test]
fn a_hold_from_before_the_pause_outlasts_it() {
    let mut plane = healthy();
    let spec = json!({"suspension": {"dispatchingOnClusters": {"clusterNames": ["a"]}}});
    plane.patch_policy(&json!({"spec": spec}));
    act(&mut plane, pause());
    assert_eq!(act(&mut plane, Action::Step(StepSize::Wave)).moves, ["b"]);
    act(&mut plane, Action::Resume);
    assert_eq!(plane.policy()["spec"], spec);
}

#[test]
fn someone_elses_change_is_reported_and_kept() {
    let mut plane = healthy();
    act(&mut plane, pause());
    let theirs = json!({"dispatchingOnClusters": {"clusterNames": ["z"]}});
    plane.patch_policy(&json!({"spec": {"suspension": null}}));
    plane.patch_policy(&json!({"spec": {"suspension": theirs}}));
    assert_eq!(verdict(&plane, 0), (Phase::Complete, vec![Code::PauseOverridden]));
    act(&mut plane, Action::Resume);
    assert_eq!((&plane.policy()["spec"]["suspension"], verdict(&plane, 0).1), (&theirs, vec![]));

    plane.patch_policy(&json!({"metadata": {"annotations": {pause::ANNOTATION: "{"}}}));
    assert_eq!(verdict(&plane, 0).1, [Code::PauseUnreadable]);
    assert!(propose(&plane, pause()).is_err());
}

#[test]
fn a_lazy_policys_bindings_are_written_too() {
    let mut plane = healthy();
    plane.put(&sibling("api-deployment", "web"));
    plane.patch_policy(&json!({"spec": {"activationPreference": "Lazy"}}));
    assert_eq!(act(&mut plane, pause()).writes.len(), 3);
    assert!(plane.family().binding.spec.suspension.holds_all());
    act(&mut plane, Action::Resume);
    assert_eq!(plane.object(Kind::KarmadaBinding, &key())["spec"].get("suspension"), None);
}

#[test]
fn a_hold_on_the_binding_alone_is_flagged_and_can_be_lifted() {
    let mut plane = Plane::with(&binding(&[("a", 2, Value::Null)]));
    plane.patch_binding(
        &json!({"spec": {"suspension": {"dispatching": true}}, "status": {"schedulerObservedGeneration": 3}}),
    );
    assert_eq!(
        verdict(&plane, 0),
        (Phase::Paused, vec![Code::ReplicasOnHeldCluster, Code::HoldOnBinding, Code::Paused])
    );
    assert_eq!(act(&mut plane, Action::Resume).moves, ["a"]);
    assert!(!plane.family().binding.spec.suspension.holds_any());
}

#[test]
fn a_change_touches_only_the_bindings_that_read_it() {
    let mut plane = healthy();
    let mut only_on_c = sibling("api-deployment", "api");
    only_on_c["spec"]["placement"]["clusterAffinity"] = json!({"clusterNames": ["c"]});
    plane.put(&only_on_c);
    let this = Touched::Rollouts(vec![rollout(key())]);
    let none = Touched::Rollouts(Vec::new());
    assert_eq!(plane.patch_binding(&json!({})), this);
    assert_eq!(plane.patch_policy(&json!({})), this);
    let wider = json!({"spec": {"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment"}]}});
    let Touched::Rollouts(touched) = plane.patch_policy(&wider) else { panic!("it has touched everything") };
    let both = BTreeSet::from([rollout(key()), rollout(key().sibling("api-deployment"))]);
    assert_eq!(BTreeSet::from_iter(touched), both, "the policy now selects the sibling's template too");
    assert_eq!(plane.put(&template(2)), this);
    assert_eq!(plane.put(&cluster("a", "True")), this);
    assert_eq!(plane.put(&cluster("a", "True")), none);
    assert_eq!(plane.put(&cluster("a", "False")), this);
}

#[test]
fn the_pages_lead_from_a_share_to_a_masked_manifest() {
    let plane = healthy();
    let secret = json!({"kind": "Secret", "metadata": {"name": "db", "annotations": {annotation::TEMPLATE_GENERATION: "2"}}, "data": {"password": "hunter2"}});
    let work = json!({
        "metadata": {"namespace": "karmada-es-a", "name": "web-1", "labels": {label::BINDING_ID: "id-1"}},
        "spec": {"suspendDispatching": true, "workload": {"manifests": [secret]}},
        "status": {"manifestStatuses": [{"identifier": {"ordinal": 0}, "health": "Healthy", "status": {"resourceTemplateGeneration": 1}}]},
    });
    let record = Record::decode(Kind::KarmadaWork, &work.to_string(), Detail::Full);
    assert!(Karmada.needs(moment(&plane, 0), &rollout(key()), &Part::Work("a".into()))[0].matches(record.meta()));
    let mut works = Table::new();
    works.apply(Change::Listed(vec![record]), now());
    let detail = Karmada.work(moment(&plane, 0), &rollout(key()), &"a".into(), &[&works]);
    let [manifest] = &detail.manifests[..] else { panic!("{:?}", detail.manifests) };
    assert_eq!(manifest.holder, (Kind::KarmadaWork, Key::new("karmada-es-a", "web-1")));
    let health = &manifest.checks[1];
    assert_eq!(
        (&*manifest.identity.to_string(), health.name, health.outcome),
        ("Secret db", "Healthy", Outcome::Passed)
    );

    let mut body = Page::default();
    yaml::object(&mut body, manifest.body.clone());
    for (page, expected) in [
        (detail.about.clone(), "web-1 It is to be held, which is not in force yet"),
        (manifest.conditions.clone(), "runs generation 1 of the template, and 2 is waiting"),
        (body, "password: (masked)"),
    ] {
        let lines = page.rows.into_iter().flat_map(|row| match row {
            Row::Heading(line) | Row::Text(line) => vec![line],
            Row::Cells(cells, _) => cells,
            _ => Vec::new(),
        });
        let text = lines.map(|line| line.text()).collect::<Vec<_>>().join(" ");
        assert!(text.contains(expected) && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn a_cluster_that_is_not_ready_is_a_warning_on_a_finished_rollout() {
    let mut plane = healthy();
    plane.put(&cluster("a", "False"));
    assert_eq!(verdict(&plane, 0), (Phase::Complete, vec![Code::ClusterNotReady]));
}

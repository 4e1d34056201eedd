//! Staged runs: their causes, and approving, stopping and starting them.

use super::*;

fn external(state: &str, status: Value) -> Fleet {
    let mut fleet = Fleet::new("All", "1/1", "new old");
    fleet.patch(
        Kind::ClusterPlacement,
        "web",
        json!({"spec": {"strategy": {"type": "External", "rollingUpdate": null}}}),
    );
    fleet
        .add(Kind::ClusterUpdateRun, "run", json!({"spec": {"placementName": "web", "state": state}, "status": status}))
        .clone()
}

fn after_canary(task: Value) -> Fleet {
    external(
        "Run",
        json!({
        "stagedUpdateStrategySnapshot": {"stages": [{"name": "canary", "afterStageTasks": [{"type": "TimedWait", "waitTime": "10m0s"}]}]},
        "stagesStatus": [
            {"stageName": "canary", "conditions": [condition("Progressing", false, "StageUpdatingWaiting", 100)], "afterStageTaskStatus": [task],
                "clusters": [{"clusterName": "a", "conditions": [condition("Started", true, "", 200), condition("Succeeded", true, "", 100)]}]},
            {"stageName": "prod", "clusters": [{"clusterName": "b"}]}]}),
    )
}

#[test]
fn staged_run_causes() {
    expect(external("Run", json!({})).remove(Kind::ClusterUpdateRun, "run"), Phase::Stuck, Code::NoRun);
    expect(&external("Initialize", json!({})), Phase::Stuck, Code::RunNotStarted);
    expect(&external("Stop", json!({})), Phase::Paused, Code::RunStopped);
    for (name, message, code) in [
        ("Initialized", "no snapshot 9", Code::RunInitFailed),
        ("Succeeded", "placement not found", Code::RunFailed),
        ("Succeeded", "possibly a concurrent run", Code::RunPreempted),
    ] {
        assert_eq!(
            expect(
                &external("Run", json!({"conditions": [said(name, false, "Failed", message, 9)]})),
                Phase::Stuck,
                code
            )
            .message,
            message
        );
    }
    let timed = report(&after_canary(json!({"type": "TimedWait"}))).summary;
    assert_eq!((timed.phase, timed.next), (Phase::Waiting, Next::At(time::after(now(), 500))));
}

#[test]
fn a_staged_run_is_approved_stopped_and_started() {
    let mut fleet = after_canary(
        json!({"type": "Approval", "approvalRequestName": "gate", "conditions": [condition("ApprovalRequestCreated", true, "", 100)]}),
    );
    fleet.add(Kind::ClusterApproval, "gate", json!({"metadata": {"generation": 2}}));
    expect(&fleet, Phase::Waiting, Code::RunApprovalPending);
    expect(
        fleet.patch(
            Kind::ClusterApproval,
            "gate",
            json!({"status": {"conditions": [condition("Approved", true, "", 9)]}}),
        ),
        Phase::Stuck,
        Code::RunApprovalIgnored,
    );
    act(&mut fleet, Action::Approve).unwrap();
    assert_eq!(fleet.object(Kind::ClusterApproval, "gate")["status"]["conditions"][0]["observedGeneration"], 2);
    for (action, state) in [(Action::pause(""), "Stop"), (Action::Resume, "Run")] {
        act(&mut fleet, action).unwrap();
        assert_eq!(fleet.object(Kind::ClusterUpdateRun, "run")["spec"]["state"], state);
    }
    assert_eq!(fleet.object(Kind::ClusterPlacement, "web")["spec"]["strategy"], json!({"type": "External"}));
}

#[test]
fn a_pause_finds_the_running_run_behind_a_newer_prepared_one() {
    let mut fleet = external("Run", json!({}));
    fleet.add(
        Kind::ClusterUpdateRun,
        "next",
        json!({"metadata": {"creationTimestamp": ago(5)}, "spec": {"placementName": "web", "state": "Initialize"}}),
    );
    for (action, state) in [(Action::pause(""), "Stop"), (Action::Resume, "Run")] {
        act(&mut fleet, action).unwrap();
        assert_eq!(
            ["run", "next"].map(|name| fleet.object(Kind::ClusterUpdateRun, name)["spec"]["state"].clone()),
            [state, "Initialize"]
        );
    }
}

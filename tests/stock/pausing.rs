//! The operator's commands, beside a stock hub agent with its default timings.

use serde_json::{Value, json};

use super::rig::{Hub, WEB, text};
use crate::support::eventually;

#[test]
#[ignore = "needs KubeFleet's programs: see docs/compatibility.md"]
fn a_pause_holds_but_for_the_announced_leaks_and_a_step_moves_one_binding() {
    let budget = json!({"maxUnavailable": 2, "maxSurge": 1, "unavailablePeriodSeconds": 60});
    let hub = Hub::start("", &["a", "b", "c", "d", "e"], &json!({"placementType": "PickAll"}), &budget);
    hub.until_all_on("1", 5);
    wait_sees_an_edit(&hub);
    pause_holds(&hub);
    step_moves_one(&hub);
    an_unhealthy_cluster_leaks(&hub);
    a_new_cluster_leaks(&hub);
    resume_continues(&hub);
    assert_eq!(hub.server.get(WEB)["spec"]["strategy"]["rollingUpdate"], budget);
    a_new_apply_strategy_leaks(&hub);
}

/// The stock agent sits on an edit for 15 s, during which every status is that of a finished rollout.
fn wait_sees_an_edit(hub: &Hub) {
    hub.rollscope.run("wait crp/web").ok();
    hub.ship("2");
    let mut wait = hub.rollscope.spawn("wait crp/web");
    hub.until("wait to end", || wait.child.try_wait().unwrap().is_some());
    assert_eq!(hub.clusters_on("2").len(), 5);
    assert_eq!(wait.exit_code(), 0);
}

/// The hub marks a binding as held only in a pass that has decided not to move it.
#[track_caller]
fn until_held(hub: &Hub, held: usize, moved: usize) {
    hub.until(&format!("{held} bindings to be held, and the rest available"), || {
        hub.clusters_with("RolloutStarted", "False").len() == held
            && hub.clusters_on("3").len() == moved
            && hub.clusters_with("Available", "True").len() == held + moved
    });
    assert_eq!(hub.rollscope.item("plan crp/web")["rollout"]["picked"], json!([]));
    assert_eq!(hub.clusters_on("2").len(), held);
}

fn pause_holds(hub: &Hub) {
    let notes = hub.rollscope.item("pause crp/web")["notes"].to_string();
    assert!(notes.contains("nothing at present") && notes.contains("turns unhealthy or joins"), "{notes}");
    hub.ship("3");
    until_held(hub, 5, 0);
    assert_eq!(hub.rollscope.run("wait crp/web").code, 5);
}

fn step_moves_one(hub: &Hub) {
    assert_eq!(hub.rollscope.item("step crp/web")["moves"], json!(["a"]));
    until_held(hub, 4, 1);
    assert_eq!(hub.clusters_on("3"), ["a"]);
}

fn an_unhealthy_cluster_leaks(hub: &Hub) {
    hub.sick.replace(Some(("d", "2")));
    until_held(hub, 3, 2);
    assert_eq!(hub.clusters_on("3"), ["a", "d"]);
}

fn a_new_cluster_leaks(hub: &Hub) {
    hub.join("f");
    until_held(hub, 3, 3);
    assert_eq!(hub.clusters_on("3"), ["a", "d", "f"]);
}

/// A changed budget does not wake the stock controller. The budget is two and rollscope writes one binding, so
/// a second that moves before any member has answered was moved by the stock controller.
fn resume_continues(hub: &Hub) {
    let resumed = hub.rollscope.item("resume crp/web");
    let latest = |binding: &Value| text(&binding["spec"]["resourceSnapshotName"]) == "web-2-snapshot";
    assert!(hub.bindings().iter().filter(|binding| latest(binding)).count() > 3, "{resumed:#}");
    eventually("the first wave", || (hub.clusters_on("3").len() == 5).then_some(()));
    assert_eq!(hub.clusters_on("2"), ["e"]);
    hub.until_all_on("3", 6);
    hub.rollscope.run("wait crp/web").ok();
}

/// Until its member answers, each binding counts as failed, and so moves free of charge.
fn a_new_apply_strategy_leaks(hub: &Hub) {
    let notes = hub.rollscope.item("pause crp/web")["notes"].to_string();
    assert!(notes.contains("Editing the apply strategy"), "{notes}");
    hub.ship("4");
    hub.until("all to be held", || hub.clusters_with("RolloutStarted", "False").len() == 6);
    hub.server.patch(WEB, &json!({"spec": {"strategy": {"applyStrategy": {"whenToApply": "IfNotDrifted"}}}}));
    eventually("all to move", || (hub.clusters_on("4").len() == 6).then_some(()));
}

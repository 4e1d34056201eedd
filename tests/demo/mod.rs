//! `rollscope demo`, driven in a pseudo-terminal.

mod application;
mod first_screen;

use std::fs;

use crate::support::{Rollscope, terminal::ENTER};

/// Nothing happens in it but what the keys cause.
const QUIET: &str = "
description: One placement, left alone
warmUp: 30
clusters: [{name: east, startSeconds: 2}]
objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop}
    spec: {replicas: 2, template: {spec: {containers: [{name: web, image: 'web:1.0'}]}}}
  - apiVersion: placement.kubernetes-fleet.io/v1beta1
    kind: ClusterResourcePlacement
    metadata: {name: shop}
    spec:
      resourceSelectors: [{group: '', version: v1, kind: Namespace, name: shop}]
      strategy: {applyStrategy: {whenToApply: IfNotDrifted}}
";

#[test]
fn the_default_scenario_opens_on_a_fleet_in_every_state() {
    let mut demo = Rollscope::offline().in_terminal("demo --speed 0.25", 160, 40);
    demo.wait_for_line(&["crp/checkout", "waiting"])
        .wait_for_line(&["crp/ledger", "waiting"])
        .wait_for_line(&["crp/payments", "stuck"])
        .wait_for_line(&["crp/reports", "waiting"])
        .wait_for_line(&["crp/catalog", "drift"])
        .wait_for_line(&["crp/audit", "differ"])
        .wait_for_line(&["crp/till", "heartbeat"])
        .wait_for("crp/search")
        .wait_for("karmada/");
    demo.press("/cloneset/shop/mailer").press(ENTER).wait_until("one rollout", |text| !text.contains("crp/checkout"));
    demo.press("V").wait_for("Shipped shop/mailer:1.5 to cloneset/shop/mailer");
    demo.press("M").wait_for("is placed on no other cluster");
    demo.press(":clusters").press(ENTER).wait_for("HEARTBEAT").press("/dublin").press(ENTER);
    demo.wait_until("one cluster", |text| !text.contains("ohio"));
    demo.press("B").wait_for("Broke dublin").press("B").wait_for("Healed dublin");
    demo.press(":reconciler").press(ENTER).wait_for("descheduler");
    demo.press("\x03");
    assert_eq!(demo.exit_code(), 0);
    assert!(demo.is_restored());
}

#[test]
fn the_keys_act_on_the_fleet_of_a_scenario_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("quiet.yaml");
    fs::write(&path, QUIET).unwrap();
    let mut demo = Rollscope::offline().in_terminal(&format!("demo {} --seed 9 --speed 4", path.display()), 160, 40);
    demo.wait_for_line(&["crp/shop", "complete", "1/1"]);
    demo.press("+").wait_for("speed 8×");
    demo.press("M").wait_for("Scaled Deployment web to 4 on east").wait_for("1 drifted");
    demo.press("V").wait_for("Shipped web:1.1").wait_until("no drift", |text| !text.contains("1 drifted"));
    demo.wait_for_line(&["crp/shop", "complete", "1/1"]);
    demo.press("B").wait_for("Broke east").wait_for_line(&["crp/shop", "0/1"]);
    demo.press(":demo").press(ENTER).wait_for("seed 9").wait_for_line(&["east", "down", "running"]);
    demo.press(":clusters").press(ENTER).wait_for("HEARTBEAT").press("B").wait_for("Healed east");
    demo.press(":rollouts").press(ENTER).wait_for_line(&["crp/shop", "complete", "1/1"]);
    demo.press("-").wait_for("speed 4×");
}

#[test]
fn scenarios_are_listed_and_mistakes_explained() {
    let offline = Rollscope::offline();
    let listed = offline.run("demo --list").ok();
    for name in ["default", "kubefleet", "cloneset", "karmada"] {
        assert!(listed.lines().any(|line| line.starts_with(name)), "{listed}");
    }
    offline.run("demo nothing").refused("choose one of default");
    offline.run("demo ./nothing.yaml").refused("cannot read the scenario");
    offline.run("demo cloneset").refused("needs a terminal");
    offline.run("demo --from dump.yaml").refused("its own fleet");
    for speed in ["0", "NaN", "1000", "fast"] {
        assert_eq!(offline.run(&format!("demo --speed {speed}")).code, 2);
    }
}

#[test]
fn marked_rollouts_are_paused_together_and_a_held_key_starves_nothing() {
    let mut demo = Rollscope::offline().in_terminal("demo --speed 8", 160, 40);
    demo.wait_for("Tour 1/")
        .press("/crp/payments|crp/checkout\r")
        .wait_for("Rollouts (2 of")
        .press("g j ")
        .wait_for("2 marked");
    demo.press("p").wait_for("Pause 2 rollouts on demo?").wait_for("y pause");
    assert!(!demo.text().contains("stock"), "our own loop is in charge:\n{}", demo.text());
    demo.confirm()
        .wait_for("Done: Pause")
        .wait_for_line(&["crp/payments", "‖ paused ✗"])
        .wait_for_line(&["crp/checkout", "‖ paused"]);
    assert!(!demo.text().contains("marked"));

    // The help opens only when every key before it has been answered.
    demo.press("r").wait_for("y resume").confirm().press(&format!("{}?", "jk".repeat(1500)));
    demo.wait_until("the resumed rollout's row", |text| {
        text.contains("Rollouts (2 of") && text.matches("‖ paused").count() == 1 && !text.contains("╔")
    });
    assert!(!demo.text().contains("On this screen"), "the screen stood still until the keys had ended");
}

#[test]
fn a_rollout_that_completes_out_of_sight_is_announced() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("config.toml");
    std::fs::write(&config, "[notify]\nbell = true\ndesktop = true\n").unwrap();
    let mut demo = Rollscope::offline().in_terminal(&format!("demo --speed 8 --config {}", config.display()), 120, 35);
    demo.wait_for("4 failing").press("2").wait_for_line(&[" ago", " is complete"]);
    crate::support::server::eventually("a notification", || {
        demo.raw().contains("\x07\x1b]9;rollscope demo: ").then_some(())
    });
    assert!(demo.raw().contains("\x1b]0;demo: 4 failing - rollscope\x07"));
}

#[test]
fn a_bad_release_is_undone_with_two_keys_and_only_once() {
    for (name, removed) in [("crp/payments", "typo"), ("cloneset/shop/mailer", "image")] {
        let mut demo = Rollscope::offline().in_terminal("demo --speed 4", 160, 50);
        demo.wait_for_line(&[name, "stuck"]).press(&format!(":{name}")).press(ENTER).wait_for("Budget");
        demo.press("Z").wait_for(&format!("Undo {name} on demo?")).wait_for_line(&["- ", removed]);
        demo.confirm().wait_for("back to ").wait_for_line(&[name, "complete"]);
        demo.press("Z").wait_for("has been taken back already");
    }
}

#[test]
fn a_crashing_release_is_read_undone_and_written_up() {
    let mut demo = Rollscope::offline().in_terminal("demo promotion --speed 4", 160, 44);
    demo.wait_for_line(&["›", "crp/basket", "stuck"])
        .press(ENTER)
        .wait_for("On 1.5-crash (")
        .press(ENTER)
        .wait_for("enter pods");
    demo.press(ENTER)
        .wait_for("CrashLoopBackOff")
        .wait_for("Back-off restarting")
        .press("l")
        .wait_for("fatal: the setting DATABASE_URL");
    demo.press("1")
        .wait_for("Rollouts (")
        .press("Z")
        .wait_for("Undo crp/basket on demo?")
        .wait_for_line(&["- ", "1.5-crash"])
        .confirm();
    demo.wait_for_line(&["crp/basket", "complete"])
        .press(":basket\ri")
        .wait_for("# Incident report: crp/basket")
        .wait_for("Deployment web keeps crashing on canary-1")
        .wait_for("shop/basket:1.5-crash")
        .press("G")
        .wait_for_line(&["undo", "you"]);
    demo.press("K").wait_for_line(&["canary-1", "yes", "picks every cluster"]);
    demo.press("1").wait_for_line(&["crp/orders", "undone"]);
}

#[test]
fn rollouts_are_paused_by_tag_and_promoted_from_the_dashboard() {
    let mut demo = Rollscope::offline().in_terminal("demo kubefleet --speed 8", 160, 44);
    demo.wait_for("crp/catalog")
        .press("/crp/catalog|crp/audit\r")
        .wait_for("Rollouts (2 of")
        .press("*p")
        .wait_for("Pause 2 rollouts");
    demo.press("tINC-7\r")
        .wait_for("Tag: INC-7")
        .confirm()
        .wait_for_line(&["crp/audit", "by you [INC-7]"])
        .wait_for("Done");
    demo.press(":resume INC-7\r").wait_for("Resume 2 rollouts").confirm().wait_for("Done: Resume");
    demo.press(":catalog\rp").wait_for("y pause").confirm().wait_for("Done: Pause").press("V").wait_for("Shipped");
    demo.press("O --oops\r")
        .wait_for("unexpected argument '--oops'")
        .press("O\r")
        .wait_for("pass the checks: error-rate")
        .confirm();
    demo.wait_for("The promotion of crp/catalog has ended: every wave has passed");
}

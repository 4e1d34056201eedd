//! The demo's answers and keys, as someone who has just been paged meets them.

use crate::support::{
    Rollscope, signal,
    terminal::{ENTER, ESCAPE, Terminal},
};

fn demo(columns: u16, rows: u16) -> Terminal {
    let mut demo = Rollscope::offline().in_terminal("demo", columns, rows);
    demo.wait_for_line(&["›", "crp/payments", "2.4 → 2.5-typo"]);
    demo
}

#[test]
fn the_pods_reason_the_change_and_every_version_need_no_key() {
    demo(80, 24).wait_for("ImagePullBackOff").wait_for_line(&["Changed", "2.4 → 2.5-typo", "image"]);
    demo(120, 35)
        .wait_for_line(&["crp/ledger", "6.0 → 6.1"])
        .wait_for_line(&["uploads-deployment", "2.8 → 2.9-typo"])
        .wait_for_line(&["cloneset/shop/ranker", "7.2 → 7.3"])
        .wait_for_line(&["crp/catalog", "5.0", "✓ complete ≠", "3/3"])
        .wait_for("4 clusters held on 2.4 by maxUnavailable 2")
        .wait_for_line(&["ledger", "6.1 was released"]);
}

#[test]
fn a_pause_hides_no_failure_and_restarts_no_clock() {
    let mut demo = demo(160, 40);
    demo.press("/uploads\r").wait_for_line(&["›", "uploads-deployment", "✗ stuck"]);
    demo.press("p").wait_for("y pause").confirm().wait_for("Done: ");
    demo.wait_for_line(&["uploads-deployment", "‖ paused ✗", "✗✗"]).wait_for("· paused by you");
    let text = demo.text();
    let row = text.lines().find(|line| line.contains("‖ paused ✗")).unwrap();
    assert!([" 5m", " 6m", " 7m"].iter().any(|age| row.contains(age)), "{row}");
    demo.press(ESCAPE).wait_for("crp/ledger").press("*p").wait_for(" rollouts on demo?").wait_for("y pause").confirm();
    demo.wait_for("4 failing (4 paused)");

    demo.wait_until("no marks", |text| !text.contains("marked")).press("*r").wait_for("A all");
    demo.wait_for_line(&["✗ crp/payments", "would give a failing release to 4 clusters"]).confirm();
    demo.wait_for("Done: Resume").wait_for_line(&["crp/payments", "‖ paused ✗"]);
}

#[test]
fn a_chosen_release_is_undone_to_in_four_keys() {
    let mut demo = demo(120, 35);
    demo.press("H").wait_for("Going back to 2.4").press("k").wait_for("From 2.4 to 2.5-typo");
    demo.press("j").wait_for("Going back to 2.4").press("Z").wait_for("Undo crp/payments on demo?");
    demo.wait_for("y undo").confirm().wait_for("back to 2.4");
}

#[test]
fn a_cloneset_at_its_partition_moves_one_pod_with_two_keys() {
    let mut demo = demo(120, 35);
    demo.press(":ranker\r").wait_for_line(&["Can update now: 0", "partition"]).wait_for("held at its partition");
    demo.press("s").wait_for_line(&["partition", "6 (75%) → 5"]).confirm().wait_for("3/8 done");
    demo.press("r").wait_for_line(&["partition", "5 → 0"]);
}

#[test]
fn a_what_if_is_applied_and_a_strategy_is_picked_from_a_list() {
    let mut demo = demo(120, 35);
    demo.press(":reports\r").wait_for("Can update now").press("e\x15maxUnavailable=3\r").wait_for("a apply");
    demo.press("a").wait_for_line(&["maxUnavailable", "→ 3"]).confirm().wait_for("Done: ");
    demo.press("s").wait_for("key p");
    demo.press(":ledger\rR").wait_for("Clusters by stage");
    let text = demo.text();
    assert!(text.lines().all(|line| !line.contains('✗') || line.contains("✗ failed  ≠ drift")), "{text}");
    demo.press("I").wait_for_line(&["›", "canary-first", "canary → europe → rest"]);
}

#[test]
fn a_karmada_release_has_a_diff_and_the_loops_freeze_only_when_confirmed() {
    let mut demo = demo(120, 35);
    demo.press(":uploads-deployment\rD").wait_for_line(&["- ", ":2.8"]).wait_for_line(&["+ ", ":2.9-typo"]);
    demo.press("F").wait_for("Freeze the loops on demo?");
    assert!(!demo.text().contains("FROZEN"));
    demo.confirm().wait_for("FROZEN");
}

#[test]
fn namespaces_kinds_and_clusters_are_reached_by_name() {
    let mut demo = demo(120, 35);
    demo.wait_for("1 of 15").press(":cloneset\r").wait_for("Rollouts (4 of 15)");
    demo.press(":ns media\r").wait_for("ns media").wait_for("Rollouts (3)");
    demo.press(":ns all\r")
        .wait_for("Rollouts (15)")
        .press(":store-lima\r")
        .wait_for("agent silent")
        .wait_for_line(&["crp/till", "1.9"]);
}

#[test]
fn a_promotion_shows_its_bake_and_is_not_dropped_without_a_word() {
    for is_closed in [false, true] {
        let mut demo = Rollscope::offline().in_terminal("demo kubefleet --speed 4", 160, 44);
        demo.wait_for("crp/catalog").press("/crp/catalog\r").wait_for("Rollouts (1 of");
        demo.press("p").wait_for("y pause").confirm().wait_for("Done: Pause").press("V").wait_for("Shipped");
        demo.press("O\x15--bake 10m --timeout 1h\r").wait_for("y promote").confirm();
        demo.wait_for_line(&["crp/catalog", "▶ promoting", "baking", " left", "done in ~"]);
        if is_closed {
            signal(demo.pid(), "HUP");
        } else {
            demo.press("\x03").wait_for("That stops the promotion of crp/catalog").confirm();
        }
        assert_eq!(demo.exit_code(), 0);
        demo.wait_for("To go on with the promotion of crp/catalog, run: rollscope promote crp/catalog");
    }
}

#[test]
fn the_tour_can_be_followed_to_its_end() {
    let mut demo = demo(120, 35);
    demo.wait_for("Tour 1/").press(ENTER).wait_for("Tour 2/").press(ENTER).wait_for("enter pods").press(ENTER);
    demo.wait_for("Tour 4/").wait_for("ImagePullBackOff").press("p").wait_for("y pause").confirm().wait_for("Done: ");
    demo.wait_for("Tour 5/").press("Z").wait_for("y undo").confirm().wait_for("has been given 2.4 again");
    demo.press(":ranker\r")
        .wait_for("Tour 7/")
        .press("s")
        .wait_for("→ 5")
        .confirm()
        .wait_for("Done: ")
        .wait_for("Tour 8/");
    demo.press(":reports\r").wait_for("Tour 9/").press("3").wait_for("Tour 10/").wait_for("/spec/replicas");
    demo.press("2").wait_for("HEARTBEAT").press("J").wait_for("Tour 11/").wait_for("Drain ").press("n1");
    demo.wait_until("the end of the tour", |text| !text.contains("Tour ") && text.contains("crp/payments"));
}

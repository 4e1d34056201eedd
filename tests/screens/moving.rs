//! Finding things. The expected values are those in the sample's own header.

use crossterm::event::{MouseButton, MouseEventKind};

use super::driver::Driver;
use crate::support::samples::{self, KUBEFLEET};

fn order(driver: &mut Driver) -> String {
    let screen = driver.text();
    let names = screen
        .lines()
        .filter_map(|line| line.trim_start_matches(['›', '*', ' ']).strip_prefix("crp/")?.split_once(' '));
    names.map(|(name, _)| name).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_sample_reads_as_its_header_says_at_80_by_24() {
    let mut driver = Driver::on(&KUBEFLEET);
    driver.expect("", &[&["crp/checkout", "waiting", "1/6"], &["crp/audit", "complete ≠", "2/2"]]);
    driver.expect(
        "\n",
        &[
            &["2.7.4 → 2.8.0"],
            &["Can update now: 0", "4 ready", "4 must stay ready"],
            &["ap-south-1", "2.8.0", "not checked"],
            &["eu-central-1", "2.8.0", "4m39s"],
            &["eu-west-1", "timer", "0:20"],
            &["us-east-1", "2.7.4", "next"],
            &["us-east-2", "≠", "drift"],
        ],
    );
    driver.expect("G", &[&["us-west-2", "agent silent"]]);
    driver.expect("/us-east-2\nD", &[&["-", "checkout:2.7.4"], &["+", "checkout:2.8.0"], &["PodMonitor", "added"]]);
    driver.expect("~\n", &[&["replicas: 3", "replicas: 5"]]);
    driver.expect("y/replicas: 3\n", &[&["Work fleet-member-us-east-2/checkout-work"], &["replicas: 3"]]);
    driver.expect("2", &[&["us-west-2", "agent silent", "11m"]]);
    driver.expect(":checkout\ne", &[&["what if maxUnavailable=2"]]);
}

#[test]
fn the_worst_rollouts_reason_needs_no_key_and_its_troubled_manifest_two() {
    let mut driver = Driver::on(&KUBEFLEET);
    driver.expect("", &[&["Deployment checkout", "eu-central-1"]]);
    driver.sized(120, 35).expect("\n", &[&["Can update now: 0"], &["us-east-2", "wave 2"]]);
    driver.expect("\n", &[&["crp/checkout › eu-central-1"], &["Conditions of Deployment checkout/checkout"]]);
    driver.expect("]", &[&["crp/checkout › eu-west-1"], &["Conditions of Deployment checkout/checkout"]]);
}

#[test]
fn sorting_and_filtering() {
    let mut driver = Driver::on(&KUBEFLEET);
    for (keys, expected) in [
        ("", "checkout audit"),
        ("N", "audit checkout"),
        ("N", "checkout audit"),
        ("/AUD\n", "audit"),
        ("~/!complete\n", "checkout"),
        ("~/-f cko\n", "checkout"),
        ("~/us-east-2\n", "checkout"),
        ("~/drift\n", "checkout audit"),
        ("~/nowhere\n", ""),
    ] {
        assert_eq!(order(driver.press(keys)), expected, "{keys:?}");
    }
}

#[test]
fn commands_are_completed_and_corrected() {
    let mut driver = Driver::on(&KUBEFLEET);
    driver.expect(":chekout\n", &[&["did you mean crp/checkout"]]);
    driver.expect(":aud\t", &[&[":crp/audit"]]).expect("\n", &[&["crp/audit", "2/2 done"]]);
    driver.expect(":c\t\t\n", &[&["[4 Causes]"]]);
}

#[test]
fn brackets_keep_the_tab_and_escape_leads_back_through_the_targets() {
    let mut driver = Driver::on(&KUBEFLEET);
    driver.expect("\nwt]", &[&["crp/audit"], &["[t Timeline]"]]);
    driver.expect("~", &[&["crp/audit"], &["[T Targets]"]]).expect("~", &[&["›", "crp/audit"]]);
}

#[test]
fn a_click_selects_a_row_a_pane_or_a_tab() {
    let mut driver = Driver::on(&KUBEFLEET);
    let click = MouseEventKind::Down(MouseButton::Left);
    driver.point(click, "crp/audit").expect("", &[&["›", "crp/audit"], &["[1 Rollouts]"]]);
    driver.point(click, "Activity").expect("", &[&["[Activity]"], &["checkout", "2.8.0 was released"]]);
    driver.sized(120, 35).point(click, "2 Clusters").expect("", &[&["HEARTBEAT"]]);
    driver.point(MouseEventKind::ScrollDown, "us-west-2").expect("", &[&["›"]]);
    assert!(!driver.text().lines().any(|line| line.contains('›') && line.contains("us-west-2")));
}

#[test]
fn zoom_fills_the_screen_with_one_pane_and_has_no_borders() {
    let mut driver = Driver::on(&KUBEFLEET);
    let zoomed = driver.sized(120, 35).press("\tz").text();
    assert!(
        zoomed.contains("60s timer on eu-west-1") && !zoomed.contains("ROLLOUT") && !zoomed.contains('│'),
        "{zoomed}"
    );
    driver.expect("~", &[&["ROLLOUT"]]);
}

#[test]
fn in_the_matrix_the_cursor_moves_sideways() {
    Driver::on(&KUBEFLEET).press("6").expect("hhhhhhl\n", &[&["crp/checkout › eu-central-1"]]);
}

#[test]
fn any_keys_at_any_size_leave_a_way_back() {
    let keys: Vec<_> = "\n\n\n\n~\t\tjjjkhlgG123456wyDHRTEtfe/:?NSAPpsxcCmzo!n[] vb".chars().collect();
    for (sample, seed) in samples::ALL.iter().cycle().zip(0..24) {
        let mut driver = super::acting::controlling(sample);
        let mut random = fastrand::Rng::with_seed(seed);
        let mut pressed = String::new();
        for _ in 0..60 {
            pressed.push(keys[random.usize(..keys.len())]);
            driver.size = if random.bool() {
                (random.u16(1..220), random.u16(1..60))
            } else {
                (random.u16(38..50), random.u16(7..14))
            };
            driver.press(&pressed[pressed.len() - 1..]);
        }
        let screen = driver.sized(200, 50).press("~~1~~~~:ns all\n").text();
        assert!(
            screen.contains("›") && screen.contains("ROLLOUT") && screen.contains("[1 Rollouts]"),
            "seed {seed}: {pressed:?}\n{screen}"
        );
    }
}

//! Actions that could make an incident worse, previewed on dumps of whole applications.

use rollscope::cluster::dump::Dump;
use serde_json::Value;

use super::{NOW, assert_says, path, run};
use crate::{screens::acting::controlling_dump, support::Rollscope};

fn preview(command: &str, name: &str) -> Value {
    let printed = run(&format!("{command} --dry-run -o json"), name).ok();
    serde_json::from_str::<Value>(&printed).unwrap()["items"][0].take()
}

/// Each as its verb, kind and name, apart from those to the placement.
fn writes(preview: &Value) -> Vec<String> {
    let others =
        preview["writes"].as_array().unwrap().iter().filter(|write| write["kind"] != "ClusterResourcePlacement");
    others.map(|write| ["verb", "kind", "name"].map(|field| write[field].as_str().unwrap()).join(" ")).collect()
}

#[test]
fn an_undo_deletes_the_bad_job_first_and_does_not_make_the_old_one_again() {
    let undo = preview("undo shop", "fleet-undo-with-migration.json");
    assert_eq!(writes(&undo), ["delete Job migrate-1-2", "patch Deployment web", "patch Deployment worker"]);
}

#[test]
fn an_undo_after_an_edit_of_an_override_restores_that_override_and_nothing_else() {
    const DUMP: &str = "fleet-undo-after-bad-override.json";
    let undo = preview("undo shop", DUMP);
    assert_eq!(writes(&undo), ["patch ResourceOverride web-region"]);
    assert_eq!(undo["summary"], "Take crp/shop back to snapshot 7 (1.4)");
    let history = run("history shop", DUMP).ok();
    assert_says(history.lines().nth(2).unwrap(), &["7+1", "1.4 or 1.4-bad", "ResourceOverride web-region", "current"]);
}

#[test]
fn an_edit_that_has_no_snapshot_yet_is_the_release_to_take_back() {
    let undo = preview(&format!("undo checkout --now {NOW}"), "fleet-undo-before-snapshot.json");
    assert_eq!(undo["summary"], "Take crp/checkout back to snapshot 1 (2.8.0)");
    assert_eq!(writes(&undo), ["patch Deployment checkout"]);
}

#[test]
fn a_pause_names_the_clusters_that_will_get_the_next_release_regardless() {
    let pause = run("pause auth --dry-run", "fleet-pause-with-drifted-clusters.json").ok();
    assert_says(&pause, &["Will get the next release at once: prod-eu, prod-us"]);
}

#[test]
fn a_cluster_on_the_release_that_was_undone_goes_back_although_the_budget_is_spent() {
    let step = preview("step auth --cluster prod-eu", "fleet-stranded-after-undo.json");
    assert_eq!(step["moves"], serde_json::json!(["prod-eu"]));
}

#[test]
fn an_approval_says_that_the_run_was_given_the_old_snapshot() {
    let approve = run("approve billing --dry-run", "fleet-run-ships-old-snapshot.json").ok();
    assert_says(&approve, &["does not ship what is on the hub"]);
}

#[test]
fn a_run_is_not_started_while_a_cluster_is_in_no_stage() {
    let start = run("start web --strategy rings --dry-run", "fleet-run-cluster-in-no-stage.yaml");
    assert_eq!(start.code, 1, "{start:?}");
    assert_says(&start.stderr, &["west is in no stage"]);
}

#[test]
fn the_dashboard_shows_what_an_undo_will_do_and_prunes_only_when_asked() {
    let dump = Dump::open(&path("fleet-undo-with-migration.json")).unwrap();
    let taken = dump.taken().unwrap().to_rfc3339();
    let question = controlling_dump(dump, &taken).sized(200, 80).press(":crp/shop\nZ").text();
    assert_says(&question, &["back to 1.1", "start nowhere else: migrate-1-2", "run again: migrate-1-1"]);

    let mut driver = controlling_dump(Dump::open(&path("fleet-undo-secret-in-envelope.json")).unwrap(), NOW);
    assert_says(&driver.sized(200, 80).press(":crp/checkout\nZ").text(), &["only with --prune: PodMonitor checkout"]);
    assert_says(&driver.press("P").text(), &["This deletes PodMonitor checkout"]);
}

#[test]
fn an_undo_that_was_cut_off_after_its_record_is_shown_and_a_second_run_does_the_rest() {
    const DUMP: &str = "fleet-undo-with-migration.json";
    let whole = preview("undo shop", DUMP);
    let mut hub: Value = serde_json::from_slice(&std::fs::read(path(DUMP)).unwrap()).unwrap();
    let items = hub["items"].as_array_mut().unwrap();
    let placement = items.iter_mut().find(|item| item["kind"] == "ClusterResourcePlacement").unwrap();
    json_patch::merge(placement, &whole["writes"][0]["body"]);
    let run = |command: &str| Rollscope::offline().feed(&format!("{command} --from -"), hub.to_string().as_bytes());

    assert_says(&run("why shop").ok(), &["undo-unfinished", "rollscope undo crp/shop"]);
    let rest = run("undo shop --dry-run -o json").json()["items"][0].take();
    assert_eq!(rest["summary"], "Finish taking crp/shop back to snapshot 1 (1.1)");
    assert_eq!(writes(&rest), writes(&whole));
}

#[test]
fn a_promotion_ships_nothing_while_a_cluster_outside_its_first_wave_would_escape_the_hold() {
    let promote = |flags: &str| {
        let dump = path("fleet-pause-with-drifted-clusters.json");
        Rollscope::offline().run(&format!("promote auth --from {} --dry-run {flags} -- true", dump.display()))
    };
    assert_says(&promote("").refused("despite the pause"), &["prod-eu, prod-us"]);
    promote("--skip prod-eu --skip prod-us").ok();
}

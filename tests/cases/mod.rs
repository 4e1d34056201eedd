//! Situations that are easy to misjudge, in the commands and in the dashboard. Most are modelled on public bug reports.

mod actions;
mod edited;
mod evidence;
mod kinds;
mod policies;
mod releases;

use std::path::{Path, PathBuf};

use rollscope::cluster::dump::Dump;

use crate::{
    screens::{
        acting::controlling_dump,
        driver::{Driver, watching},
    },
    support::{Outcome, Rollscope},
};

/// The moment of the made-up dumps. Those from a running hub are JSON, and have their own.
const NOW: &str = "2026-03-02T10:00:00Z";

/// The dump, the rollout, `wait`'s exit code, the phase, and the code of a cause with words that the reason must have.
type Case<'a> = (&'a str, &'a str, i32, &'a str, &'a str, &'a [&'a str]);

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("karmada-job-failed.yaml", "karmada/shop/migrate-job", 3, "stuck", "workload-failed", &["west", "BackoffLimitExceeded"]),
    ("karmada-which-version-statefulset.yaml", "karmada/shop/db-statefulset", 3, "stuck", "not-applied", &["latest template"]),
    ("fleet-pickn-without-number.yaml", "rp/shop/web", 3, "stuck", "invalid-policy", &["numberOfClusters"]),
    ("karmada-override-sets-replicas.yaml", "karmada/shop/web-deployment", 0, "complete", "", &[]),
    ("fleet-namespace-terminating.yaml", "crp/web", 4, "progressing", "namespace-terminating", &["terminating", "east"]),
    ("cloneset-name-held-by-terminating-pod.yaml", "cloneset/shop/web", 3, "stuck", "scale-failed", &["refused", "web-bcdfk"]),
    ("fleet-deselected-held-by-finalizer.yaml", "crp/web", 3, "stuck", "removal-held", &["west", "work-cleanup", "2h"]),
    ("karmada-override-fails.yaml", "karmada/shop/web-deployment", 3, "stuck", "override-failed", &["west-tuning"]),
    ("cloneset-surge-while-paused.yaml", "cloneset/shop/web", 5, "paused", "pause-leaked", &["2 surge pods", "despite"]),
    ("cloneset-under-kruise-rollout.yaml", "cloneset/shop/web", 5, "paused", "under-kruise-rollout", &["web-canary"]),
    ("cloneset-scale-limit-stalls-update.yaml", "cloneset/shop/web", 3, "stuck", "scale-limit", &["scaleStrategy.maxUnavailable", "web-bcdfk"]),
    ("karmada-evicted-nowhere-to-go.yaml", "karmada/shop/web-deployment", 3, "stuck", "last-copy-evicting", &["last copy", "grace period"]),
    ("cloneset-preparing-after-rollback.yaml", "cloneset/shop/web", 3, "stuck", "pod-stranded", &["nothing to update"]),
    ("cloneset-partition-raised.yaml", "cloneset/shop/web", 5, "paused", "partition-raised", &["stay updated"]),
    ("fleet-override-wrong-scope.yaml", "rp/shop/web", 0, "complete", "override-unused", &["east-size"]),
    ("fleet-deleted-placement-leftovers.yaml", "crp/web", 1, "progressing", "leftovers", &["deleted", "east"]),
    ("karmada-no-binding.yaml", "karmada/shop/web-deployment", 3, "stuck", "no-binding", &["no binding was made"]),
    ("karmada-replicas-to-held.yaml", "karmada/shop/web-deployment", 5, "paused", "replicas-on-held-cluster", &["west"]),
    ("fleet-empty-stage.yaml", "crp/web", 5, "waiting", "stage-empty", &["prod", "empty"]),
    ("fleet-external-no-run.yaml", "crp/web", 3, "stuck", "no-run", &["no staged update run"]),
    ("fleet-placement-alone.yaml", "crp/web", 3, "stuck", "manifest-invalid", &["inner-run"]),
    ("karmada-bad-image-one-replica.json", "karmada/one/web-deployment", 4, "progressing", "workload-unhealthy", &["1 old replica"]),
    ("karmada-override-held.json", "karmada/ov/web-deployment", 5, "paused", "version-unknown", &["held"]),
    ("karmada-slow-rollout.json", "karmada/slow/web-deployment", 4, "progressing", "workload-unhealthy", &["7 of 12"]),
    ("karmada-lazy-policy-pending.json", "karmada/lazy/web-deployment", 0, "complete", "policy-pending", &["next template edit", "m2, m3"]),
    ("fleet-rollback-run.json", "crp/bill", 0, "complete", "rolled-back", &["rolled back to", "by run bill-back", "is newer"]),
    ("fleet-gitops-overridden.json", "crp/web", 4, "progressing", "pause-overridden", &["overridden"]),
    ("fleet-budget-left-at-zero.json", "crp/lab", 3, "stuck", "budget-zero", &["never update a cluster in place"]),
    ("fleet-cordoned.json", "crp/pay", 0, "complete", "cluster-cordoned", &["us-2"]),
];

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/dumps").join(name)
}

fn from(name: &str) -> String {
    let now = if name.ends_with("yaml") { format!(" --now {NOW}") } else { String::new() };
    format!("--from {}{now}", path(name).display())
}

fn run(command: &str, name: &str) -> Outcome {
    Rollscope::offline().run(&format!("{command} {}", from(name)))
}

#[track_caller]
fn assert_says(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "wanted {words:?} in\n{text}");
}

#[test]
fn the_commands_give_each_its_answer() {
    for &(name, rollout, exit, phase, code, words) in CASES {
        let table = run("get", name).ok();
        let row = table.lines().find(|row| row.starts_with(&format!("{rollout} "))).expect(name);
        assert_says(row, &[&[phase], words].concat());
        let why = run(&format!("why {rollout}"), name).ok();
        assert_says(&why, &[&format!("{rollout} is {phase}"), code]);
        assert!(!why.contains("controller-idle") && !why.contains("--reconcile"), "{why}");
        let waited = run(&format!("wait {rollout} --timeout 0s"), name);
        assert_eq!(waited.code, exit, "{name}: {waited:?}");
        assert_says(&waited.stderr, words);
    }
}

#[test]
fn the_dashboard_gives_each_its_answer() {
    for &(name, rollout, _, phase, _, words) in CASES {
        let dump = Dump::open(&path(name)).unwrap();
        let now = if name.ends_with("yaml") { NOW.to_owned() } else { dump.taken().unwrap().to_rfc3339() };
        let mut driver = Driver::start(async { watching(dump, &now) });
        let screen = driver.sized(400, 40).expect(&format!(":{rollout}\n"), &[&[rollout, phase]]).text();
        assert_says(&screen, words);
    }
}

#[test]
fn only_what_is_known_is_counted() {
    for (name, rollout, updated, done) in [
        ("karmada-bad-image-one-replica.json", "karmada/one/web-deployment", 3, 0),
        ("karmada-override-held.json", "karmada/ov/web-deployment", 0, 0),
        ("karmada-which-version-statefulset.yaml", "db-statefulset", 0, 0),
        ("fleet-rollback-run.json", "bill", 6, 6),
    ] {
        let item = &run(&format!("get {rollout} -o json"), name).json()["items"][0];
        assert_eq!((&item["updated"], &item["done"]), (&updated.into(), &done.into()), "{name}");
    }
}

#[test]
fn no_advice_does_harm() {
    for (name, harmful, right) in [
        ("cloneset-under-kruise-rollout.yaml", "\"partition\":0", "rollouts.rollouts.kruise.io web-canary"),
        ("cloneset-scale-limit-stalls-update.yaml", "--max-unavailable", "raise spec.scaleStrategy.maxUnavailable"),
        ("cloneset-preparing-after-rollback.yaml", "remove", "state=Normal"),
        ("cloneset-partition-raised.yaml", "update the rest", "registry.example.com/web:1.0"),
        ("fleet-rollback-run.json", "create a ", "fix that first"),
        ("fleet-budget-left-at-zero.json", "fix what is not ready", "at least 1"),
    ] {
        let why = run("why", name).ok();
        assert!(!why.contains(harmful) && why.contains(right), "{why}");
    }
    for action in ["pause", "step", "resume"] {
        run(&format!("{action} web --dry-run"), "cloneset-under-kruise-rollout.yaml")
            .refused("Kruise Rollout web-canary");
    }
}

#[test]
fn a_slow_rollout_is_timed_from_its_last_progress() {
    assert_says(&run("get --stuck-after 15s", "karmada-slow-rollout.json").ok(), &["progressing", "7 of 12"]);
    assert_says(&run("get --stuck-after 1s", "karmada-slow-rollout.json").ok(), &["stuck", "7 of 12"]);
    assert_says(&run("get --stuck-after 40s", "fleet-namespace-terminating.yaml").ok(), &["stuck"]);
}

#[test]
fn a_backlog_is_one_cause() {
    assert_says(
        run("why", "karmada-backlog-after-restart.yaml").ok().lines().next().unwrap(),
        &["Karmada is behind", "12 rollouts"],
    );
}

#[test]
fn a_paste_gets_all_that_it_can() {
    let undated = format!("why --from {}", path("cloneset-same-image-id-no-clock.yaml").display());
    assert_says(
        &Rollscope::offline().run(&undated).ok(),
        &["clock-assumed", "2026-03-02T09:31:40Z", "it is stuck: web-bcdfh did not restart"],
    );
    let alone = run("why", "fleet-placement-alone.yaml").ok();
    assert!(alone.find("no matches for kind") < alone.find("missing-data"), "{alone}");
    assert_says(
        &run("why", "fleet-describe-text.yaml").refused("kubectl describe"),
        &["kubernetes-fleet.io web -o yaml"],
    );
}

#[test]
fn a_dump_keeps_the_event_that_explains() {
    let dump = run("dump", "karmada-override-fails.yaml").ok();
    assert_says(&Rollscope::offline().feed("why --from -", dump.as_bytes()).ok(), &["west-tuning", "/data/region"]);
}

#[test]
fn no_action_spreads_what_was_taken_back() {
    for action in ["resume", "step"] {
        let item =
            &run(&format!("{action} web --dry-run -o json"), "fleet-resume-after-rollback.json").json()["items"][0];
        assert_says(item["summary"].as_str().unwrap(), &["waiting to be snapshotted"]);
        assert_eq!((item["moves"].to_string(), item["writes"].to_string()), ("[]".to_owned(), "[]".to_owned()));
    }
    run("why web --previous", "fleet-previous-is-the-bad-one.json").refused("is a rollback");
}

#[test]
fn step_until_names_the_edit_that_it_would_wait_for() {
    let name = "fleet-resume-after-rollback.json";
    let edit = "an edit is waiting to be snapshotted";
    assert_says(&run("step web --until env=prod --dry-run", name).ok(), &["Would wait", edit]);
    // By then the canary counts as failed, on the revision that the edit takes back.
    let failed = run("step web --until env=prod --dry-run --stuck-after 30s", name);
    assert_says(&failed.ok(), &["Would wait", edit]);
    let dump = Dump::open(&path(name)).unwrap();
    let now = dump.taken().unwrap().to_rfc3339();
    let question: &[&[&str]] = &[&["It first waits", edit], &["Moves each target before the breakpoint"]];
    controlling_dump(dump, &now).sized(160, 40).expect(":crp/web\nuenv=prod\n", question);
}

#[test]
fn a_karmada_pause_names_the_dependencies_that_it_does_not_hold() {
    let paused = &crate::support::samples::KARMADA_PAUSED;
    let why = Rollscope::offline().run(&format!("why {} --from {}", paused.rollout, paused.path().display())).ok();
    assert_says(&why, &["ConfigMap conf is not held", "pause-leaks"]);
    let running = std::fs::read_to_string(paused.path()).unwrap().replace("dispatching", "absent");
    let pause = Rollscope::offline().feed(&format!("pause {} --dry-run --from -", paused.rollout), running.as_bytes());
    assert_says(&pause.ok(), &["Not held", "ConfigMap conf"]);
}

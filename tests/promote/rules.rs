//! The rules that keep a promotion from making an incident worse, and the ways past them.

use std::{fs, time::Duration};

use serde_json::json;

use super::{finish, hold_and_ship, promote, start};
use crate::{
    stock::rig::{Hub, SETTINGS, WEB},
    support::signal,
};

fn kubectl(hub: &Hub, folder: &tempfile::TempDir) -> String {
    let kubeconfig = hub.server.kubeconfig();
    let cache = folder.path().join("cache");
    format!("kubectl --kubeconfig {} --cache-dir {}", kubeconfig.display(), cache.display())
}

/// A pipeline's server-side apply of this version, which forces no conflict.
fn apply(hub: &Hub, folder: &tempfile::TempDir, version: &str) -> String {
    let file = folder.path().join(format!("{version}.json"));
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "namespace": "shop"},
        "data": {"version": version}});
    fs::write(&file, settings.to_string()).unwrap();
    format!("{} apply --server-side -f {}", kubectl(hub, folder), file.display())
}

fn on_hub(hub: &Hub) -> serde_json::Value {
    hub.server.get(SETTINGS)["data"]["version"].take()
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl: use tests/run"]
fn a_bad_release_is_undone_each_time_it_is_shipped_and_the_fix_meets_no_conflict() {
    let hub = start(Hub::with_own_loops);
    let folder = tempfile::tempdir().unwrap();
    let release = |version: &str, flags: &str| {
        hub.heartbeats();
        promote(&hub, &format!("--bake 1s --on-failure undo {flags} -- {}", apply(&hub, &folder, version)))
    };
    // The test created the ConfigMap, so the pipeline first becomes its only manager.
    let (code, log) = promote(&hub, &format!("--bake 1s -- {} --force-conflicts", apply(&hub, &folder, "2")));
    assert_eq!((code, hub.clusters_on("2").len()), (0, 4), "{log}");

    let (code, log) = release("3", "--check false");
    assert!(code == 3 && log.contains("ndone to"), "{log}");
    assert_eq!((on_hub(&hub), hub.clusters_on("2").len()), (json!("2"), 4), "{log}");

    let generations = || Vec::from_iter(hub.works().iter().map(|work| work["metadata"]["generation"].clone()));
    let before = generations();
    let (code, log) = release("3", "--check true");
    assert!(code == 3 && log.contains("ndone to") && log.contains("failed its promotion"), "{log}");
    assert_eq!((on_hub(&hub), generations()), (json!("2"), before), "{log}");

    let (code, log) = release("4", "--check true");
    assert_eq!((code, hub.clusters_on("4").len()), (0, 4), "{log}");
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl: use tests/run"]
fn a_command_that_applies_the_budget_is_held_again_while_it_runs_and_after_it_fails() {
    let hub = start(Hub::with_own_loops);
    let folder = tempfile::tempdir().unwrap();
    let budget = || hub.server.get(WEB)["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"].take();
    let patch = json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 3}}}});
    let lift = format!("{} patch crp web --type merge -p '{patch}'", kubectl(&hub, &folder));
    let [script, lifted, go] = ["ship.sh", "lifted", "go"].map(|name| folder.path().join(name));
    let wait = format!("until [ -e {} ]; do sleep 0.1; done", go.display());
    fs::write(&script, format!("{lift}\ntouch {}\n{wait}\n{lift}\nexit 1\n", lifted.display())).unwrap();

    let running = hub.rollscope.spawn(&format!("promote web --bake 1s -- sh {}", script.display()));
    hub.until("the hold to be lifted and set again", || lifted.exists() && budget() == 0);
    fs::write(go, "").unwrap();
    let (code, log) = finish(&hub, running);
    assert_eq!((code, budget()), (3, json!(0)), "{log}");
    hub.rollscope.run("resume web").ok();
    assert_eq!(budget(), 3);
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_release_that_has_failed_is_shipped_only_when_it_is_named() {
    let hub = start(Hub::with_own_loops);
    hold_and_ship(&hub, "2");
    assert_eq!(promote(&hub, "--bake 1s --check false").0, 3);
    for action in ["step web", "step web --force", "resume web --force", "resume --tag none --force"] {
        let refused = hub.rollscope.run(action);
        assert_eq!(hub.clusters_on("2"), ["a"], "{action}: {refused:?}");
    }
    hub.rollscope.run("resume web --force").refused("--revision");
    assert!(hub.rollscope.run("why web").ok().contains("release-failed"));
    assert_eq!(promote(&hub, "--bake 1s --force").0, 3);
    assert_eq!(hub.clusters_on("2"), ["a"]);

    hub.rollscope.run("resume web --revision 1").ok();
    hub.until_all_on("2", 4);
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_promotion_lifts_a_tagged_pause_only_by_force_and_a_second_reason_replaces_the_first() {
    let hub = start(Hub::with_own_loops);
    hub.rollscope.run("pause web --reason first").ok();
    hub.rollscope.run("pause web --reason second").ok();
    let item = hub.rollscope.item("get web");
    assert_eq!((&item["pause"]["reason"], item["pauses"].as_array().unwrap().len()), (&json!("second"), 1));

    hub.rollscope.run("pause web --tag INC-1").ok();
    hub.ship("2");
    let before = hub.server.get(WEB)["metadata"]["annotations"].take();
    hub.rollscope.run("promote web --bake 1s").refused("INC-1");
    assert_eq!(hub.server.get(WEB)["metadata"]["annotations"], before);
    let (code, log) = promote(&hub, "--bake 1s --force");
    assert_eq!((code, hub.clusters_on("2").len()), (0, 4), "{log}");
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_promotion_goes_on_past_a_cluster_that_is_down_if_it_is_skipped() {
    let hub = start(Hub::with_own_loops);
    let folder = tempfile::tempdir().unwrap();
    hub.sick.replace(Some(("d", "1")));
    hub.until("d to be unavailable", || hub.clusters_with("Available", "False") == ["d"]);
    let command = apply(&hub, &folder, "2");
    let (code, log) = promote(&hub, &format!("--bake 1s --skip d -- {command} --force-conflicts"));
    assert!(code == 0 && hub.clusters_on("2").len() >= 3, "{log}");
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_step_goes_past_a_spent_budget_only_by_force_and_says_so() {
    let hub = Hub::with_own_loops(&["a", "b"], &json!({"placementType": "PickAll"}), &json!({"maxUnavailable": 1}));
    hub.until_all_on("1", 2);
    hold_and_ship(&hub, "2");
    // Nothing answers for a from here on, as if its agent had died.
    hub.rollscope.run("step web --cluster a").ok();
    hub.rollscope.run("step web --cluster b").refused("budget");
    assert!(hub.rollscope.run("step web --cluster b --force").ok().contains("budget"));
    hub.until_all_on("2", 2);
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_bake_starts_again_after_the_process_was_suspended() {
    let hub = start(Hub::with_own_loops);
    let folder = tempfile::tempdir().unwrap();
    let rounds = folder.path().join("rounds");
    hold_and_ship(&hub, "2");
    let check = format!("--check 'echo $ROLLSCOPE_CLUSTERS $ROLLSCOPE_SINCE >> {}'", rounds.display());
    let running = hub.rollscope.spawn(&format!("promote web --bake 6s {check}"));
    hub.until("the first check", || fs::read_to_string(&rounds).is_ok_and(|text| text.ends_with('\n')));
    signal(running.child.id(), "STOP");
    std::thread::sleep(Duration::from_secs(8));
    signal(running.child.id(), "CONT");
    let (code, log) = finish(&hub, running);
    let rounds = fs::read_to_string(rounds).unwrap();
    let mut bakes: Vec<_> = rounds.lines().filter(|round| round.starts_with("a ")).collect();
    bakes.dedup();
    assert!(code == 0 && bakes.len() > 1, "{rounds}{log}");
}

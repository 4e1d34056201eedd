//! `promote` on a real API server, with a real Prometheus. `stock::promoting` runs the same steps beside the stock hub.

mod checks;
mod prometheus;
mod rules;

use std::fs;

use prometheus::Prometheus;
use serde_json::{Value, json};

use crate::{
    stock::rig::{Hub, SETTINGS, WEB},
    support::{Background, Rollscope, grant_roles, signal},
};

const CLUSTERS: [&str; 4] = ["a", "b", "c", "d"];
const METRIC: &str = r#"--metric 'last_over_time(error_rate{cluster="$cluster"}[$window])' --max 0.01"#;

pub fn start(with: impl FnOnce(&[&str], &Value, &Value) -> Hub) -> Hub {
    let hub = with(&CLUSTERS, &json!({"placementType": "PickAll"}), &json!({"maxUnavailable": 2, "maxSurge": 1}));
    hub.server.patch(
        "/apis/cluster.kubernetes-fleet.io/v1beta1/memberclusters/c",
        &json!({"metadata": {"labels": {"env": "canary"}}}),
    );
    hub.until_all_on("1", 4);
    hub
}

fn finish(hub: &Hub, mut promote: Background) -> (i32, String) {
    hub.until("promote to end", || promote.child.try_wait().unwrap().is_some());
    (promote.exit_code(), promote.log())
}

fn promote(hub: &Hub, flags: &str) -> (i32, String) {
    finish(hub, hub.rollscope.spawn(&format!("promote web {flags}")))
}

fn hold_and_ship(hub: &Hub, version: &str) {
    hub.heartbeats();
    hub.rollscope.run("pause web").ok();
    hub.ship(version);
}

#[test]
#[ignore = "needs etcd, kube-apiserver and prometheus: use tests/run"]
fn bad_input_is_refused_before_the_first_write() {
    let hub = start(Hub::with_own_loops);
    let prometheus = Prometheus::start(true);
    let url = &prometheus.url;
    let before = hub.server.get(WEB)["metadata"].take();
    let checks =
        |name, rest: &str| prometheus.file(name, &format!("checks:\n- {{prometheus: '{url}', max: 1, {rest}}}"));
    prometheus.file("password", "hunter2\n");
    let login = "basicAuth: {username: ana, password: {file: password}}";
    for (flags, cause) in [
        (format!("--prometheus {url} {METRIC}"), "401"),
        (format!("--prometheus {} {METRIC}", url.replace("//", "//ana:hunter2@")), "holds a login"),
        (format!("--checks {}", checks("syntax", &format!("metric: 'sum(', {login}"))), "parse error"),
        (format!("--checks {}", checks("inline", "metric: up, bearerToken: hunter2")), "{env: NAME}"),
        (format!("--checks {}", checks("unset", "metric: up, bearerToken: {env: TOKEN}")), "TOKEN is not set"),
        (format!("--checks {}", checks("typo", "metrics: up")), "unknown field"),
        ("--first env=nowhere".to_owned(), "env=canary"),
    ] {
        assert!(!hub.rollscope.run(&format!("promote web {flags}")).refused(cause).contains("hunter2"));
    }
    grant_roles(&hub.server, "viewer", &["viewer.yaml"]);
    Rollscope::using(&hub.server.kubeconfig_of("viewer"))
        .run("promote web")
        .refused("can-i patch clusterresourceplacements");
    hub.rollscope
        .run(&format!("promote web --dry-run --checks {}", checks("good", &format!("metric: up, {login}"))))
        .ok();
    let after = hub.server.get(WEB)["metadata"].take();
    assert_eq!((&after["generation"], &after["annotations"]), (&before["generation"], &before["annotations"]));
}

#[test]
#[ignore = "needs etcd, kube-apiserver and prometheus: use tests/run"]
fn a_good_release_is_promoted_and_a_bad_one_undone() {
    good_then_bad(&start(Hub::with_own_loops));
}

pub fn good_then_bad(hub: &Hub) {
    let prometheus = Prometheus::start(false);
    let spec = hub.server.get(WEB)["spec"].take();
    let waves = prometheus.file("waves", "");
    let metric = format!("--prometheus {} {METRIC}", prometheus.url);
    prometheus.set(&CLUSTERS.map(|cluster| (cluster, "0.001")));
    hold_and_ship(hub, "2");
    let check = format!("--check 'echo $ROLLSCOPE_REF $ROLLSCOPE_REVISION $ROLLSCOPE_CLUSTERS >> {waves}'");
    let (code, log) = promote(hub, &format!("--first env=canary --bake 2s {check} {metric}"));
    let mut waves: Vec<_> = fs::read_to_string(waves).unwrap().lines().map(str::to_owned).collect();
    waves.dedup();
    assert_eq!((code, waves), (0, ["c", "a,b", "d"].map(|wave| format!("crp/web 1 {wave}")).into()), "{log}");
    let placement = hub.server.get(WEB);
    assert!(placement["spec"] == spec && !placement["metadata"]["annotations"].to_string().contains("rollscope"));

    let recording = prometheus.file("recording", "");
    let mut recorder = hub.rollscope.spawn(&format!("record {recording} --force"));
    recorder.wait_for("Recording");
    prometheus.set(&[("c", "0.5")]);
    hold_and_ship(hub, "3");
    let (code, log) = promote(hub, &format!("--first env=canary --bake 2s --on-failure undo {metric}"));
    assert!(code == 3 && log.contains("failed on c: 0.5 is above 0.01"), "{log}");
    hub.until_all_on("2", 4);
    assert_eq!(
        (&hub.server.get(SETTINGS)["data"]["version"], &hub.rollscope.item("get web")["phase"]),
        (&json!("2"), &json!("paused"))
    );
    signal(recorder.child.id(), "TERM");
    assert_eq!(recorder.exit_code(), 0);
    the_report_tells_it(&recording);
}

fn the_report_tells_it(recording: &str) {
    let report = Rollscope::offline().item(&format!("report {recording}"));
    let mut actions: Vec<_> = report["actions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|act| (act["action"].as_str().unwrap(), act["by"].as_str()))
        .collect();
    actions.retain(|(action, _)| *action != "promote");
    assert_eq!(actions, ["pause", "step", "check", "undo", "step"].map(|action| (action, Some("admin"))), "{report:#}");
    let canary = report["targets"]
        .as_array()
        .unwrap()
        .iter()
        .find(|stay| stay["name"] == "c" && stay["revision"] == "2")
        .unwrap();
    assert!(
        canary["given"].is_string() && canary["ready"].is_string() && report["versions"][2]["sameAs"] == "1",
        "{report:#}"
    );
    let markdown = Rollscope::offline().run(&format!("report {recording} web")).ok();
    let place = |words| markdown.find(words).unwrap_or_else(|| panic!("{words} is not in {markdown}"));
    assert!(place("0.5 is above 0.01") < place("+   version: \"3\"") && place("## Clusters") < place("## Gaps"));
}

#[test]
#[ignore = "needs etcd, kube-apiserver and prometheus: use tests/run"]
fn unknown_a_timeout_and_a_pause_each_leave_it_held_and_not_undone() {
    let hub = start(Hub::with_own_loops);
    let prometheus = Prometheus::start(false);
    let metric = format!("--prometheus {} {METRIC}", prometheus.url);
    prometheus.set(&[("b", "0")]);
    hold_and_ship(&hub, "2");
    for (flags, code, words) in [
        (&*format!("--bake 1s {metric}"), 5, "the result is empty"),
        ("--bake 1s --check 'exit 2'", 5, "exit code 2"),
        ("--bake 1s --check 'sleep 600' --check-timeout 1s", 5, "more than 1s"),
        ("--bake 2s --timeout 3s --check 'sleep 600'", 4, "timed out"),
    ] {
        let (ended, log) = promote(&hub, &format!("--on-failure undo {flags}"));
        assert!(ended == code && log.contains(words), "{log}");
    }
    let running = hub.rollscope.spawn("promote web --bake 30m");
    hub.until("others to see the bake", || {
        hub.rollscope.run("get web").stdout.contains("promotion by admin: baking a")
    });
    hub.rollscope.run("promote web").refused("is already promoting");
    assert!(hub.rollscope.run("pause web").ok().contains("stops the promotion"));
    assert_eq!(finish(&hub, running).0, 5);
    assert_eq!(
        (hub.clusters_on("2"), &hub.server.get(SETTINGS)["data"]["version"]),
        (vec!["a".to_owned()], &json!("2"))
    );
    assert_eq!(hub.rollscope.item("get web")["phase"], "paused");

    assert_eq!(finish(&hub, hub.rollscope.spawn("step web --wait")).0, 0);
    assert_eq!(hub.clusters_with("Available", "True").len(), 4);
    hub.ship("bad");
    assert_eq!(finish(&hub, hub.rollscope.spawn("step web --wait --stuck-after 2s")).0, 3);
}

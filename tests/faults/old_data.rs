//! Old data is never shown as current.

use serde_json::json;

use super::recovers;
use crate::support::{
    Rollscope,
    proxy::{Mood, Proxy},
    sample, signal,
};

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn after_etcd_is_restored_the_dashboard_goes_back_with_it() {
    let mut server = sample::hub();
    server.back_up_etcd();
    let mut screen = Rollscope::using(&server.kubeconfig()).in_terminal("control", 120, 30);
    // The restored server must not reach the version that the dashboard has seen by its own writes.
    for round in 0..300 {
        server.patch("/api/v1/namespaces/default", &json!({"metadata": {"labels": {"round": round.to_string()}}}));
    }
    recovers(&server, &mut screen, true);
    server.restore_etcd();
    screen.wait_for_line(&["crp/checkout", "1/6"]).wait_for_line(&["CONTROL", "live"]);
    let since_live = screen.raw().len();
    std::thread::sleep(std::time::Duration::from_secs(20));
    recovers(&server, &mut screen, true);
    assert!(!screen.raw()[since_live..].contains("STALE"), "the header has flapped");
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_link_that_falls_behind_says_by_how_much_and_a_recording_says_that_it_lost_the_hub() {
    let server = sample::hub();
    let proxy = Proxy::before(&server);
    let rollscope = Rollscope::using(&proxy.kubeconfig(&json!({"token": "any"})));
    let mut screen = rollscope.in_terminal("control", 120, 30);
    recovers(&server, &mut screen, false);
    proxy.turn(Mood::Trickling);
    let binding = server.path_of(&sample::binding(&server, "eu-west-1"));
    for round in 0..200 {
        server.patch(&binding, &json!({"metadata": {"annotations": {"round": format!("{round:2000}")}}}));
    }
    screen.wait_for("STALE").wait_for("s behind");
    proxy.turn(Mood::Well);
    recovers(&server, &mut screen, true);

    let file = server.dir().join("lost.rec").display().to_string();
    let mut recorder = rollscope.spawn(&format!("record {file}"));
    recorder.wait_for("Recording");
    proxy.turn(Mood::Refusing(502));
    let read = || Rollscope::offline().run(&format!("get --from {file}"));
    crate::support::eventually("a warning", || read().stderr.contains("had lost the hub").then_some(()));
    signal(recorder.child.id(), "TERM");
    recorder.exit_code();
    assert!(read().stdout.contains("crp/checkout"));
    Rollscope::offline().run(&format!("get --from {file} --now 2100-01-01T00:00:00Z")).refused("ends before");
}

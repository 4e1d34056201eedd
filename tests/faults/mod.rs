//! What a real hub does to a dashboard during an incident.

mod old_data;

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use crate::support::{
    Rollscope, Server, eventually,
    proxy::{Mood, Proxy},
    sample::{self, *},
    signal,
    terminal::Terminal,
};

/// Changes a binding on the server, and waits for the screen to show it as live.
#[track_caller]
fn recovers(server: &Server, screen: &mut Terminal, healthy: bool) {
    if healthy {
        heal(server, "eu-west-1")
    } else {
        report(server, "eu-west-1", "Applied", "False", "ApplyInProgress")
    }
    screen.wait_for_line(&["crp/checkout", if healthy { "2/6" } else { "1/6" }]).wait_for_line(&["CONTROL", "live"]);
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_restart_and_crds_that_vanish_and_appear() {
    let mut server = sample::hub();
    let mut screen = Rollscope::using(&server.kubeconfig()).in_terminal("control", 120, 30);
    recovers(&server, &mut screen, false);
    server.stop_apiserver();
    screen
        .wait_for("STALE")
        .wait_for("last known state")
        .wait_for("crp/checkout")
        .press("p")
        .wait_for("nothing is written while the data is stale");
    server.start_apiserver();
    recovers(&server, &mut screen, true);

    let crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    for binding in server.get(&format!("{API}/clusterresourcebindings"))["items"].as_array().unwrap() {
        server.patch(&server.path_of(binding), &json!({"metadata": {"finalizers": null}}));
    }
    let mut crd =
        server.expect("DELETE", &format!("{crds}/clusterresourcebindings.placement.kubernetes-fleet.io"), None);
    screen.wait_for_line(&["crp/audit", "unknown", "cannot read"]).wait_for("does not serve");
    crd["metadata"] = json!({"name": crd["metadata"]["name"]});
    eventually("the CRD to be created again", || (server.call("POST", crds, Some(&crd)).0 == 201).then_some(()));
    eventually("its kind to be served", || {
        (server.call("GET", &format!("{API}/clusterresourcebindings"), None).0 == 200).then_some(())
    });
    sample::objects()
        .iter()
        .filter(|object| object["kind"] == "ClusterResourceBinding")
        .for_each(|binding| drop(server.create(binding)));
    screen.wait_for_line(&["crp/audit", "complete"]);
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_gateway_that_is_slow_refuses_forgets_or_goes_silent() {
    let server = sample::hub();
    let proxy = Proxy::before(&server);
    let rollscope = Rollscope::using(&proxy.kubeconfig(&json!({"token": "any"})));
    proxy.turn(Mood::Slow);
    let mut screen = rollscope.in_terminal("control", 120, 30);
    screen.wait_for_line(&["crp/checkout", "unknown", "loading"]);
    recovers(&server, &mut screen, false);

    // Karmada has a kind of the same name.
    let bindings = format!("{API}/clusterresourcebindings");
    for (status, words, healthy) in
        [(429, "HTTP 429", true), (502, "HTTP 502", false), (200, "not a Kubernetes API server", true)]
    {
        proxy.requests();
        let began = std::time::Instant::now();
        proxy.turn(Mood::Refusing(status));
        screen.wait_for("STALE").wait_for(words);
        rollscope.run("get").refused(words);
        let asked = proxy.requests().iter().filter(|request| request.contains(&bindings)).count() as u64;
        assert!(asked <= 5 + began.elapsed().as_secs(), "{asked} requests for one kind in {:?}", began.elapsed());
        proxy.turn(Mood::Well);
        recovers(&server, &mut screen, healthy);
    }
    assert!(!screen.raw().contains("gateway</html>"));

    proxy.requests();
    proxy.turn(Mood::Forgetful);
    screen.wait_for("no longer has that version");
    let list = format!("{bindings}?resourceVersion=");
    let relist = eventually("the bindings to be listed again", || {
        proxy.requests().into_iter().find(|request| request.contains(&list))
    });
    assert!(!relist.contains("resourceVersion=0"), "{relist}");
    proxy.turn(Mood::Well);
    recovers(&server, &mut screen, false);

    proxy.turn(Mood::Silent);
    recovers(&server, &mut screen, true);
    assert!(proxy.requests().iter().all(|request| request.starts_with("GET ")));
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn logging_in_works_as_with_kubectl() {
    let server = sample::hub();
    certificates_proxies_and_several_files(&server);

    let proxy = Proxy::before(&server);
    let cached = server.dir().join("cached-token");
    let plugin = server.dir().join("login");
    fs::write(
        &plugin,
        format!(
            r#"#!/bin/sh
[ -f {0} ] || {{ echo "Device code?" >&2; read -r token || exit 1; echo "$token" > {0}; }}
echo '{{"kind": "ExecCredential", "status": {{"token": "'"$(cat {0})"'"}}}}'
"#,
            cached.display()
        ),
    )
    .unwrap();
    fs::set_permissions(&plugin, fs::Permissions::from_mode(0o755)).unwrap();
    let accept = |token: &str| {
        proxy.conduct.lock().unwrap().token = Some(token.to_owned());
        proxy.cut_watches();
    };
    accept("first");
    let user = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./login", "interactiveMode": "IfAvailable"}});
    let mut screen = Rollscope::using(&proxy.kubeconfig_with_tls(&server, &user)).in_terminal("control", 120, 30);
    screen.wait_for("Device code?").press("first\r");
    recovers(&server, &mut screen, false);

    fs::write(&cached, "second").unwrap();
    accept("second");
    recovers(&server, &mut screen, true);

    fs::remove_file(&cached).unwrap();
    accept("third");
    screen.wait_for("STALE").wait_for("credential plugin").wait_for("ctrl-r reconnect");
    screen.press("\x12").wait_for("Connecting to gateway").press("third\r");
    recovers(&server, &mut screen, false);

    fs::remove_file(&cached).unwrap();
    screen.press("\x12").wait_for("Device code?");
    signal(screen.pid(), "TERM");
    assert_eq!(screen.exit_code(), 0, "a login that is waiting must not keep it alive");
}

fn certificates_proxies_and_several_files(server: &Server) {
    let proxy = Proxy::before(server);
    let mut config: Value = serde_json::from_str(&fs::read_to_string(server.kubeconfig()).unwrap()).unwrap();
    config["clusters"][0]["name"] = "tunnelled".into();
    config["clusters"][0]["cluster"]["proxy-url"] = format!("http://127.0.0.1:{}", proxy.port).into();
    config["users"] =
        json!([{"name": "holder", "user": {"client-certificate": "client.crt", "client-key": "accounts.key"}}]);
    config["contexts"] = json!([{"name": "by-certificate", "context": {"cluster": "tunnelled", "user": "holder"}}]);
    config["current-context"] = "by-certificate".into();
    let second = server.dir().join("second");
    fs::write(&second, config.to_string()).unwrap();
    let files = format!("{0}.missing:{0}:{1}", server.kubeconfig().display(), second.display());
    let mut screen = Rollscope::offline().with("KUBECONFIG", files).in_terminal("control", 120, 30);
    screen.wait_for_line(&["test-hub", "live"]).press(":ctx nope\r").wait_for("one of test-hub, by-certificate");
    assert!(proxy.requests().is_empty());
    screen
        .press(":ctx by-certificate\r")
        .wait_for_line(&["by-certificate", "live"])
        .wait_for("crp/checkout")
        .press("p")
        .wait_for("y pause")
        .press("v")
        .wait_for(r#"\"by\":\"holder\""#);
    assert!(proxy.requests().iter().any(|request| request.starts_with("CONNECT ")));
}

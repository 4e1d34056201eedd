//! Pods and logs. One server plays the hub and its member, and a stand-in kubelet serves the logs.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::Command,
    sync::Arc,
    thread,
};

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde_json::json;

use crate::support::{Rollscope, Server, grant_roles, sample, server::program, terminal::ENTER};

/// Answers each request with its own request line, and some bytes that a terminal would act on. A log that is
/// followed also has a line of 10 MB, and then many short ones.
fn kubelet(server: &Server) -> u16 {
    let flags = "req -x509 -newkey rsa:2048 -nodes -subj /CN=kubelet -keyout kubelet.key -out kubelet.crt";
    assert!(
        Command::new(program("openssl"))
            .current_dir(server.dir())
            .args(flags.split(' '))
            .output()
            .unwrap()
            .status
            .success()
    );
    let certificate = CertificateDer::from_pem_file(server.dir().join("kubelet.crt"));
    let key = PrivateKeyDer::from_pem_file(server.dir().join("kubelet.key"));
    #[allow(deprecated, reason = "ring is the only provider in this build")]
    let config = Arc::new(
        rustls::ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.unwrap()], key.unwrap())
            .unwrap(),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream = rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), socket);
            let head: Vec<_> =
                BufReader::new(&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let request = head.first().map_or("", String::as_str);
            let mut body = [request.as_bytes(), b"\nfatal \x1b[2J\xff\n"].concat();
            if request.contains("follow=true") {
                body.extend("x".repeat(10_000_000).bytes());
                (0..20_000).for_each(|number| body.extend(format!("\nline {number}").bytes()));
            }
            let _ = stream.write_all(
                &[
                    format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())
                        .as_bytes(),
                    &body,
                ]
                .concat(),
            );
        }
    });
    port
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn the_log_of_the_crash_is_four_keys_away_and_stays_text() {
    let server = sample::hub();
    let status = json!({"addresses": [{"type": "Hostname", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet(&server)}}});
    server.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}, "status": status}));
    let labels = json!({"app": "checkout"});
    let containers = json!([{"name": "proxy", "image": "proxy"}, {"name": "web", "image": "web"}]);
    let metadata = |name| json!({"name": name, "namespace": "checkout", "labels": labels});
    server.create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata("default")}));
    server.create(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata("checkout"),
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}}}));
    let running = |name| json!({"name": name, "ready": true, "state": {"running": {}}});
    let crashing = json!({"name": "web", "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1}}});
    for (name, web) in [("a-well", running("web")), ("b-crashing", crashing)] {
        let spec = json!({"nodeName": "node", "containers": containers});
        let status = json!({"containerStatuses": [running("proxy"), web]});
        server.create(
            &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata(name), "spec": spec, "status": status}),
        );
    }

    let config = server.dir().join("config.toml");
    std::fs::write(&config, "[members]\neu-central-1 = 'test-hub'").unwrap();
    grant_roles(&server, "viewer", &["viewer.yaml", "member-viewer.yaml"]);
    let rollscope = Rollscope::using(&server.kubeconfig_of("viewer"));

    rollscope.run("logs checkout").refused("no context named eu-central-1");
    rollscope.run("logs checkout --cluster mars").refused("has no target mars");
    let log = rollscope.run("logs checkout --member eu-central-1=test-hub").ok();
    assert!(log.contains("/b-crashing/web?previous=true") && log.ends_with("fatal \\u001b[2J\u{fffd}\n"), "{log}");
    let followed = rollscope.run("logs checkout --member eu-central-1=test-hub -f").ok();
    let lines: Vec<_> = followed.lines().collect();
    assert!(lines[0].contains("/web?follow=true&tailLines"), "{}", lines[0]);
    assert_eq!((lines.len(), lines[2].chars().count(), lines[3]), (20_003, 64 * 1024 + 1, "line 0"));

    let mut screen = rollscope.with("ROLLSCOPE_CONFIG", config.display()).in_terminal("", 140, 36);
    screen
        .wait_for_line(&["›", "crp/checkout", "1/6"])
        .press(ENTER)
        .wait_for("On 2.8.0 (3)")
        .press(ENTER)
        .wait_for("enter pods");
    screen
        .press(ENTER)
        .wait_for_line(&["b-crashing", "CrashLoopBackOff, exit code 1"])
        .press("l")
        .wait_for("/b-crashing/web?previous=true");
    screen.wait_for("fatal \\u001b[2J").press("p").wait_for("line 19999");
}

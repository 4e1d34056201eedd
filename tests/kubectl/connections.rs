//! Connections that a server ends, a self-signed server, and an OIDC provider that takes each refresh token once.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use super::kubectl;
use crate::support::{BINARY, Outcome, Rollscope, Server, proxy::Proxy, sample, server::program, tls};

const PLACEMENTS: &str = "/apis/placement.kubernetes-fleet.io/v1beta1/clusterresourceplacements";

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn no_read_or_write_is_lost_to_a_goaway() {
    let server = Server::with_flags("--goaway-chance=0.02");
    server.install_crds(&["fleet"], &Rollscope::offline().run("crds").ok());
    for number in 0..100 {
        let spec = json!({"resourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": "web"}]});
        server
            .create(&json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ClusterResourcePlacement",
            "metadata": {"name": format!("app-{number}")}, "spec": spec}));
    }
    let rollscope = Rollscope::using(&crate::support::far::kubeconfig(&server, 15).0);
    kubectl(&rollscope, "get crp").ok();
    for _ in 0..10 {
        assert_eq!(rollscope.run("get -o name").ok().lines().count(), 100);
    }
    rollscope.run("pause --all").ok();
    let placements = server.get(PLACEMENTS)["items"].take();
    let is_paused = |one: &&Value| one["metadata"]["annotations"]["rollscope/pause"].is_string();
    assert_eq!(placements.as_array().unwrap().iter().filter(is_paused).count(), 100);
}

fn openssl(server: &Server, arguments: &str) {
    let ran = Command::new(program("openssl")).args(arguments.split(' ')).current_dir(server.dir()).output();
    Outcome::from(ran.unwrap()).ok();
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_server_can_be_its_own_authority() {
    let mut server = sample::hub();
    let self_signed = "req -x509 -key accounts.key -days 2 -subj /CN=hub -addext basicConstraints=critical,CA:TRUE";
    server.stop_apiserver();
    openssl(&server, &format!("{self_signed} -addext subjectAltName=IP:127.0.0.1 -out certs/apiserver.crt"));
    fs::copy(server.dir().join("accounts.key"), server.dir().join("certs/apiserver.key")).unwrap();
    openssl(&server, "req -x509 -newkey rsa:2048 -nodes -keyout other.key -subj /CN=other -out other.crt");
    server.start_apiserver();

    let proxy = Proxy::before(&server);
    for (cluster, connects) in [
        (json!({}), true),
        (json!({"proxy-url": format!("http://127.0.0.1:{}", proxy.port)}), true),
        (json!({"tls-server-name": "elsewhere"}), false),
        (json!({"certificate-authority": "other.crt"}), false),
    ] {
        let rollscope = super::kubeconfigs::changed(&server, cluster.clone(), json!({}));
        assert_eq!(kubectl(&rollscope, "get crp").code == 0, connects, "{cluster}");
        assert_eq!(rollscope.run("get crp").code == 0, connects, "{cluster}");
    }
}

fn id_token(expires: i64) -> String {
    let part = |value: Value| BASE64_URL_SAFE_NO_PAD.encode(value.to_string());
    format!("{}.{}.unsigned", part(json!({"alg": "none"})), part(json!({"exp": expires})))
}

/// Takes only the refresh token `r` and the number of renewals so far.
fn answer_as_provider(mut client: TcpStream, issuer: &str, renewals: &AtomicUsize, fresh: &str) {
    let mut reader = BufReader::new(client.try_clone().unwrap());
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    let mut form = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut form).unwrap();
    let (status, body) = if form.is_empty() {
        (200, json!({"token_endpoint": format!("{issuer}/token")}))
    } else if form.contains(&format!("refresh_token=r{}", renewals.load(SeqCst))) {
        let next = format!("r{}", renewals.fetch_add(1, SeqCst) + 1);
        (200, json!({"access_token": "a", "token_type": "bearer", "id_token": fresh, "refresh_token": next}))
    } else {
        (400, json!({"error": "invalid_grant"}))
    };
    let body = body.to_string();
    let headers = format!("Content-Type: application/json\r\nConnection: close\r\nContent-Length: {}", body.len());
    let _ = write!(client, "HTTP/1.1 {status} X\r\n{headers}\r\n\r\n{body}");
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn renewing_an_oidc_token_does_not_log_kubectl_out() {
    let server = sample::hub();
    let fresh = id_token(chrono::Utc::now().timestamp() + 3600);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let issuer = format!("https://127.0.0.1:{}", tls::before(listener.local_addr().unwrap().port(), &server));
    let renewals = Arc::new(AtomicUsize::new(0));
    thread::spawn({
        let issuer = issuer.clone();
        let renewals = renewals.clone();
        let fresh = fresh.clone();
        move || listener.incoming().flatten().for_each(|client| answer_as_provider(client, &issuer, &renewals, &fresh))
    });
    let gateway = Proxy::before(&server);
    gateway.conduct.lock().unwrap().token = Some(fresh.clone());
    let config = json!({"client-id": "kubernetes", "client-secret": "s", "idp-issuer-url": issuer, "id-token": id_token(1),
        "refresh-token": "r0", "idp-certificate-authority": server.dir().join("certs/apiserver.crt")});
    let path = gateway.kubeconfig_with_tls(&server, &json!({"auth-provider": {"name": "oidc", "config": config}}));

    Rollscope::using(&path).with("PATH", BINARY).run("get").refused("kubectl, which renews it, cannot be run");
    assert_eq!(renewals.load(SeqCst), 0);

    let rollscope = Rollscope::using(&path).with("PATH", program("kubectl").parent().unwrap().display());
    assert!(rollscope.run("get").ok().contains("crp/checkout"));
    rollscope.run("get").ok();
    assert_eq!(renewals.load(SeqCst), 1);

    fs::write(&path, fs::read_to_string(&path).unwrap().replace(&fresh, &id_token(1))).unwrap();
    kubectl(&rollscope, "get crp").ok();
    assert_eq!(renewals.load(SeqCst), 2);
}

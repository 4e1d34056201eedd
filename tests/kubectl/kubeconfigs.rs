//! Kubeconfigs and environments in the forms that people have them.

use std::{fs, path::PathBuf, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::kubectl;
use crate::support::{Outcome, Rollscope, Server, proxy::Proxy, sample, server::program, tls};

fn save(server: &Server, name: &str, content: impl ToString) -> PathBuf {
    let path = server.dir().join(name);
    fs::write(&path, content.to_string()).unwrap();
    path
}

/// The administrator's kubeconfig, with these fields of its cluster and its user changed.
pub fn changed(server: &Server, cluster: Value, user: Value) -> Rollscope {
    let mut config: Value = serde_json::from_str(&fs::read_to_string(server.kubeconfig()).unwrap()).unwrap();
    json_patch::merge(&mut config["clusters"][0]["cluster"], &cluster);
    json_patch::merge(&mut config["users"][0]["user"], &user);
    Rollscope::using(&save(server, &format!("changed-{}", fastrand::u32(..)), config))
}

#[track_caller]
fn both_connect(rollscope: &Rollscope) {
    assert!(kubectl(rollscope, "get crp -o name").ok().contains("/checkout\n"));
    assert!(rollscope.run("get crp -o name").ok().contains("/checkout\n"));
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn rollscope_connects_where_kubectl_does() {
    let server = sample::hub();
    files_and_fields(&server);
    tokens(&server);
    proxies(&server);
    certificates_that_we_cannot_use(&server);
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn plain_http_carries_what_kubectl_sends_and_no_credential() {
    let server = sample::hub();
    let gateway = Proxy::before(&server);
    let heard = || std::mem::take(&mut gateway.conduct.lock().unwrap().identities);
    let trace = server.dir().join("the-plugin-ran");
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [trace], "interactiveMode": "Never"});
    let users = [
        json!({"token": "hunter2"}),
        json!({"tokenFile": save(&server, "token", "hunter2")}),
        json!({"tokenFile": "missing"}),
        json!({"username": "ana", "password": "hunter2"}),
        json!({"exec": plugin}),
        json!({"token": "hunter2", "as": "viewer", "as-groups": ["team"]}),
    ];
    for user in users {
        let rollscope = Rollscope::using(&gateway.kubeconfig(&user));
        kubectl(&rollscope, "get --raw /version").ok();
        let theirs = heard();
        rollscope.run("get crp").ok();
        assert_eq!(heard(), theirs, "{user}");
    }
    assert!(!trace.exists());

    Rollscope::using(&gateway.kubeconfig_with_tls(&server, &json!({"token": "hunter2"}))).run("get crp").ok();
    assert_eq!(Vec::from_iter(heard()), ["authorization: Bearer hunter2"]);
}

fn files_and_fields(server: &Server) {
    let empty = save(server, "empty", json!({"apiVersion": "v1", "kind": "Config", "current-context": ""}));
    let both = format!("{}:{}", empty.display(), server.kubeconfig().display());
    both_connect(&Rollscope::offline().with("KUBECONFIG", both));
    let gateway = Proxy::before(server);
    let plain = json!({"server": format!("127.0.0.1:{}", gateway.port), "certificate-authority": null});
    both_connect(&changed(server, plain.clone(), json!({})));
    gateway.conduct.lock().unwrap().token = Some(server.admin_token());
    changed(server, plain, json!({})).run("get").refused("none are sent over plain HTTP");
    // kubectl would try plain HTTP here too.
    changed(server, json!({"server": format!("127.0.0.1:{}", server.port())}), json!({})).run("get").ok();
    both_connect(&changed(server, json!({}), json!({"client-certificate-data": "", "client-key-data": ""})));

    let wrapped = |file: &str| {
        let encoded = BASE64_STANDARD.encode(fs::read(server.dir().join(file)).unwrap());
        String::from_utf8(encoded.as_bytes().chunks(76).collect::<Vec<_>>().join(&b'\n')).unwrap()
    };
    both_connect(&changed(
        server,
        json!({"certificate-authority": null, "certificate-authority-data": wrapped("certs/apiserver.crt")}),
        json!({"token": null, "client-certificate-data": wrapped("client.crt"), "client-key-data": wrapped("accounts.key")}),
    ));
}

fn tokens(server: &Server) {
    let file = save(server, "token", format!("{}\n", server.admin_token()));
    both_connect(&changed(server, json!({}), json!({"token": null, "tokenFile": file})));
    both_connect(&changed(server, json!({}), json!({"token": "expired", "tokenFile": file})));
    let plugin =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "false", "interactiveMode": "Never"});
    both_connect(&changed(server, json!({}), json!({"exec": plugin})));
}

fn proxies(server: &Server) {
    let proxy = Proxy::before(server);
    let address = format!("127.0.0.1:{}", proxy.port);
    // Proxies are not used for loopback. 0.0.0.0 is this machine too, and does not count as loopback.
    let mut remote = json!({"server": format!("https://0.0.0.0:{}", server.port()), "tls-server-name": "kubernetes"});
    let is_proxied = |rollscope: Rollscope| {
        kubectl(&rollscope, "get crp").ok();
        let theirs = !proxy.requests().is_empty();
        rollscope.run("get").ok();
        assert_eq!(!proxy.requests().is_empty(), theirs, "{:?}", rollscope.env);
        theirs
    };
    let by_environment = changed(server, remote.clone(), json!({})).with("HTTPS_PROXY", &address);
    assert!(is_proxied(by_environment.clone()));
    assert!(is_proxied(by_environment.clone().with("NO_PROXY", "example.test,")));
    assert!(!is_proxied(by_environment.with("NO_PROXY", "example.test, 0.0.0.0 ,")));
    remote["proxy-url"] = format!("http://{address}").into();
    assert!(is_proxied(changed(server, remote, json!({})).with("NO_PROXY", "*")));
}

fn certificates_that_we_cannot_use(server: &Server) {
    let openssl = |arguments: &str| {
        let ran = Command::new(program("openssl")).args(arguments.split(' ')).current_dir(server.dir()).output();
        let ran = Outcome::from(ran.unwrap());
        assert_eq!(ran.code, 0, "{ran:#?}");
        ran.stdout + &ran.stderr
    };
    openssl("ecparam -name secp521r1 -genkey -noout -out p521.key");
    openssl("req -key p521.key -CA client.crt -CAkey accounts.key -out p521.crt -subj /O=system:masters/CN=long");
    // Before OpenSSL 3.2, having no extension was enough.
    let version_1 = if openssl("req -help").contains("-x509v1") { " -x509v1" } else { "" };
    openssl(&format!(
        "req -key accounts.key -config /dev/null -CA client.crt -CAkey accounts.key -out v1.crt -subj /O=system:masters/CN=old{version_1}"
    ));
    for (certificate, key, words) in
        [("p521.crt", "p521.key", "its client-key is of a kind"), ("v1.crt", "accounts.key", "is X.509 version 1")]
    {
        let user = json!({"token": null, "client-certificate": certificate, "client-key": key});
        let rollscope = changed(server, json!({}), user);
        kubectl(&rollscope, "get crp").ok();
        rollscope.run("get").refused(words);
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_login_that_was_named_for_one_context_is_not_taken_to_another() {
    let server = sample::hub();
    let gateways = [Proxy::before(&server), Proxy::before(&server)];
    let [first_heard, second_heard] =
        gateways.each_ref().map(|gateway| || std::mem::take(&mut gateway.conduct.lock().unwrap().identities));
    let cluster = |name: &str, gateway: &Proxy| {
        let address = format!("https://127.0.0.1:{}", tls::before(gateway.port, &server));
        json!({"name": name, "cluster": {"server": address, "certificate-authority": "certs/apiserver.crt"}})
    };
    let config = json!({"apiVersion": "v1", "kind": "Config", "current-context": "first",
        "clusters": [cluster("first", &gateways[0]), cluster("second", &gateways[1])],
        "users": (["first", "second", "special"].map(|name| json!({"name": name, "user": {"token": name}}))),
        "contexts": (["first", "second"].map(|name| json!({"name": name, "context": {"cluster": name, "user": name}})))});
    let rollscope = Rollscope::using(&save(&server, "two", config));
    let flags = "--user special --as viewer --as-group team";
    kubectl(&rollscope, &format!("get --raw /version {flags}")).ok();
    kubectl(&rollscope, "get --raw /version --context second").ok();
    let as_flagged = first_heard();
    let as_its_own_user = second_heard();

    let mut screen = rollscope.in_terminal(flags, 120, 30);
    screen.wait_for_line(&["first", "live"]).press(":ctx second\r").wait_for("apply only to first");
    assert_eq!(first_heard(), as_flagged);
    assert_eq!(second_heard(), as_its_own_user);
    screen
        .press(":ctx first\r")
        .wait_until("the first context again", |text| text.contains("crp/checkout") && !text.contains("second"));
    assert_eq!(first_heard(), as_flagged);

    second_heard();
    rollscope.run(&format!("logs checkout --member eu-central-1=second {flags}"));
    assert_eq!(second_heard(), as_its_own_user);
}

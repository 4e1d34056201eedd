//! A real API server as Karmada's, with estimators on loopback and a second server as a member.

use std::{fs, net::TcpListener};

use serde_json::{Value, json};

use super::{
    estimator::{Estimator, PATIENT, certificates, unschedulable},
    objects::*,
};
use crate::support::{Rollscope, Server, eventually, grant_roles, server_with, terminal::ENTER};

const BINDING: &str = "/apis/work.karmada.io/v1alpha2/namespaces/shop/resourcebindings/web-deployment";
const POLICY: &str = "/apis/policy.karmada.io/v1alpha1/namespaces/shop/propagationpolicies/shop";

fn with_roles(hub: &Server, user: &str, roles: &[&str]) -> Rollscope {
    grant_roles(hub, user, roles);
    Rollscope::using(&hub.kubeconfig_of(user))
}

/// A member on which `shop/web` has one pod that counts, and three that must not.
fn member() -> Server {
    let member = Server::bare();
    let owned_by = |mut object: Value, owner: &Value| {
        let reference = json!({"apiVersion": "apps/v1", "kind": owner["kind"], "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"], "controller": true});
        object["metadata"]["ownerReferences"] = json!([reference]);
        member.create(&object)
    };
    let deployment = member.create(&workload("Deployment", "web", "web:2"));
    let [old, new] = [("web-old", "web:1"), ("web-new", "web:2")]
        .map(|(name, image)| owned_by(workload("ReplicaSet", name, image), &deployment));
    let long_ago = json!("2020-01-01T00:00:00Z");
    let just_now = &deployment["metadata"]["creationTimestamp"];
    for (name, set, since, phase) in [
        ("overdue", &new, &long_ago, "Pending"),
        ("recent", &new, just_now, "Pending"),
        ("outdated", &old, &long_ago, "Pending"),
        ("finished", &new, &long_ago, "Failed"),
    ] {
        let template = &set["spec"]["template"];
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod", "spec": template["spec"],
            "metadata": {"namespace": "shop", "name": name, "labels": template["metadata"]["labels"]},
            "status": {"phase": phase, "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": since}]},
        });
        owned_by(pod, set);
    }
    member
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn estimators_are_asked_and_a_binding_is_descheduled_once() {
    // No `Cluster` kind, as on any server with only Karmada's CRDs.
    let hub = server_with(&["work.karmada.io", "policy.karmada.io"]);
    hub.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "karmada-system"}}));
    hub.create(&policy("shop"));
    let before = hub.create(&binding("web", "shop", &[("a", 10, 2), ("b", 5, 3), ("c", 4, 1), ("d", 1, 1)]));
    let rollscope = with_roles(&hub, "viewer", &["viewer.yaml"]);
    assert_eq!(unschedulable(&rollscope, ""), json!([null, null, null, 0]));

    let plain = Estimator::start(3, None);
    let grpc = format!("--estimator a=127.0.0.1:{}", plain.port);
    assert_eq!(unschedulable(&rollscope, &grpc), json!([3, null, null, 0]));
    let message =
        b"\x0a\x01a\x12\x20\x0a\x07apps/v1\x12\x0aDeployment\x1a\x04shop\x22\x03web\x18\x80\xf0\x92\xcb\xdd\x08";
    assert_eq!(plain.calls.lock().unwrap()[0], ("kind=Deployment, name=shop/web".to_owned(), message.to_vec()));

    services_and_the_config_file_name_estimators(&hub, &rollscope, plain.port);
    tls_is_checked(&hub, &rollscope);
    let dump = rollscope.run(&format!("dump {PATIENT} {grpc}")).ok();
    let replayed = Rollscope::offline().feed("plan --from - -o json", dump.as_bytes()).json();
    assert_eq!(replayed["items"][0]["deschedule"]["clusters"][0]["newDesired"], 7);
    assert_eq!(hub.get(BINDING), before, "reading wrote nothing");

    // The estimator of c takes the connection and never answers.
    let member = member();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let rights = [("apps", "deployments", "get"), ("apps", "replicasets", "list"), ("", "pods", "list")];
    let rules =
        rights.map(|(group, resource, verb)| json!({"apiGroups": [group], "resources": [resource], "verbs": [verb]}));
    member.grant("viewer", &json!(rules));
    let counted =
        format!("--estimator-kubeconfig b={} --unschedulable-threshold 1h", member.kubeconfig_of("viewer").display());
    assert_eq!(unschedulable(&rollscope, &counted), json!([null, 1, null, 0]));
    let flags = format!("{grpc} {counted} --estimator c={} --estimator-interval 1s", silent.local_addr().unwrap());
    let _descheduler = with_roles(&hub, "reconciler", &["reconciler-descheduler.yaml"])
        .spawn(&format!("control --reconcile descheduler --headless {flags}"));
    let shares = || {
        hub.get(BINDING)["spec"]["clusters"]
            .as_array()
            .unwrap()
            .iter()
            .map(|share| share["replicas"].clone())
            .collect::<Value>()
    };
    eventually("the shares to fall", || (shares() == json!([7, 4, 4, 1])).then_some(()));

    // The clusters never report having scaled down, so later answers are about the same pods.
    let calls = || plain.calls.lock().unwrap().len();
    let so_far = calls();
    eventually("more rounds of questions", || (calls() > so_far + 6).then_some(()));
    let mut expected = before["spec"].clone();
    expected["clusters"][0]["replicas"] = 7.into();
    expected["clusters"][1]["replicas"] = 4.into();
    assert_eq!(hub.get(BINDING)["spec"], expected);

    let lease = hub.get("/apis/coordination.k8s.io/v1/namespaces/karmada-system/leases/karmada-descheduler");
    assert!(lease["spec"]["holderIdentity"].as_str().unwrap().starts_with("rollscope/"));
    for kind in ["ResourceBinding", "Deployment"] {
        let path = format!(
            "/api/v1/namespaces/shop/events?fieldSelector=reason=DescheduleBindingSucceed,involvedObject.kind={kind}"
        );
        let event = eventually("the event", || hub.get(&path)["items"].get(0).cloned());
        assert_eq!(event["source"]["component"], "karmada-descheduler");
        assert!(event["message"].as_str().unwrap().starts_with("Binding has been descheduled, "), "{event}");
    }
}

fn services_and_the_config_file_name_estimators(hub: &Server, rollscope: &Rollscope, port: u16) {
    // Every cluster that is asked has a Service, so that no DNS name is tried.
    for (cluster, listed) in [("a", 10352), ("b", 10352), ("c", 1)] {
        hub.create(&json!({
            "apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "karmada-system", "name": format!("karmada-scheduler-estimator-{cluster}")},
            "spec": {"type": "ExternalName", "externalName": "127.0.0.1", "ports": [{"port": listed, "targetPort": port}]},
        }));
    }
    assert_eq!(unschedulable(rollscope, "--discover-estimators"), json!([3, 3, null, 0]));

    let file = hub.dir().join("config.toml");
    let typed = Estimator::start(2, None);
    let configured = rollscope.clone().with("ROLLSCOPE_CONFIG", file.display());
    fs::write(&file, format!("[estimators.test-hub]\nestimator = ['a=127.0.0.1:{port}', 'b=127.0.0.1:{port}']"))
        .unwrap();
    assert_eq!(unschedulable(&configured, &format!("--estimator b=127.0.0.1:{}", typed.port)), json!([3, 2, null, 0]));
    fs::write(&file, "[estimators.test-hub]\nestimater = true").unwrap();
    configured.run("get").refused("line 2: unknown field `estimater`");
}

fn tls_is_checked(hub: &Server, rollscope: &Rollscope) {
    certificates(hub.dir());
    let folder = hub.dir().display();
    let secure = Estimator::start(4, Some(hub.dir()));
    let address = format!("--estimator a=127.0.0.1:{}", secure.port);
    let client = format!("--estimator-cert-file {folder}/client.crt --estimator-key-file {folder}/client.key");
    for (flags, count) in [
        (format!("--estimator-ca-file {folder}/ca.crt {client}"), json!(4)),
        (format!("--estimator-insecure-skip-verify {client}"), json!(4)),
        (format!("--estimator-ca-file {folder}/other.crt {client}"), Value::Null),
        (format!("--estimator-ca-file {folder}/ca.crt"), Value::Null),
        (String::new(), Value::Null),
    ] {
        assert_eq!(unschedulable(rollscope, &format!("{address} {flags}"))[0], count, "{flags}");
    }
    for (flags, words) in [
        (format!("--estimator-ca-file {folder}/other.crt"), "invalid peer certificate"),
        (format!("--estimator-ca-file {folder}/ca.crt"), "client certificate"),
        (String::new(), "if it serves TLS"),
    ] {
        let why = rollscope.item(&format!("why {WEB} {PATIENT} {address} {flags}")).to_string();
        assert!(why.contains(words), "{why}");
    }
    rollscope.run(&format!("get {address} {client}")).refused("needs its key, and TLS");
    rollscope.run(&format!("get {address} --estimator-ca-file {folder}/config.toml")).refused("holds no certificate");
    let mismatched = client.replace("client.key", "server.key");
    rollscope.run(&format!("get {address} --estimator-ca-file {folder}/ca.crt {mismatched}")).refused("cannot be used");
    rollscope.run(&format!("get --estimator-kubeconfig b={folder}/absent")).refused("the estimator for b");
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_policy_is_paused_stepped_and_resumed() {
    let hub = server_with(&["karmada.io"]);
    let before = hub.create(&policy("shop"));
    hub.create(&binding("web", "shop", &[("a", 7, 4), ("b", 3, 3)]));
    hub.create(&binding("api", "shop", &[("b", 1, 1)]));
    hub.create(&work("a"));
    hub.create(&json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": "spare"}}));
    let viewer = with_roles(&hub, "viewer", &["viewer.yaml"]);
    let operator = with_roles(&hub, "operator", &["viewer.yaml", "operator.yaml"]);
    let suspension = || hub.get(POLICY)["spec"]["suspension"].take();
    let said = |arguments: &str| {
        let outcome = operator.run(arguments);
        format!("{}{}", outcome.stderr.clone(), outcome.ok())
    };

    operator.run(&format!("step {WEB}")).refused("is not paused");
    let preview = said(&format!("pause {WEB} --dry-run"));
    assert!(preview.contains("2 bindings") && preview.contains("Deletions still go through"), "{preview}");
    viewer.run(&format!("pause {WEB}")).refused("auth can-i patch");
    assert_eq!(hub.get(POLICY), before);
    said(&format!("pause {WEB} --reason canary"));
    assert_eq!(suspension(), json!({"dispatching": true}));
    eventually("the pause to show", || {
        (viewer.item("get karmada/shop/api-deployment")["phase"] == "paused").then_some(())
    });
    said(&format!("step {WEB}"));
    assert_eq!(suspension(), json!({"dispatchingOnClusters": {"clusterNames": ["b", "spare"]}}));
    operator.run(&format!("step {WEB} --cluster a")).refused("is not one of its held clusters");
    said(&format!("resume {WEB}"));
    let after = hub.get(POLICY);
    assert_eq!((&after["spec"], &after["metadata"]["annotations"]), (&before["spec"], &Value::Null));

    let mut screen = viewer.in_terminal(WEB, 150, 40);
    screen.wait_for("no estimator is configured").wait_for_line(&["4/7 ready", "? unschedulable"]);
    screen.press("G").press(ENTER).wait_for("7 desired, 4 ready").wait_for("web-687f7fb96f");
    screen.wait_for_line(&["›", "Deployment web"]).wait_for("unavailableReplicas: 3");

    a_cluster_wide_policy_counts_every_namespace(&hub, said);
    wait_does_not_pass_on_an_old_template(&hub, &viewer);
}

fn a_cluster_wide_policy_counts_every_namespace(hub: &Server, said: impl Fn(&str) -> String) {
    let mut wide = policy("wide");
    json_patch::merge(&mut wide, &json!({"kind": "ClusterPropagationPolicy", "metadata": {"namespace": null}}));
    wide["spec"]["activationPreference"] = "Lazy".into();
    hub.create(&wide);
    let paths = ["blog", "wiki"].map(|namespace| {
        let mut site = binding("site", "", &[("a", 1, 1)]);
        site["metadata"]["namespace"] = namespace.into();
        site["metadata"]["annotations"] = json!({"clusterpropagationpolicy.karmada.io/name": "wide"});
        hub.path_of(&hub.create(&site))
    });
    let words = said("pause karmada/blog/site-deployment");
    assert!(words.contains("2 bindings of ClusterPropagationPolicy wide"), "{words}");
    assert_eq!(paths.map(|path| hub.get(&path)["spec"]["suspension"]["dispatching"].take()), [true, true]);
}

fn wait_does_not_pass_on_an_old_template(hub: &Server, rollscope: &Rollscope) {
    let api = "karmada/shop/api-deployment";
    let template = hub.path_of(&hub.create(&workload("Deployment", "api", "api:1")));
    rollscope.run(&format!("wait {api} --timeout 2m")).ok();
    hub.patch(&template, &json!({"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}}));
    eventually("the new generation to show", || (rollscope.item(&format!("get {api}"))["updated"] == 0).then_some(()));
    assert_ne!(rollscope.run(&format!("wait {api} --timeout 1s")).code, 0);
}

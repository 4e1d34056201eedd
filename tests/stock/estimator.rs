//! Our client against Karmada's scheduler-estimator, on a member whose own scheduler finds no room for some pods.

use serde_json::{Value, json};

use super::programs::Stock;
use crate::{
    karmada::{
        estimator::{PATIENT, certificates, unschedulable},
        objects::{WEB, binding, policy, workload},
    },
    support::{Rollscope, Server, eventually, server_with},
};

const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/shop/deployments/web";
const PODS: &str = "/api/v1/namespaces/shop/pods";
const AT_ONCE: &str = "--unschedulable-threshold 0s";

struct Fleet {
    hub: Server,
    member: Server,
    rollscope: Rollscope,
    /// The flag that names the plain-text estimator of the cluster `a`.
    stock: String,
}

impl Fleet {
    /// Waits until the stock estimator and our own count of the member's pods both give `expected`.
    #[track_caller]
    fn both_count(&self, expected: u32, threshold: &str) {
        let ours = format!("--estimator-kubeconfig a={}", self.member.kubeconfig().display());
        eventually(&format!("both estimators to count {expected}"), || {
            let count = |estimator| unschedulable(&self.rollscope, &format!("{estimator} {threshold}"))[0].take();
            (count(&self.stock) == expected && count(&ours) == expected).then_some(())
        });
    }

    /// What `why` says of the estimator that could not tell.
    #[track_caller]
    fn error(&self, rollout: &str, flags: &str) -> String {
        let why = self.rollscope.item(&format!("why {rollout} {PATIENT} {flags}"));
        let failed = why["causes"].as_array().unwrap().iter().find(|cause| cause["code"] == "estimator-failed");
        let message = failed.unwrap_or_else(|| panic!("{why:#}"))["message"].as_str().unwrap().to_owned();
        eprintln!("{message}");
        message
    }
}

#[test]
#[ignore = "needs Karmada's scheduler-estimator: see docs/compatibility.md"]
fn the_stock_estimator_answers_our_client_and_agrees_with_our_own_count() {
    let hub = server_with(&["work.karmada.io", "policy.karmada.io"]);
    let member = Server::bare();
    let _controllers = Stock::workload_controllers(&member);
    let (_estimator, port) = Stock::estimator("a", &member, "");
    hub.create(&policy("shop"));
    hub.create(&binding("web", "shop", &[("a", 6, 2)]));
    let room = json!({"pods": "2", "cpu": "4", "memory": "4Gi"});
    member.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "small"}, "status": {"capacity": room, "allocatable": room}}));
    member.patch("/api/v1/nodes/small", &json!({"spec": {"taints": null}}));
    let mut deployment = workload("Deployment", "web", "web:1");
    json_patch::merge(
        &mut deployment,
        &json!({"spec": {"replicas": 6, "strategy": {"rollingUpdate": {"maxSurge": 3, "maxUnavailable": 0}}}}),
    );
    member.create(&deployment);
    let rollscope = Rollscope::using(&hub.kubeconfig());
    let fleet = Fleet { hub, member, rollscope, stock: format!("--estimator a=127.0.0.1:{port}") };

    fleet.both_count(4, AT_ONCE);
    // Misread as any smaller unit, this hour would have passed.
    fleet.both_count(0, "--unschedulable-threshold 1h");
    fleet.both_count(4, "--unschedulable-threshold 2s");
    tls(&fleet);
    errors(&fleet, port);
    only_live_pods_of_the_newest_template_count(&fleet);
}

fn tls(fleet: &Fleet) {
    certificates(fleet.member.dir());
    let folder = fleet.member.dir().display();
    let serving = "--grpc-auth-cert-file=server.crt --grpc-auth-key-file=server.key";
    let (_one_way, one_way) = Stock::estimator("a", &fleet.member, serving);
    let (_mutual, mutual) = Stock::estimator("a", &fleet.member, &format!("{serving} --grpc-client-ca-file=ca.crt"));
    let trust = |name: &str| format!("--estimator-ca-file {folder}/{name}.crt");
    let identity =
        |name: &str| format!("--estimator-cert-file {folder}/{name}.crt --estimator-key-file {folder}/{name}.key");
    let at = |port: u16, flags: &str| format!("--estimator a=127.0.0.1:{port} {AT_ONCE} {flags}");
    for flags in [
        at(one_way, &trust("ca")),
        at(one_way, "--estimator-insecure-skip-verify"),
        at(mutual, &format!("{} {}", trust("ca"), identity("client"))),
    ] {
        assert_eq!(unschedulable(&fleet.rollscope, &flags), json!([4]), "{flags}");
    }
    for (flags, words) in [
        (at(one_way, &trust("other")), "invalid peer certificate"),
        (at(one_way, ""), "if it serves TLS"),
        (at(mutual, &trust("ca")), "client certificate"),
        (at(mutual, &format!("{} {}", trust("ca"), identity("other"))), "client certificate"),
        (format!("{} {}", fleet.stock, trust("ca")), "does not seem to serve TLS"),
    ] {
        assert!(fleet.error(WEB, &flags).contains(words), "{flags}");
    }
}

fn errors(fleet: &Fleet, port: u16) {
    fleet.hub.create(&binding("elsewhere", "shop", &[("b", 2, 1)]));
    let misaddressed = fleet.error("karmada/shop/elsewhere-deployment", &format!("--estimator b=127.0.0.1:{port}"));
    assert!(misaddressed.contains("cluster name does not match"), "{misaddressed}");

    fleet.hub.create(&binding("absent", "shop", &[("a", 2, 1)]));
    assert!(fleet.error("karmada/shop/absent-deployment", &fleet.stock).contains("absent\" not found"));

    // It would refuse any kind but a Deployment, so it is not asked.
    let mut database = binding("db", "shop", &[("a", 2, 1)]);
    json_patch::merge(
        &mut database,
        &json!({"metadata": {"name": "db-statefulset"}, "spec": {"resource": {"kind": "StatefulSet"}}}),
    );
    fleet.hub.create(&database);
    let dump = fleet.rollscope.run(&format!("dump -o json {PATIENT} {}", fleet.stock)).json();
    let estimates = dump["items"].as_array().unwrap().iter().filter(|object| object["kind"] == "Estimate");
    let mut asked: Vec<_> = estimates.map(|estimate| estimate["metadata"]["name"].as_str().unwrap()).collect();
    asked.sort_unstable();
    assert_eq!(asked, ["absent-deployment", "elsewhere-deployment", "web-deployment"]);
}

fn only_live_pods_of_the_newest_template_count(fleet: &Fleet) {
    let member = &fleet.member;
    let pods = || member.get(PODS)["items"].as_array().unwrap().clone();
    member.patch(DEPLOYMENT, &json!({"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}}));
    fleet.both_count(3, AT_ONCE);

    // A pod that fails keeps its conditions, and is replaced.
    let is_new = |pod: &Value| pod["metadata"]["labels"]["version"] == "2";
    let failed = pods().into_iter().find(is_new).unwrap();
    member.patch(
        &format!("{PODS}/{}/status", failed["metadata"]["name"].as_str().unwrap()),
        &json!({"status": {"phase": "Failed"}}),
    );
    eventually("its replacement to find no room", || {
        let refused = |pod: &&Value| is_new(pod) && pod["status"]["conditions"][0]["reason"] == "Unschedulable";
        (pods().iter().filter(refused).count() == 4).then_some(())
    });
    fleet.both_count(3, AT_ONCE);

    // A paused Deployment gets no ReplicaSet for its next template.
    member
        .patch(DEPLOYMENT, &json!({"spec": {"paused": true, "template": {"metadata": {"labels": {"version": "3"}}}}}));
    fleet.both_count(0, AT_ONCE);
}

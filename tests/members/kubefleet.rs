//! In the sample hub, eu-central-1 has a Deployment that is not available, and ap-south-1 a PodMonitor.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::{at, crashing, kubeconfig, pod};
use crate::support::{Rollscope, Server, eventually, grant_roles, proxy::Proxy, sample, server_with, signal};

const CRASHES: &str = "Deployment checkout keeps crashing on eu-central-1";

struct Fleet {
    hub: Server,
    /// It bears the marks of eu-central-1.
    member: Server,
    deployment: Value,
}

impl Fleet {
    fn start() -> Self {
        let [hub, member] = [(); 2].map(|()| server_with(&["kubernetes-fleet.io"]));
        sample::objects().iter().for_each(|object| drop(hub.create(object)));
        grant_roles(&hub, "viewer", &["viewer.yaml", "operator.yaml"]);
        grant_roles(&member, "viewer", &["member-viewer.yaml"]);
        let applied = member.create(&json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "AppliedWork",
            "metadata": {"name": "checkout-work"}, "spec": {"workName": "checkout-work", "workNamespace": "fleet-member-eu-central-1"}}));
        let owner = json!({"apiVersion": applied["apiVersion"], "kind": "AppliedWork", "name": "checkout-work", "uid": applied["metadata"]["uid"]});
        let labels = json!({"app": "checkout"});
        let deployment = member.create(&json!({"apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"name": "checkout", "namespace": "checkout", "ownerReferences": [owner]},
            "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web:2"}]}}},
            "status": {"observedGeneration": 1, "replicas": 2, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}}));
        member.create(&pod(&deployment, "old", "web:1", &json!({"running": {}})));
        Self { hub, member, deployment }
    }

    fn crash(&self) {
        self.member.create(&pod(&self.deployment, "new", "web:2", &crashing()));
    }

    fn through(&self, members: &[(&str, Value)]) -> Rollscope {
        Rollscope::using(&kubeconfig(&self.hub, members))
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_crash_on_a_member_reaches_the_first_line_with_no_flag_and_is_kept_in_files() {
    let fleet = Fleet::start();
    let rollscope = fleet.through(&[("eu-central-1", at(&fleet.member))]);
    let recording = fleet.hub.dir().join("recording");
    let mut recorder = rollscope.spawn(&format!("record {}", recording.display()));
    recorder.wait_for("Recording");
    let mut screen = rollscope.in_terminal("--stuck-after 1h", 160, 30);
    screen.wait_for("crp/checkout");
    assert!(!rollscope.run("why checkout --stuck-after 1h").ok().contains("is stuck"));

    fleet.crash();
    screen.wait_for_line(&["crp/checkout", "stuck"]).wait_for("keeps crashing");
    let why = rollscope.run("why checkout --stuck-after 1h").ok();
    assert!(why.lines().next().unwrap().contains(CRASHES) && why.contains("1 old pod still serves"), "{why}");
    assert_eq!(rollscope.run("wait checkout --stuck-after 1h --timeout 60s").code, 3);

    let dump = rollscope.run("dump").ok();
    let from_dump = Rollscope::offline().feed("why checkout --stuck-after 1h --from -", dump.as_bytes()).ok();
    assert!(from_dump.contains(CRASHES), "{from_dump}");
    let report = || Rollscope::offline().run(&format!("report {} --stuck-after 1h", recording.display())).stdout;
    eventually("the recording to have the crash", || report().contains("keeps crashing").then_some(()));
    signal(recorder.child.id(), "TERM");
    assert_eq!(recorder.exit_code(), 0);
    assert!([why, dump, report()].iter().all(|text| !text.contains("hunter2")));
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_member_that_is_wrong_dead_forbidden_or_turned_off_costs_only_its_own_evidence() {
    let fleet = Fleet::start();
    fleet.crash();

    let mixed_up = fleet.through(&[("ap-south-1", at(&fleet.member))]).run("why checkout").ok();
    assert!(mixed_up.contains("the context for ap-south-1 does not seem to lead there"), "{mixed_up}");
    assert!(!mixed_up.contains("crashing"), "{mixed_up}");

    let never_answers = TcpListener::bind("127.0.0.1:0").unwrap();
    let dead = json!({"server": format!("http://{}", never_answers.local_addr().unwrap())});
    let rollscope = fleet.through(&[("eu-central-1", at(&fleet.member)), ("ap-south-1", dead)]);
    let why = rollscope.run("why checkout").ok();
    assert!(why.contains(CRASHES) && why.contains("ap-south-1 could not be read"), "{why}");
    assert!(why.contains("member-unreadable"), "{why}");
    let mut screen = rollscope.in_terminal("", 160, 50);
    screen.wait_for("crp/checkout").press(":checkout\rw").wait_for("ap-south-1 could not be read");
    screen.wait_for_line(&["WATCH", "live"]);
    rollscope.run("pause checkout").ok();

    let gateway = Proxy::before(&fleet.member);
    let counted = fleet.through(&[("eu-central-1", json!({"server": format!("http://127.0.0.1:{}", gateway.port)}))]);
    let config = fleet.hub.dir().join("config.toml");
    std::fs::write(&config, "read-members = false").unwrap();
    counted.run("why checkout --no-members").ok();
    counted.clone().with("ROLLSCOPE_CONFIG", config.display()).run("why checkout").ok();
    counted.run("why audit").ok();
    assert_eq!(gateway.requests(), Vec::<String>::new());
    assert!(counted.run("why checkout").ok().contains(CRASHES));
    assert!(gateway.requests().iter().all(|request| request.starts_with("GET ") && !request.contains("/log")));

    let bindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
    for binding in fleet.member.get(bindings)["items"].as_array().unwrap() {
        if binding["subjects"][0]["name"] == "viewer" {
            fleet.member.expect(
                "DELETE",
                &format!("{bindings}/{}", binding["metadata"]["name"].as_str().unwrap()),
                None,
            );
        }
    }
    let forbidden = fleet.through(&[("eu-central-1", at(&fleet.member))]);
    let says_so = || forbidden.run("why checkout").ok().contains("eu-central-1 could not be read").then_some(());
    eventually("the member to be forbidden", says_so);
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn wait_passes_over_objects_that_it_cannot_read_only_with_a_sign_of_the_controller() {
    let hub = sample::hub();
    let groups = ["placement.kubernetes-fleet.io", "cluster.kubernetes-fleet.io"];
    hub.grant("viewer", &json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list", "watch"]}]));
    let rollscope = Rollscope::using(&hub.kubeconfig_of("viewer"));
    let unproven = rollscope.run("wait audit --timeout 2s");
    assert!(
        unproven.code == 5 && unproven.stderr.contains("Nothing shows that the hub's controller is running"),
        "{unproven:?}"
    );
    let mut waiting = rollscope.spawn("wait audit");
    eventually("wait to hear a heartbeat", || {
        sample::beat(&hub, "eu-west-1");
        waiting.child.try_wait().unwrap()
    });
    assert_eq!(waiting.exit_code(), 0);
}

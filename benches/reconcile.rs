//! Times `rollscope control --reconcile kubefleet` on a real API server. Linux only: it reads `/proc`.
//!
//! `cargo bench --bench reconcile -- [PLACEMENTS [CLUSTERS]]`
//!
//! Each placement takes one namespace, with a Deployment, a Service and a ConfigMap, to every cluster.
//! The members are a stand-in that reports each Work available at once.
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints its results and fails by panicking")]

#[path = "../tests/support/server.rs"]
mod server;

use std::{
    collections::BTreeSet,
    env, fs,
    path::Path,
    process::{Child, Command, ExitCode},
    time::{Duration, Instant},
};

use chrono::{SecondsFormat, Utc};
use futures::{
    AsyncBufReadExt, Stream, StreamExt,
    future::{AbortHandle, Abortable},
};
use kube::{Client, Config, config::Kubeconfig};
use serde_json::{Value, json};
use server::Server;

const PROGRAM: &str = env!("CARGO_BIN_EXE_rollscope");
const PLACEMENT: &str = "placement.kubernetes-fleet.io/v1beta1";
const CLUSTER: &str = "cluster.kubernetes-fleet.io/v1beta1";
const PATIENCE: Duration = Duration::from_secs(1800);
const IDLE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
struct Size {
    placements: usize,
    clusters: usize,
}

fn main() -> ExitCode {
    let numbers: Result<Vec<usize>, _> =
        env::args().skip(1).filter(|argument| argument != "--bench").map(|argument| argument.parse()).collect();
    let size = match numbers.as_deref() {
        Ok(&[]) => Size { placements: 100, clusters: 20 },
        Ok(&[placements @ 1..=usize::MAX]) => Size { placements, clusters: 20 },
        Ok(&[placements @ 1..=usize::MAX, clusters @ 1..=usize::MAX]) => Size { placements, clusters },
        _ => {
            eprintln!("usage: cargo bench --bench reconcile -- [PLACEMENTS [CLUSTERS]], each 1 or more");
            return ExitCode::from(2);
        }
    };
    let crds = Command::new(PROGRAM).arg("crds").output().unwrap();
    let server = Server::with_crds(&["kubernetes-fleet.io"], &String::from_utf8(crds.stdout).unwrap());
    populate(&server, size);
    tokio::runtime::Runtime::new().unwrap().block_on(measure(&server, size));
    ExitCode::SUCCESS
}

async fn measure(server: &Server, size: Size) {
    let kubeconfig = Kubeconfig::read_from(server.kubeconfig()).unwrap();
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await.unwrap();
    config.proxy_url = None;
    let client = Client::try_from(config).unwrap();
    let (runtime, stand_in) = (tokio::runtime::Handle::current(), client.clone());
    let (members, until_stopped) = AbortHandle::new_pair();
    // On a thread of its own, since the calls to the server below block this one.
    std::thread::spawn(move || runtime.block_on(Abortable::new(stand_in_for_members(stand_in), until_stopped)));
    let mut reconciler = Reconciler::start(server);
    server::eventually("the clusters to join", || {
        reconciler.check();
        let clusters = server.get(&format!("/apis/{CLUSTER}/memberclusters"));
        list(&clusters["items"]).iter().all(|cluster| holds(cluster, "Joined")).then_some(())
    });

    println!("{} placements on {} clusters\n", size.placements, size.clusters);
    println!(
        "| Phase | Time | rollscope's requests | rollscope CPU | kube-apiserver CPU | Share | etcd CPU | Peak memory |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let start = Usage::read(server, &reconciler);
    (0..size.placements).for_each(|number| drop(server.create(&placement(number))));
    converge(&client, size, "0").await;
    let start = start.report("create", server, &reconciler);
    for number in 0..size.placements {
        server.patch(&format!("/api/v1/namespaces/app-{number}/configmaps/app"), &json!({"data": {"version": "2"}}));
    }
    converge(&client, size, "1").await;
    let start = start.report("roll out a change", server, &reconciler);
    tokio::time::sleep(IDLE).await;
    start.report("settled", server, &reconciler);
    println!(
        "\nThe server's CPU time includes serving the stand-in members. Share is rollscope's CPU time over the server's."
    );
    members.abort();
}

fn populate(server: &Server, size: Size) {
    server.grant("reconciler", &json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]));
    for number in 0..size.clusters {
        server.create(
            &json!({"apiVersion": CLUSTER, "kind": "MemberCluster", "metadata": {"name": format!("member-{number}")},
            "spec": {"identity": {"kind": "User", "name": "agent", "apiGroup": "rbac.authorization.k8s.io"}}}),
        );
    }
    for number in 0..size.placements {
        let (metadata, labels) = (json!({"name": "app", "namespace": format!("app-{number}")}), json!({"app": "app"}));
        server
            .create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"version": "1"}}));
        server.create(&json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"selector": labels, "ports": [{"port": 80}]}}));
        server.create(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}}}}));
    }
}

fn placement(number: usize) -> Value {
    let name = format!("app-{number}");
    json!({"apiVersion": PLACEMENT, "kind": "ClusterResourcePlacement", "metadata": {"name": name},
        "spec": {"resourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": name}]}})
}

/// Waits until every placement is available on every cluster at this resource snapshot.
async fn converge(client: &Client, size: Size, snapshot: &str) {
    let mut done = BTreeSet::new();
    let mut placements = watch(client.clone(), format!("/apis/{PLACEMENT}/clusterresourceplacements")).boxed();
    let waiting = async {
        while done.len() < size.placements {
            let placement = placements.next().await.unwrap();
            let status = &placement["status"];
            if status["observedResourceIndex"] == snapshot
                && list(&status["placementStatuses"]).len() == size.clusters
                && holds(&placement, "ClusterResourcePlacementAvailable")
            {
                done.insert(placement["metadata"]["name"].to_string());
            }
        }
    };
    tokio::time::timeout(PATIENCE, waiting).await.expect("the fleet did not converge");
}

async fn stand_in_for_members(client: Client) {
    let (client, members) = (&client, format!("/apis/{CLUSTER}/internalmemberclusters"));
    let beats = async {
        loop {
            tokio::time::sleep(Duration::from_secs(60)).await;
            let joined: Value = client.request(http::Request::get(&members).body(Vec::new()).unwrap()).await.unwrap();
            for member in list(&joined["items"]) {
                report(client, "internalmemberclusters", member, heartbeat(member)).await;
            }
        }
    };
    let joins = watch(client.clone(), members.clone()).for_each(|member| async move {
        if member["status"]["agentStatus"].is_null() {
            report(client, "internalmemberclusters", &member, heartbeat(&member)).await;
        }
    });
    let works = watch(client.clone(), format!("/apis/{PLACEMENT}/works")).for_each_concurrent(20, |work| async move {
        if !holds(&work, "Available") {
            report(client, "works", &work, work_status(&work)).await;
        }
    });
    tokio::join!(beats, joins, works);
}

fn heartbeat(member: &Value) -> Value {
    json!({"agentStatus": [{"type": "MemberAgent", "lastReceivedHeartbeat": now(), "conditions": conditions(member, ["Joined", "Healthy"])}]})
}

fn work_status(work: &Value) -> Value {
    let conditions = conditions(work, ["Applied", "Available"]);
    let manifests = list(&work["spec"]["workload"]["manifests"]).iter().enumerate().map(|(ordinal, manifest)| {
        let metadata = &manifest["metadata"];
        let identifier = json!({"ordinal": ordinal, "kind": manifest["kind"], "name": metadata["name"], "namespace": metadata["namespace"].as_str().unwrap_or_default()});
        json!({"identifier": identifier, "conditions": conditions})
    });
    json!({"manifestConditions": manifests.collect::<Vec<_>>(), "conditions": conditions})
}

fn conditions(object: &Value, names: [&str; 2]) -> [Value; 2] {
    names.map(|name| {
        json!({"type": name, "status": "True", "reason": name, "message": "Reported by a stand-in",
        "observedGeneration": object["metadata"]["generation"], "lastTransitionTime": now()})
    })
}

fn holds(object: &Value, name: &str) -> bool {
    let generation = &object["metadata"]["generation"];
    list(&object["status"]["conditions"])
        .iter()
        .any(|one| one["type"] == name && one["status"] == "True" && one["observedGeneration"] == *generation)
}

async fn report(client: &Client, plural: &str, object: &Value, status: Value) {
    let [api_version, namespace, name] = ["/apiVersion", "/metadata/namespace", "/metadata/name"]
        .map(|path| object.pointer(path).unwrap().as_str().unwrap());
    let request = http::Request::patch(format!("/apis/{api_version}/namespaces/{namespace}/{plural}/{name}/status"))
        .header("Content-Type", "application/merge-patch+json")
        .body(json!({ "status": status }).to_string().into_bytes());
    client.request_text(request.unwrap()).await.unwrap();
}

/// Every object of a collection, and then each new version, starting over if the server ends the watch.
fn watch(client: Client, collection: String) -> impl Stream<Item = Value> {
    async_stream::stream! {
        loop {
            let request = http::Request::get(format!("{collection}?watch=1&resourceVersion=0")).body(Vec::new()).unwrap();
            let mut lines = Box::pin(client.request_stream(request).await.unwrap().lines());
            while let Some(Ok(line)) = lines.next().await {
                let mut event: Value = serde_json::from_str(&line).unwrap();
                if event["type"] == "ADDED" || event["type"] == "MODIFIED" {
                    yield event["object"].take();
                }
            }
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true)
}

struct Reconciler {
    child: Child,
    log: std::path::PathBuf,
}

impl Reconciler {
    fn start(server: &Server) -> Self {
        let log = server.dir().join("rollscope.log");
        let child = Command::new(PROGRAM)
            .env_clear()
            .args(["control", "--reconcile", "kubefleet", "--headless", "--listen", "127.0.0.1:0", "--kubeconfig"])
            .arg(server.kubeconfig_of("reconciler"))
            .stderr(fs::File::create(&log).unwrap())
            .spawn();
        Self { child: child.unwrap(), log }
    }

    fn check(&mut self) {
        assert!(self.child.try_wait().unwrap().is_none(), "{}", fs::read_to_string(&self.log).unwrap());
    }
}

impl Drop for Reconciler {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

struct Usage {
    at: Instant,
    requests: f64,
    /// Of rollscope, the API server and etcd.
    cpu_seconds: [f64; 3],
}

impl Usage {
    fn read(server: &Server, reconciler: &Reconciler) -> Self {
        let (at, (apiserver, etcd)) = (Instant::now(), server.pids());
        let cpu_seconds = [reconciler.child.id(), apiserver, etcd].map(cpu_seconds);
        // Only rollscope falls under this flow schema: everything else here is the administrator.
        let is_ours = |line: &&str| {
            line.starts_with("apiserver_flowcontrol_dispatched_requests_total{flow_schema=\"global-default\"")
        };
        let metrics = server.get("/metrics");
        let requests =
            metrics.as_str().unwrap().lines().find(is_ours).and_then(|line| line.rsplit(' ').next()?.parse().ok());
        Self { at, requests: requests.expect("the server did not count rollscope's requests"), cpu_seconds }
    }

    /// Prints what has been used since `self`, and returns the start of the next phase.
    fn report(self, phase: &str, server: &Server, reconciler: &Reconciler) -> Self {
        let end = Self::read(server, reconciler);
        let [ours, apiserver, etcd] = [0, 1, 2].map(|which| end.cpu_seconds[which] - self.cpu_seconds[which]);
        let status = process_file(reconciler.child.id(), "status");
        let peak_kib: f64 =
            status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next()?.parse().ok()).unwrap();
        println!(
            "| {phase} | {:.1} s | {} | {ours:.2} s | {apiserver:.2} s | {:.0}% | {etcd:.2} s | {:.0} MiB |",
            (end.at - self.at).as_secs_f64(),
            end.requests - self.requests,
            100.0 * ours / apiserver,
            peak_kib / 1024.0,
        );
        Self::read(server, reconciler)
    }
}

fn cpu_seconds(pid: u32) -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = process_file(pid, "stat");
    // User and system time are the 12th and 13th fields after the program's name.
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
    fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
}

fn process_file(pid: u32, name: &str) -> String {
    fs::read_to_string(Path::new("/proc").join(pid.to_string()).join(name)).unwrap()
}

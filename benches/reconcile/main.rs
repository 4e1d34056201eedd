//! Times `rollscope control --reconcile kubefleet` on a real API server. Linux only: it reads `/proc`.
//!
//!     cargo bench --bench reconcile -- [CLUSTERS PLACEMENTS]
//!
//! Each placement takes one namespace, with a Deployment, a Service and a ConfigMap, to every cluster.
//! If `ROLLSCOPE_STOCK_HUB_AGENT` names KubeFleet's hub agent, that then does the same work on a new server.
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints its results and fails by panicking")]

#[path = "../hub/mod.rs"]
mod hub;
mod members;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::{
    collections::BTreeSet,
    env,
    process::Command,
    time::{Duration, Instant},
};

use futures::{
    StreamExt,
    future::{AbortHandle, Abortable},
};
use hub::{Hub, cpu_time, memory};
use kube::{Client, Config, config::Kubeconfig};
use members::{holds, list, stand_in_for_members, watch};
use serde_json::{Value, json};
use support::{BINARY, Background, Server, eventually, server_with};

const PLACEMENT: &str = "placement.kubernetes-fleet.io/v1beta1";
const CLUSTER: &str = "cluster.kubernetes-fleet.io/v1beta1";
const PATIENCE: Duration = Duration::from_secs(1800);
const IDLE: Duration = Duration::from_secs(10);
const OUR_FLAGS: &str = "control --reconcile kubefleet --headless --listen 127.0.0.1:0";
/// No listener, and no delay before an edit is snapshotted.
const STOCK_FLAGS: &str = "--enable-webhook=false --enable-cluster-inventory-apis=false --enable-pprof=false \
    --metrics-bind-address=0 --health-probe-bind-address=0 \
    --resource-changes-collection-duration=0s --resource-snapshot-creation-minimum-interval=0s";

fn main() {
    let size = Hub::from_arguments(20, 100);
    println!("{} placements on {} clusters\n", size.placements, size.clusters);
    println!("| Hub | Phase | Time | Its requests | Its CPU | kube-apiserver's CPU | etcd's CPU | Peak memory |");
    println!("|---|---|---|---|---|---|---|---|");
    let stock = env::var("ROLLSCOPE_STOCK_HUB_AGENT").ok().map(|program| ("stock", program, STOCK_FLAGS));
    for (name, program, flags) in [("rollscope", BINARY.to_owned(), OUR_FLAGS)].into_iter().chain(stock) {
        let server = server_with(&["kubernetes-fleet.io"]);
        populate(&server, size);
        let mut command = Command::new(program);
        command.env_clear().args(flags.split_whitespace()).arg("--kubeconfig").arg(server.kubeconfig_of("reconciler"));
        let reconciler = Background::start(&mut command);
        tokio::runtime::Runtime::new()
            .unwrap()
            .block_on(measure(&Run { name, server: &server, pid: reconciler.child.id() }, size));
    }
    println!("\nThe server's CPU time includes serving the stand-in members.");
}

struct Run<'a> {
    name: &'a str,
    server: &'a Server,
    pid: u32,
}

async fn measure(run: &Run<'_>, size: Hub) {
    let server = run.server;
    let kubeconfig = Kubeconfig::read_from(server.kubeconfig()).unwrap();
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await.unwrap();
    config.proxy_url = None;
    let client = Client::try_from(config).unwrap();
    let runtime = tokio::runtime::Handle::current();
    let stand_in = client.clone();
    let (members, until_stopped) = AbortHandle::new_pair();
    // On a thread of its own, since the calls to the server below block this one.
    std::thread::spawn(move || runtime.block_on(Abortable::new(stand_in_for_members(stand_in), until_stopped)));

    eventually("the clusters to join", || {
        let clusters = server.get(&format!("/apis/{CLUSTER}/memberclusters"));
        list(&clusters["items"]).iter().all(|cluster| holds(cluster, "Joined")).then_some(())
    });

    let start = Usage::read(run);
    (0..size.placements).for_each(|number| drop(server.create(&placement(number))));
    converge(&client, size, "0").await;
    let start = start.report("create", run);
    for number in 0..size.placements {
        server.patch(&format!("/api/v1/namespaces/app-{number}/configmaps/app"), &json!({"data": {"version": "2"}}));
    }
    converge(&client, size, "1").await;
    let start = start.report("roll out a change", run);
    tokio::time::sleep(IDLE).await;
    start.report("settled", run);
    members.abort();
}

fn populate(server: &Server, size: Hub) {
    server.grant("reconciler", &json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]));
    for number in 0..size.clusters {
        server.create(
            &json!({"apiVersion": CLUSTER, "kind": "MemberCluster", "metadata": {"name": format!("member-{number}")},
            "spec": {"identity": {"kind": "User", "name": "agent", "apiGroup": "rbac.authorization.k8s.io"}}}),
        );
    }
    for number in 0..size.placements {
        let metadata = json!({"name": "app", "namespace": format!("app-{number}")});
        let labels = json!({"app": "app"});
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
async fn converge(client: &Client, size: Hub, snapshot: &str) {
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

struct Usage {
    at: Instant,
    requests: f64,
    /// Of the reconciler, the API server and etcd.
    cpu: [Duration; 3],
}

impl Usage {
    fn read(run: &Run) -> Self {
        let at = Instant::now();
        let (apiserver, etcd) = run.server.pids();
        let cpu = [run.pid, apiserver, etcd].map(cpu_time);
        // Only the reconciler falls under this flow schema: everything else here is the administrator.
        let is_its = |line: &&str| {
            line.starts_with("apiserver_flowcontrol_dispatched_requests_total{flow_schema=\"global-default\"")
        };
        let metrics = run.server.get("/metrics");
        let requests =
            metrics.as_str().unwrap().lines().find(is_its).and_then(|line| line.rsplit(' ').next()?.parse().ok());
        Self { at, requests: requests.expect("the server did not count the reconciler's requests"), cpu }
    }

    /// Prints what has been used since `self`, and returns the start of the next phase.
    fn report(self, phase: &str, run: &Run) -> Self {
        let end = Self::read(run);
        let [its, apiserver, etcd] =
            [0, 1, 2].map(|which| end.cpu[which].saturating_sub(self.cpu[which]).as_secs_f64());
        println!(
            "| {} | {phase} | {:.1} s | {} | {its:.2} s | {apiserver:.2} s | {etcd:.2} s | {:.0} MiB |",
            run.name,
            (end.at - self.at).as_secs_f64(),
            end.requests - self.requests,
            memory(run.pid, "VmHWM"),
        );
        Self::read(run)
    }
}

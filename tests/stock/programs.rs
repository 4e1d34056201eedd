//! The stock programs, with every listener that the tests do not need turned off.

use std::{
    env, fs,
    net::TcpListener,
    path::Path,
    process::{Child, Command, Stdio},
};

use crate::support::{Server, eventually, server::program, server_with};

/// Makes the hub agent snapshot an edit at once.
pub const EAGER: &str = "--resource-changes-collection-duration=0s --resource-snapshot-creation-minimum-interval=0s";

/// Killed when dropped, since the hub agent outlives SIGTERM. The end of its log is shown if the test is failing.
pub struct Stock {
    child: Child,
    log: tempfile::NamedTempFile,
}

pub fn required(variable: &str) -> String {
    env::var(variable).unwrap_or_else(|_| panic!("set {variable}: see docs/compatibility.md"))
}

/// The stock programs rely on the defaults in the real CRDs.
pub fn server_for(group: &str) -> Server {
    required("ROLLSCOPE_TEST_CRDS");
    server_with(&[group])
}

pub fn server() -> Server {
    server_for("kubernetes-fleet.io")
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn against(server: &Server, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().arg("--kubeconfig").arg(server.kubeconfig());
    command
}

impl Stock {
    pub fn hub_agent(hub: &Server, flags: &str) -> Self {
        let mut command = Self::command("ROLLSCOPE_STOCK_HUB_AGENT", hub);
        command.args(["--enable-webhook=false", "--enable-cluster-inventory-apis=false"]);
        Self::start(command.args(flags.split_whitespace()))
    }

    pub fn member_agent(name: &str, hub: &Server, member: &Server) -> Self {
        let token = hub.dir().join("agent-token");
        fs::write(&token, "agent").unwrap();
        Self::start(
            Self::command("ROLLSCOPE_STOCK_MEMBER_AGENT", member)
                .args(["--hub-metrics-bind-address=0", "--hub-health-probe-bind-address=0"])
                .env("MEMBER_CLUSTER_NAME", name)
                .env("HUB_SERVER_URL", format!("https://127.0.0.1:{}", hub.port()))
                .env("CA_BUNDLE", hub.dir().join("certs/apiserver.crt"))
                .env("CONFIG_PATH", token),
        )
    }

    /// Serves its webhooks on `port`, and holds its Lease as it would in a cluster.
    pub fn kruise_manager(server: &Server, port: u16) -> Self {
        Self::start(
            against(server, required("ROLLSCOPE_STOCK_KRUISE_MANAGER"))
                .args(["--enable-pprof=false", "--metrics-addr=0", "--health-probe-addr=0"])
                .env("WEBHOOK_HOST", "127.0.0.1")
                .env("WEBHOOK_PORT", port.to_string())
                .env("WEBHOOK_CERT_DIR", server.dir().join("kruise-certs")),
        )
    }

    /// Gives the estimator once it listens, with its port. Files in `flags` are in the member's folder.
    pub fn estimator(cluster: &str, member: &Server, flags: &str) -> (Self, u16) {
        let port = free_port();
        let estimator = Self::start(
            Self::command("ROLLSCOPE_STOCK_ESTIMATOR", member)
                .args([format!("--cluster-name={cluster}"), format!("--server-port={port}")])
                .args(flags.split_whitespace())
                .current_dir(member.dir()),
        );
        eventually("the estimator to listen", || estimator.log().contains("Listening port").then_some(()));
        (estimator, port)
    }

    /// Kubernetes's own programs that turn a Deployment into pods, and find those a node or say that there is none.
    pub fn workload_controllers(member: &Server) -> [Self; 2] {
        [
            ("kube-controller-manager", "--controllers=deployment-controller,replicaset-controller"),
            ("kube-scheduler", ""),
        ]
        .map(|(name, flags)| {
            Self::start(
                against(member, program(name))
                    .args(["--leader-elect=false", "--secure-port=0"])
                    .args(flags.split_whitespace()),
            )
        })
    }

    /// `component` is `controller-manager`, `scheduler` or `webhook`.
    pub fn karmada(component: &str, server: &Server, flags: &str) -> Self {
        let program = Path::new(&required("ROLLSCOPE_STOCK_KARMADA")).join(format!("karmada-{component}"));
        let quiet = ["--metrics-bind-address=0", "--health-probe-bind-address=0"];
        Self::start(against(server, program).args(quiet).args(flags.split_whitespace()).current_dir(server.dir()))
    }

    /// Kubernetes's own controllers for Deployments, StatefulSets and Jobs.
    pub fn controller_manager(member: &Server) -> Self {
        let controllers = ["deployment", "replicaset", "statefulset", "job", "garbage-collector", "namespace"];
        Self::start(
            against(member, program("kube-controller-manager"))
                .args(["--leader-elect=false", "--secure-port=0", "--kube-api-qps=200"])
                .arg(format!("--controllers={}", controllers.map(|name| format!("{name}-controller")).join(","))),
        )
    }

    fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap_or_default()
    }

    fn command(variable: &str, server: &Server) -> Command {
        let mut command = against(server, required(variable));
        command.args(["--enable-pprof=false", "--metrics-bind-address=0", "--health-probe-bind-address=0"]);
        command
    }

    pub fn start(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let append = || fs::File::options().append(true).open(log.path()).unwrap();
        Self { child: command.stdin(Stdio::null()).stdout(append()).stderr(append()).spawn().unwrap(), log }
    }
}

impl Drop for Stock {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- end of a stock program's log ---\n{}", lines[lines.len().saturating_sub(15)..].join("\n"));
        }
    }
}

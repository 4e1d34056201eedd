//! KubeFleet's programs, with every listener turned off.

use std::{
    env, fs,
    process::{Child, Command, Stdio},
};

use crate::support::{Server, server_with};

/// Makes the hub agent snapshot an edit at once.
pub const EAGER: &str = "--resource-changes-collection-duration=0s --resource-snapshot-creation-minimum-interval=0s";

/// Killed when dropped, since the hub agent outlives SIGTERM. The end of its log is shown if the test is failing.
pub struct Stock {
    child: Child,
    log: tempfile::NamedTempFile,
}

fn required(variable: &str) -> String {
    env::var(variable).unwrap_or_else(|_| panic!("set {variable}: see docs/compatibility.md"))
}

/// The stock programs rely on the defaults in the real CRDs.
pub fn server() -> Server {
    required("ROLLSCOPE_TEST_CRDS");
    server_with(&["kubernetes-fleet.io"])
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

    fn command(variable: &str, server: &Server) -> Command {
        let mut command = Command::new(required(variable));
        command.env_clear().arg("--kubeconfig").arg(server.kubeconfig());
        command.args(["--enable-pprof=false", "--metrics-bind-address=0", "--health-probe-bind-address=0"]);
        command
    }

    fn start(command: &mut Command) -> Self {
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
            let log = fs::read_to_string(self.log.path()).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- end of a stock program's log ---\n{}", lines[lines.len().saturating_sub(15)..].join("\n"));
        }
    }
}

//! A real etcd and kube-apiserver on loopback, stopped and deleted when dropped.
#![allow(dead_code, clippy::unwrap_used, reason = "shared by test programs that each use a part")]

mod crds;
mod requests;

use std::{
    env, fs,
    io::Write,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

#[allow(unused_imports, reason = "only some of the test programs read YAML")]
pub use crds::documents;
use serde_json::{Value, json};

pub const PATIENCE: Duration = Duration::from_secs(120);
/// Users with no rights until a test grants some. Each one's token is its name.
pub const USERS: [&str; 4] = ["viewer", "operator", "reconciler", "agent"];

pub struct Server {
    dir: tempfile::TempDir,
    ports: [u16; 3],
    flags: String,
    etcd: Child,
    apiserver: Option<Child>,
    collector: Option<Child>,
    http: ureq::Agent,
    resources: Mutex<Vec<(String, Value)>>,
}

pub fn program(name: &str) -> PathBuf {
    let folders = env::var_os("KUBEBUILDER_ASSETS")
        .map(PathBuf::from)
        .into_iter()
        .chain(env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>());
    folders
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("{name} is in neither KUBEBUILDER_ASSETS nor PATH; tests/run installs it"))
}

/// Polls until `check` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for: {what}");
        thread::sleep(Duration::from_millis(100));
    }
}

fn spawn(dir: &Path, name: &str, arguments: &str) -> Child {
    let log = fs::File::options().create(true).append(true).open(dir.join(format!("{name}.log"))).unwrap();
    Command::new(program(name))
        .args(arguments.split_whitespace())
        .current_dir(dir)
        .stdin(Stdio::null())
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap()
}

fn spawn_etcd(dir: &Path, data: &str, [client, peer, _]: [u16; 3]) -> Child {
    let arguments = format!(
        "--data-dir {data} --quota-backend-bytes 8000000000 --unsafe-no-fsync --listen-client-urls http://127.0.0.1:{client} \
         --advertise-client-urls http://127.0.0.1:{client} --listen-peer-urls http://127.0.0.1:{peer}"
    );
    spawn(dir, "etcd", &arguments)
}

fn stop(child: &mut Child) {
    let _ = child.kill();
    let _ = child.wait();
}

impl Server {
    /// Starts with no CRDs.
    pub fn bare() -> Self {
        Self::with_flags("")
    }

    /// The same, with more flags for kube-apiserver. Relative paths in them are in the server's folder.
    pub fn with_flags(flags: &str) -> Self {
        let flags = flags.to_owned();
        #[allow(deprecated, reason = "ring is what kube and tonic are built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let dir = tempfile::tempdir().unwrap();
        let ports =
            [0; 3].map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).map(|held| held.local_addr().unwrap().port());
        // One key signs service account tokens, and is the administrator's client certificate and its own authority.
        let key = "ecparam -name prime256v1 -genkey -noout -out accounts.key";
        for arguments in [key, "req -x509 -key accounts.key -out client.crt -days 2 -subj /O=system:masters/CN=holder"]
        {
            assert!(spawn(dir.path(), "openssl", arguments).wait().unwrap().success(), "openssl {arguments}");
        }
        let tokens = USERS.map(|user| format!("{user},{user},{user}\n")).concat();
        fs::write(
            dir.path().join("tokens.csv"),
            format!("{0},admin,admin,system:masters\n{tokens}", admin_token(dir.path())),
        )
        .unwrap();
        let etcd = spawn_etcd(dir.path(), "etcd", ports);
        let tls = ureq::tls::TlsConfig::builder().disable_verification(true).build();
        let http = ureq::Agent::config_builder()
            .tls_config(tls)
            .proxy(None)
            .http_status_as_error(false)
            .timeout_global(Some(PATIENCE))
            .build()
            .into();
        let mut server =
            Self { dir, ports, flags, etcd, apiserver: None, collector: None, http, resources: Mutex::default() };
        server.start_apiserver();
        server
    }

    pub fn start_apiserver(&mut self) {
        let [etcd, _, port] = self.ports;
        let flags = &self.flags;
        // With no certificate given, it makes its own in `certs`.
        self.apiserver = Some(spawn(
            self.dir.path(),
            "kube-apiserver",
            &format!(
                "--etcd-servers=http://127.0.0.1:{etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} \
             --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/16 --cert-dir=certs --client-ca-file=client.crt \
             --service-account-issuer=https://localhost --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \
             --token-auth-file=tokens.csv --authorization-mode=RBAC --disable-admission-plugins=ServiceAccount --profiling=false {flags}"
            ),
        ));
        eventually("kube-apiserver to be ready", || {
            let exited = self.apiserver.as_mut().unwrap().try_wait().unwrap();
            assert!(exited.is_none(), "{}", fs::read_to_string(self.dir.path().join("kube-apiserver.log")).unwrap());
            (self.call("GET", "/readyz", None).0 == 200
                && self.call("GET", "/api/v1/namespaces/default", None).0 == 200)
                .then_some(())
        });
    }

    pub fn stop_apiserver(&mut self) {
        self.apiserver.iter_mut().for_each(stop);
    }

    pub fn back_up_etcd(&mut self) {
        let dir = self.dir().to_owned();
        self.restart("etcd", || assert!(spawn(&dir, "cp", "-a etcd backup").wait().unwrap().success()));
    }

    /// Every `resourceVersion` goes back to what it was at the backup.
    pub fn restore_etcd(&mut self) {
        self.restart("backup", || ());
    }

    fn restart(&mut self, data: &str, while_stopped: impl FnOnce()) {
        self.stop_apiserver();
        stop(&mut self.etcd);
        while_stopped();
        self.etcd = spawn_etcd(self.dir(), data, self.ports);
        self.start_apiserver();
    }

    /// Runs the controllers that finish deletions. Install CRDs first: it is slow to notice new ones.
    pub fn start_garbage_collector(&mut self) {
        self.kubeconfig();
        self.collector = Some(spawn(
            self.dir.path(),
            "kube-controller-manager",
            "--kubeconfig=kubeconfig-admin --leader-elect=false --secure-port=0 \
             --controllers=garbage-collector-controller,namespace-controller,persistentvolumeclaim-protection-controller",
        ));
    }

    pub fn admin_token(&self) -> String {
        admin_token(self.dir())
    }

    pub fn port(&self) -> u16 {
        self.ports[2]
    }

    pub fn etcd_port(&self) -> u16 {
        self.ports[0]
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn pids(&self) -> (u32, u32) {
        (self.apiserver.as_ref().unwrap().id(), self.etcd.id())
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.write_kubeconfig("admin", &admin_token(self.dir()))
    }

    /// For one of [`USERS`].
    pub fn kubeconfig_of(&self, user: &str) -> PathBuf {
        self.write_kubeconfig(user, user)
    }

    fn write_kubeconfig(&self, user: &str, token: &str) -> PathBuf {
        let path = self.dir().join(format!("kubeconfig-{user}"));
        let config = json!({"apiVersion": "v1", "kind": "Config", "current-context": "test-hub",
            "clusters": [{"name": "hub", "cluster": {"server": format!("https://127.0.0.1:{}", self.port()), "certificate-authority": self.dir().join("certs/apiserver.crt")}}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "test-hub", "context": {"cluster": "hub", "user": user}}]});
        if let Ok(mut file) = fs::File::create_new(&path) {
            file.write_all(config.to_string().as_bytes()).unwrap();
        }
        path
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.collector.iter_mut().chain(&mut self.apiserver).chain([&mut self.etcd]).for_each(stop);
    }
}

/// Differs between servers, so that a test can never reach another test's by mistake.
fn admin_token(dir: &Path) -> String {
    format!("admin{}", dir.file_name().unwrap().to_string_lossy())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

//! A real etcd and kube-apiserver on loopback, stopped and deleted when dropped.
#![allow(dead_code, clippy::unwrap_used, reason = "shared by test programs that each use a part")]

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

use serde_json::{Value, json};

pub const PATIENCE: Duration = Duration::from_secs(120);
/// Users with no rights until a test grants some. Each one's token is its name.
pub const USERS: [&str; 4] = ["viewer", "operator", "reconciler", "agent"];

pub struct Server {
    dir: tempfile::TempDir,
    ports: [u16; 3],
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

fn stop(child: &mut Child) {
    let _ = child.kill();
    let _ = child.wait();
}

impl Server {
    /// Starts with no CRDs.
    pub fn bare() -> Self {
        #[allow(deprecated, reason = "ring is what kube and tonic are built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let dir = tempfile::tempdir().unwrap();
        let ports =
            [0; 3].map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).map(|held| held.local_addr().unwrap().port());
        let [client, peer, _] = ports;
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
        let etcd = spawn(
            dir.path(),
            "etcd",
            &format!(
                "--data-dir etcd --quota-backend-bytes 8000000000 --unsafe-no-fsync --listen-client-urls http://127.0.0.1:{client} \
             --advertise-client-urls http://127.0.0.1:{client} --listen-peer-urls http://127.0.0.1:{peer}"
            ),
        );
        let tls = ureq::tls::TlsConfig::builder().disable_verification(true).build();
        let http = ureq::Agent::config_builder()
            .tls_config(tls)
            .proxy(None)
            .http_status_as_error(false)
            .timeout_global(Some(PATIENCE))
            .build()
            .into();
        let mut server = Self { dir, ports, etcd, apiserver: None, collector: None, http, resources: Mutex::default() };
        server.start_apiserver();
        server
    }

    /// Starts with the CRDs of the API groups whose names contain one of `groups`: the real ones if
    /// `ROLLSCOPE_TEST_CRDS` names their folder, and otherwise `own`, the output of `rollscope crds`.
    pub fn with_crds(groups: &[&str], own: &str) -> Self {
        let server = Self::bare();
        server.install_crds(groups, own);
        server
    }

    pub fn install_crds(&self, groups: &[&str], own: &str) {
        let mut crds = env::var_os("ROLLSCOPE_TEST_CRDS")
            .map(|folder| documents_under(Path::new(&folder), groups))
            .unwrap_or_default();
        let has =
            |crds: &[Value], crd: &Value| crds.iter().any(|real| real["metadata"]["name"] == crd["metadata"]["name"]);
        let stand_ins: Vec<_> = documents(own).into_iter().filter(|crd| !has(&crds, crd)).collect();
        crds.extend(stand_ins);
        crds.retain(|crd| {
            groups.iter().any(|group| crd["spec"]["group"].as_str().is_some_and(|name| name.contains(group)))
        });
        let collection = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        for crd in &crds {
            self.expect("POST", collection, Some(crd));
        }
        for crd in &crds {
            let spec = &crd["spec"];
            let version =
                spec["versions"].as_array().unwrap().iter().find(|version| version["storage"] == true).unwrap();
            let path =
                format!("/apis/{}/{}/{}", text(&spec["group"]), text(&version["name"]), text(&spec["names"]["plural"]));
            eventually(&path, || (self.call("GET", &path, None).0 == 200).then_some(()));
        }
    }

    pub fn start_apiserver(&mut self) {
        let [etcd, _, port] = self.ports;
        // With no certificate given, it makes its own in `certs`.
        self.apiserver = Some(spawn(
            self.dir.path(),
            "kube-apiserver",
            &format!(
                "--etcd-servers=http://127.0.0.1:{etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} \
             --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/16 --cert-dir=certs --client-ca-file=client.crt \
             --service-account-issuer=https://localhost --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \
             --token-auth-file=tokens.csv --authorization-mode=RBAC --disable-admission-plugins=ServiceAccount --profiling=false"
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

    /// One request as the administrator. The status is 0 if nothing answered. A PATCH is a merge patch.
    pub fn call(&self, method: &str, path: &str, body: Option<&Value>) -> (u16, Value) {
        let request = http::Request::builder()
            .method(method)
            .uri(format!("https://127.0.0.1:{}{path}", self.port()))
            .header("Authorization", format!("Bearer {}", admin_token(self.dir())))
            .header(
                "Content-Type",
                if method == "PATCH" { "application/merge-patch+json" } else { "application/json" },
            );
        let reply = match body {
            Some(body) => self.http.run(request.body(body.to_string()).unwrap()),
            None => self.http.run(request.body(()).unwrap()),
        };
        let Ok(mut reply) = reply else { return (0, Value::Null) };
        let text = reply.body_mut().with_config().limit(u64::MAX).read_to_string().unwrap_or_default();
        (reply.status().as_u16(), serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }

    /// How long it takes to fetch a path and throw the bytes away.
    pub fn time_download(&self, path: &str) -> Duration {
        let began = Instant::now();
        let reply = self
            .http
            .get(format!("https://127.0.0.1:{}{path}", self.port()))
            .header("Authorization", format!("Bearer {}", self.admin_token()))
            .call()
            .unwrap();
        std::io::copy(&mut reply.into_body().into_reader(), &mut std::io::sink()).unwrap();
        began.elapsed()
    }

    #[track_caller]
    pub fn expect(&self, method: &str, path: &str, body: Option<&Value>) -> Value {
        let (status, reply) = self.call(method, path, body);
        assert!((200..300).contains(&status), "{method} {path}: {status} {reply}");
        reply
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.expect("GET", path, None)
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        self.expect("PATCH", path, Some(patch))
    }

    /// The URL path of an object, from its type and name.
    pub fn path_of(&self, object: &Value) -> String {
        let api_version = text(&object["apiVersion"]);
        let root = format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" });
        let mut known = self.resources.lock().unwrap();
        let plural = eventually(&format!("{} to be served", object["kind"]), || {
            let found = known.iter().find(|(at, resource)| {
                *at == root && resource["kind"] == object["kind"] && !text(&resource["name"]).contains('/')
            });
            let found = found.map(|(_, resource)| text(&resource["name"]).to_owned());
            if found.is_none() {
                known.extend(
                    self.call("GET", &root, None).1["resources"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .map(|resource| (root.clone(), resource.clone())),
                );
            }
            found
        });
        let scope = object["metadata"]["namespace"]
            .as_str()
            .map(|namespace| format!("/namespaces/{namespace}"))
            .unwrap_or_default();
        format!("{root}{scope}/{plural}/{}", text(&object["metadata"]["name"]))
    }

    /// Creates an object, with its namespace and its status. The server starts it at generation 1, so
    /// each condition's `observedGeneration` is shifted to keep its distance from that.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        let mut object = object.clone();
        let shift = object["metadata"]["generation"].as_i64().unwrap_or(1) - 1;
        for field in ["uid", "resourceVersion", "generation", "creationTimestamp"] {
            object["metadata"].as_object_mut().unwrap().remove(field);
        }
        let status = object.as_object_mut().unwrap().remove("status");
        let path = self.path_of(&object);
        let collection = format!("{}?fieldValidation=Strict", path.rsplit_once('/').unwrap().0);
        let (code, mut created) = self.call("POST", &collection, Some(&object));
        if code != 201 {
            if let Some(namespace) = object["metadata"]["namespace"].as_str() {
                self.call("POST", "/api/v1/namespaces", Some(&json!({"metadata": {"name": namespace}})));
            }
            created = self.expect("POST", &collection, Some(&object));
        }
        let Some(mut status) = status else { return created };
        for condition in status.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(observed) = condition["observedGeneration"].as_i64() {
                condition["observedGeneration"] = (observed - shift).max(0).into();
            }
        }
        self.patch(&format!("{path}/status?fieldValidation=Strict"), &json!({ "status": status }))
    }

    /// Gives one of [`USERS`] these RBAC rules across the cluster.
    pub fn grant(&self, user: &str, rules: &Value) {
        let rbac = "rbac.authorization.k8s.io";
        let metadata = json!({"name": format!("{user}-{}", fastrand::u32(..))});
        self.create(
            &json!({"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": metadata, "rules": rules}),
        );
        self.create(&json!({"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": metadata["name"]}, "subjects": [{"kind": "User", "name": user}]}));
        // The authorizer learns of it through a watch.
        let rule = &rules[0];
        let access = json!({"group": rule["apiGroups"][0], "resource": rule["resources"][0], "verb": rule["verbs"][0]});
        let review = json!({"spec": {"user": user, "resourceAttributes": access}});
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        eventually("the role to take effect", || {
            (self.expect("POST", path, Some(&review))["status"]["allowed"] == true).then_some(())
        });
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

/// The objects in YAML text, with any List opened.
pub fn documents(yaml: &str) -> Vec<Value> {
    let options = serde_saphyr::options! { budget: None };
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(yaml, options).unwrap();
    documents
        .into_iter()
        .flat_map(|document| document["items"].as_array().cloned().unwrap_or_else(|| vec![document]))
        .collect()
}

fn documents_under(folder: &Path, groups: &[&str]) -> Vec<Value> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| match path.extension() {
            _ if path.is_dir() => documents_under(&path, groups),
            Some(extension) if extension == "yaml" => {
                let yaml = fs::read_to_string(path).unwrap();
                if groups.iter().any(|group| yaml.contains(group)) { documents(&yaml) } else { Vec::new() }
            }
            _ => Vec::new(),
        })
        .collect()
}

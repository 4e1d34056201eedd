//! Karmada's programs on a real server, with real servers as its members.

use std::{fs, path::Path, process::Command};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use super::programs::{Stock, against, free_port, required};
use crate::support::{Server, eventually, server::program};

pub const POLICIES: &str = "policy.karmada.io/v1alpha1";
pub const CLUSTERS: &str = "/apis/cluster.karmada.io/v1alpha1/clusters";

pub struct ControlPlane {
    programs: Vec<Stock>,
    pub server: Server,
}

/// A Cluster is served by Karmada's aggregated API server. To the other programs, a CRD looks the same.
fn serve_clusters(server: &Server) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    server.establish(&[json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "clusters.cluster.karmada.io"},
        "spec": {"group": "cluster.karmada.io", "scope": "Cluster", "names": {"kind": "Cluster", "plural": "clusters"},
            "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}]}})]);
}

/// Writes `NAME.key` and `NAME.crt`, which is its own authority.
fn certify(dir: &Path, name: &str, alternative_name: &str) {
    let request = format!(
        "req -x509 -newkey rsa:2048 -nodes -keyout {name}.key -out {name}.crt -days 2 -subj /CN={name} -addext subjectAltName={alternative_name}"
    );
    assert!(
        Command::new(program("openssl")).args(request.split(' ')).current_dir(dir).output().unwrap().status.success()
    );
}

fn start_aggregated_server(server: &Server) -> Stock {
    let service = "karmada-aggregated-apiserver";
    let port = free_port();
    let kubeconfig = server.kubeconfig();
    certify(server.dir(), "aggregated", &format!("DNS:{service}.karmada-system.svc"));
    let aggregated = Stock::start(
        against(server, Path::new(&required("ROLLSCOPE_STOCK_KARMADA")).join(service))
            .args(
                ["authentication", "authorization"].map(|use_| format!("--{use_}-kubeconfig={}", kubeconfig.display())),
            )
            .arg(format!("--etcd-servers=http://127.0.0.1:{}", server.etcd_port()))
            .args(["--bind-address=127.0.0.1", &format!("--secure-port={port}")])
            .args(["--tls-cert-file=aggregated.crt", "--tls-private-key-file=aggregated.key"])
            .current_dir(server.dir()),
    );
    server.create(
        &json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": service, "namespace": "karmada-system"},
        "spec": {"type": "ExternalName", "externalName": "localhost"}}),
    );
    let authority = STANDARD.encode(fs::read(server.dir().join("aggregated.crt")).unwrap());
    server.create(&json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1alpha1.cluster.karmada.io"},
        "spec": {"group": "cluster.karmada.io", "version": "v1alpha1", "groupPriorityMinimum": 2000, "versionPriority": 10,
            "caBundle": authority, "service": {"name": service, "namespace": "karmada-system", "port": port}}}));
    eventually("Karmada's aggregated API server", || (server.call("GET", CLUSTERS, None).0 == 200).then_some(()));
    aggregated
}

fn start_webhook(server: &Server) -> Stock {
    certify(server.dir(), "tls", "IP:127.0.0.1");
    let port = free_port();
    let authority = STANDARD.encode(fs::read(server.dir().join("tls.crt")).unwrap());
    let webhook =
        Stock::karmada("webhook", server, &format!("--bind-address=127.0.0.1 --secure-port={port} --cert-dir=."));
    let hook = |verb: &str, group: &str, subject: &str, plural: &str, operations: &[&str]| {
        json!({"name": format!("{subject}.{verb}.test"), "sideEffects": "None", "admissionReviewVersions": ["v1"], "timeoutSeconds": 30,
            "rules": [{"apiGroups": [format!("{group}.karmada.io")], "apiVersions": ["*"], "resources": [plural], "operations": operations}],
            "clientConfig": {"url": format!("https://127.0.0.1:{port}/{verb}-{subject}"), "caBundle": authority}})
    };
    let both = ["CREATE", "UPDATE"];
    let on_policies = |verb| {
        vec![
            hook(verb, "policy", "propagationpolicy", "propagationpolicies", &both),
            hook(verb, "policy", "overridepolicy", "overridepolicies", &both),
        ]
    };
    let others = vec![
        hook("mutate", "work", "resourcebinding", "resourcebindings", &["CREATE"]),
        hook("mutate", "work", "work", "works", &both),
    ];
    for (kind, webhooks) in
        [("Mutating", [on_policies("mutate"), others].concat()), ("Validating", on_policies("validate"))]
    {
        server.create(
            &json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": format!("{kind}WebhookConfiguration"),
            "metadata": {"name": "karmada"}, "webhooks": webhooks}),
        );
    }
    let trial = json!({"apiVersion": POLICIES, "kind": "PropagationPolicy", "metadata": {"name": "trial"},
        "spec": {"resourceSelectors": [{"apiVersion": "v1", "kind": "ConfigMap"}]}});
    eventually("Karmada's webhook", || {
        let path = format!("/apis/{POLICIES}/namespaces/default/propagationpolicies?dryRun=All");
        server.call("POST", &path, Some(&trial)).1["metadata"]["labels"].is_object().then_some(())
    });
    webhook
}

impl ControlPlane {
    /// With a CRD for Clusters, and so with no cluster proxy.
    pub fn start() -> Self {
        let server = Server::bare();
        serve_clusters(&server);
        Self::on(server, Vec::new())
    }

    /// With the aggregated API server. `dir` takes the front proxy's key, and `flags` go to kube-apiserver.
    pub fn whole(dir: &Path, flags: &str) -> Self {
        certify(dir, "front-proxy", "DNS:front-proxy");
        let proxy = dir.join("front-proxy").display().to_string();
        let server = Server::with_flags(&format!(
            "--proxy-client-cert-file={proxy}.crt --proxy-client-key-file={proxy}.key --requestheader-client-ca-file={proxy}.crt \
             --requestheader-allowed-names=front-proxy --requestheader-username-headers=X-Remote-User \
             --requestheader-group-headers=X-Remote-Group --requestheader-extra-headers-prefix=X-Remote-Extra- {flags}"
        ));
        let aggregated = start_aggregated_server(&server);
        Self::on(server, vec![aggregated])
    }

    fn on(server: Server, mut programs: Vec<Stock>) -> Self {
        server.install_crds_from(&Path::new(&required("ROLLSCOPE_STOCK_KARMADA")).join("crds"));
        server.call("POST", "/api/v1/namespaces", Some(&json!({"metadata": {"name": "karmada-system"}})));
        programs.push(start_webhook(&server));
        programs.extend(
            ["controller-manager", "scheduler"].map(|name| Stock::karmada(name, &server, "--leader-elect=false")),
        );
        Self { programs, server }
    }

    pub fn join(&self, name: &str, member: &Server) {
        let authority = fs::read_to_string(member.dir().join("certs/apiserver.crt")).unwrap();
        let secret = json!({"namespace": "karmada-cluster", "name": name});
        self.server.create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": secret,
            "stringData": {"token": member.admin_token(), "caBundle": authority}}));
        self.server.create(
            &json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": name},
            "spec": {"id": name, "syncMode": "Push", "apiEndpoint": format!("https://127.0.0.1:{}", member.port()),
                "secretRef": secret, "impersonatorSecretRef": secret}}),
        );
        self.until_ready(name);
    }

    /// The agent registers its cluster, with the tokens of service accounts that it makes there.
    pub fn join_by_agent(&mut self, name: &str, member: &Server) {
        self.programs.push(Stock::start(
            against(member, program("kube-controller-manager"))
                .args(["--leader-elect=false", "--secure-port=0", "--controllers=serviceaccount-token-controller"])
                .args(["--service-account-private-key-file=accounts.key", "--root-ca-file=certs/apiserver.crt"])
                .current_dir(member.dir()),
        ));
        let flags = format!(
            "--leader-elect=false --karmada-kubeconfig={} --cluster-name={name} --cluster-api-endpoint=https://127.0.0.1:{}",
            self.server.kubeconfig().display(),
            member.port()
        );
        self.programs.push(Stock::karmada("agent", member, &flags));
        self.until_ready(name);
    }

    fn until_ready(&self, name: &str) {
        eventually(&format!("{name} to be ready"), || {
            let (_, cluster) = self.server.call("GET", &format!("{CLUSTERS}/{name}"), None);
            let conditions = cluster["status"]["conditions"].as_array()?;
            conditions.iter().any(|one| one["type"] == "Ready" && one["status"] == "True").then_some(())
        });
    }
}

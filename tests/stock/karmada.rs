//! Karmada's controller manager, scheduler and webhook on a real server, with real servers as push members.

use std::{fs, path::Path, process::Command};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use super::programs::{Stock, free_port, required};
use crate::support::{Server, eventually, server::program};

pub const POLICIES: &str = "policy.karmada.io/v1alpha1";

pub struct ControlPlane {
    _programs: [Stock; 3],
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

fn start_webhook(server: &Server) -> Stock {
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.crt -days 2 -subj /CN=webhook -addext subjectAltName=IP:127.0.0.1";
    assert!(
        Command::new(program("openssl"))
            .args(request.split(' '))
            .current_dir(server.dir())
            .output()
            .unwrap()
            .status
            .success()
    );
    let (port, authority) = (free_port(), STANDARD.encode(fs::read(server.dir().join("tls.crt")).unwrap()));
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
    pub fn start() -> Self {
        let server = Server::bare();
        server.install_crds_from(&Path::new(&required("ROLLSCOPE_STOCK_KARMADA")).join("crds"));
        serve_clusters(&server);
        server.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "karmada-system"}}));
        let webhook = start_webhook(&server);
        let [manager, scheduler] =
            ["controller-manager", "scheduler"].map(|name| Stock::karmada(name, &server, "--leader-elect=false"));
        Self { _programs: [webhook, manager, scheduler], server }
    }

    pub fn join(&self, name: &str, member: &Server) {
        let authority = fs::read_to_string(member.dir().join("certs/apiserver.crt")).unwrap();
        let secret = json!({"namespace": "karmada-cluster", "name": name});
        self.server.create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": secret,
            "stringData": {"token": member.admin_token(), "caBundle": authority}}));
        let cluster = self.server.create(&json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": name},
            "spec": {"id": name, "syncMode": "Push", "apiEndpoint": format!("https://127.0.0.1:{}", member.port()), "secretRef": secret}}));
        eventually(&format!("{name} to be ready"), || {
            let conditions = self.server.get(&self.server.path_of(&cluster))["status"]["conditions"].take();
            conditions.as_array()?.iter().any(|one| one["type"] == "Ready" && one["status"] == "True").then_some(())
        });
    }
}

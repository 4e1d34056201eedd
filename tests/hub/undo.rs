//! Going back on a real server, with our own hub loops making the snapshots.

use serde_json::{Value, json};

use crate::support::{Background, Rollscope, Server, eventually, grant_roles, server::documents, server_with};

const GOOD: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, labels: {kustomize.toolkit.fluxcd.io/name: shop}}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: 'web:1'}]}}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {type: NodePort, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: shop}
data: {password: aHVudGVyMg==}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacement
metadata: {name: web}
spec: {resourceSelectors: [{group: '', version: v1, kind: Namespace, name: shop}]}
";
const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/shop/deployments/web";
const SERVICE: &str = "/api/v1/namespaces/shop/services/web";
const SECRET: &str = "/api/v1/namespaces/shop/secrets/login";
const ADDED: &str = "/api/v1/namespaces/shop/configmaps/added";

struct Hub {
    loops: Background,
    server: Server,
    admin: Rollscope,
}

impl Hub {
    fn start() -> Self {
        let server = server_with(&["kubernetes-fleet.io"]);
        documents(GOOD).iter().for_each(|object| drop(server.create(object)));
        let admin = Rollscope::using(&server.kubeconfig());
        let hub =
            Self { loops: admin.spawn("control --reconcile kubefleet --headless --listen 127.0.0.1:0"), server, admin };
        hub.until_snapshotted();
        hub
    }

    fn until_snapshotted(&self) {
        eventually("a snapshot of the latest edit", || {
            let why = self.admin.run("why web").stdout;
            (!why.contains("snapshot") && self.revisions().pointer("/0/current") == Some(&json!(true))).then_some(())
        });
    }

    fn revisions(&self) -> Value {
        self.admin.item("history web")["revisions"].take()
    }

    fn specs(&self) -> [Value; 3] {
        [(DEPLOYMENT, "spec"), (SERVICE, "spec"), (SECRET, "data")]
            .map(|(path, field)| self.server.get(path)[field].take())
    }

    fn ship_bad_release(&self) {
        let container = json!({"name": "main", "image": "web:2", "env": [{"name": "ADDED", "value": "1"}]});
        self.server.patch(DEPLOYMENT, &json!({"spec": {"template": {"spec": {"containers": [container]}}}}));
        let mut ports = self.server.get(SERVICE)["spec"]["ports"].take();
        ports[0]["targetPort"] = 8080.into();
        self.server.patch(SERVICE, &json!({"spec": {"ports": ports}}));
        self.server.patch(SECRET, &json!({"data": {"password": "d3Jvbmc=", "added": "MQ=="}}));
        self.server.create(
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "added", "namespace": "shop"}}),
        );
        self.until_snapshotted();
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn an_undo_restores_everything_or_nothing() {
    let hub = Hub::start();
    let good = hub.specs();
    hub.ship_bad_release();
    let bad = hub.specs();

    hub.admin.run("undo web --to-revision 99").refused("keeps no revision 99");
    grant_roles(&hub.server, "operator", &["viewer.yaml", "operator.yaml"]);
    let rights = json!([{"apiGroups": ["", "apps"], "resources": ["secrets", "services"], "verbs": ["list", "patch"]}]);
    hub.server.grant("operator", &rights);
    let operator = Rollscope::using(&hub.server.kubeconfig_of("operator"));
    assert!(
        operator
            .run("undo web --to-revision 0")
            .refused("nothing was written")
            .contains("can-i patch deployments.apps")
    );
    assert_eq!(hub.specs(), bad);

    let shown = [
        "history web --revision 0",
        "history web --revision 0 -o json",
        "undo web --to-revision 0 --dry-run",
        "undo web --to-revision 0 --dry-run -o json",
    ];
    let shown = shown.map(|command| hub.admin.run(command).ok()).concat();
    assert!(!shown.contains("aHVudGVyMg") && !shown.contains("d3Jvbmc"), "{shown}");
    assert!(
        shown.contains("only with --prune: ConfigMap added") && shown.contains("Flux manages Deployment web"),
        "{shown}"
    );

    hub.admin.run("undo web --to-revision 0 --prune").refused("This deletes ConfigMap added");
    assert_eq!(hub.specs(), bad);
    hub.admin.run("undo web --to-revision 0 --prune --force").ok();
    assert_eq!((hub.specs(), hub.server.call("GET", ADDED, None).0), (good, 404));
    let current = &hub.revisions()[0];
    assert_eq!((&current["sameAs"], &current["images"]), (&json!(0), &json!(["web:1"])));
    hub.admin.run("undo web").refused("is a rollback");
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn with_the_hub_agent_down_an_edit_is_seen_and_so_is_its_reversal() {
    let Hub { loops, server, admin } = Hub::start();
    drop(loops);
    let mark = json!({"kubernetes-fleet.io/next-resource-snapshot-candidate-detection-time": chrono::Utc::now()});
    let latest = admin.item("history web")["revisions"][0]["revision"].take();
    let snapshot =
        format!("/apis/placement.kubernetes-fleet.io/v1beta1/clusterresourcesnapshots/web-{latest}-snapshot");
    server.patch(&snapshot, &json!({"metadata": {"annotations": mark}}));
    let until_why =
        |what: &str, holds: fn(&str) -> bool| eventually(what, || holds(&admin.run("why web").ok()).then_some(()));
    server.patch(DEPLOYMENT, &json!({"spec": {"replicas": 7}}));
    until_why("the edit to show", |why| why.contains("Deployment web was edited"));
    server.patch(DEPLOYMENT, &json!({"spec": {"replicas": 1}}));
    until_why("the reversal to show", |why| !why.contains("snapshot"));
}

//! What rollscope relies on from an API server. The same checks run on the embedded one and a real one.

mod applying;
mod deleting;
mod writing;

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::Embedded;
use crate::{
    api::{Cascade, Change, Failure, Guard, Key, Kind, Operation, Query, Write, time},
    cluster::{
        Clock, Cluster, Freshness,
        live::{Access, Live},
    },
    testing::server::{PATIENCE, Server},
};

const NAMESPACE: &str = "contract";

#[tokio::test(start_paused = true)]
async fn the_embedded_server_keeps_the_contract() {
    check(Cluster::new(Embedded::new(Clock::wall(), 1), Clock::wall())).await;
}

#[tokio::test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
async fn a_real_server_keeps_the_contract() {
    let mut server = Server::bare();
    server.start_garbage_collector();
    let live = Live::connect(&Access { kubeconfig: Some(server.kubeconfig()), ..Access::default() }).await.unwrap();
    check(Cluster { writer: live.open_writer(), reader: Arc::new(live), clock: Clock::wall() }).await;
}

#[test]
fn a_seed_decides_the_whole_run() {
    let run = |seed| {
        let server = Embedded::new(Clock::stopped_at(time::parse("2026-03-02T10:00:00Z").unwrap()), seed);
        let mut log = server.log();
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "web-", "namespace": "shop"}});
        server.load(&pod).unwrap();
        let json = |change| match change {
            Change::Upserted(record) => record.json.unwrap(),
            other => panic!("{other:?}"),
        };
        log.drain().into_iter().map(json).collect::<Vec<_>>()
    };
    assert_eq!(run(1).len(), 2, "the namespace and the pod");
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}

async fn check(cluster: Cluster) {
    let api = Api(cluster);
    api.send(Kind::Namespace, NAMESPACE, Operation::Create(named(Kind::Namespace, NAMESPACE, json!({}))))
        .await
        .unwrap();
    writing::check(&api).await;
    applying::check(&api).await;
    deleting::check(&api).await;
}

fn widget() -> Kind {
    Kind::discovered("example.test", "v1", "Widget", "widgets", true)
}

fn key(kind: Kind, name: &str) -> Key {
    Key::new(if kind.is_namespaced() { NAMESPACE } else { "" }, name)
}

fn named(kind: Kind, name: &str, object: Value) -> Value {
    let Operation::Create(object) = Write::create(kind, key(kind, name), object, "").operation else { unreachable!() };
    object
}

fn field<'a>(object: &'a Value, name: &str) -> &'a str {
    object["metadata"][name].as_str().unwrap()
}

fn version(object: &Value) -> Guard {
    Guard::Version(field(object, "resourceVersion").into())
}

fn uid(object: &Value) -> Guard {
    Guard::Uid(field(object, "uid").into())
}

struct Api(Cluster);

impl Api {
    async fn send(&self, kind: Kind, name: &str, operation: Operation) -> Result<Value, Failure> {
        self.0.writer.write(&Write::new(kind, key(kind, name), operation, "")).await
    }

    async fn create(&self, kind: Kind, name: &str, object: Value) -> Value {
        self.send(kind, name, Operation::Create(named(kind, name, object))).await.unwrap()
    }

    async fn patch(&self, kind: Kind, object: &Value, patch: Value) -> Result<Value, Failure> {
        self.send(kind, field(object, "name"), Operation::Patch(version(object), patch)).await
    }

    async fn delete(&self, kind: Kind, object: &Value, cascade: Cascade) -> Value {
        self.send(kind, field(object, "name"), Operation::Delete(uid(object), cascade)).await.unwrap()
    }

    async fn get(&self, kind: Kind, name: &str) -> Option<Value> {
        self.0.reader.get(kind, &key(kind, name)).await.unwrap()
    }

    async fn serves(&self, kind: Kind) -> bool {
        self.0.reader.list(&Query::all(kind), Freshness::Consistent).await.is_ok()
    }

    async fn await_object(&self, kind: Kind, name: &str, is_ready: impl Fn(Option<&Value>) -> bool) {
        until(name, async || is_ready(self.get(kind, name).await.as_ref())).await;
    }

    async fn await_gone(&self, kind: Kind, name: &str) {
        self.await_object(kind, name, |object| object.is_none()).await;
    }
}

async fn until(what: &str, check: impl AsyncFn() -> bool) {
    let polling = async {
        while !check().await {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(PATIENCE, polling).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"));
}

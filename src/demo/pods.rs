//! What the demo's members show when someone looks inside: their objects, and pods with Events and logs.
//! The fleet runs no pods, so these are made up from each workload's images.

use std::sync::Arc;

use futures::{
    FutureExt, StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use serde_json::{Value, json};

use super::{containers, fleet::SharedFleet};
use crate::{
    api::{
        Change, Discovery, Failure, Key, Kind, LogQuery, Name, Problem, Query, Record, Time,
        event::{self, EventType},
        time,
    },
    cluster::{Clock, Freshness, Members, Reader, Reply, embedded::Embedded},
};

pub struct DemoMembers(pub SharedFleet);

/// A server whose pods have logs.
pub struct WithLogs {
    server: Arc<Embedded>,
    /// Has the pods and their Events.
    pods: Arc<Embedded>,
    clock: Clock,
}

impl WithLogs {
    pub fn new(server: Arc<Embedded>, pods: Arc<Embedded>, clock: Clock) -> Self {
        Self { server, pods, clock }
    }

    fn holder_of(&self, kind: Kind) -> &Embedded {
        if matches!(kind, Kind::Pod | Kind::Event) { &self.pods } else { &self.server }
    }
}

impl Members for DemoMembers {
    fn reach<'a>(&'a self, cluster: &'a Name) -> BoxFuture<'a, Result<Arc<dyn Reader>, Problem>> {
        let fleet = self.0.lock();
        let server = fleet.server_of(cluster);
        let pods = Embedded::new(fleet.clock.clone(), 1);
        for kind in [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet] {
            for workload in server.list_now(&Query::all(kind).full()).iter().filter_map(Record::body) {
                pods_of(&workload, fleet.clock.now()).iter().for_each(|pod| drop(pods.load(pod)));
            }
        }
        let member: Arc<dyn Reader> = Arc::new(WithLogs::new(server, pods, fleet.clock.clone()));
        async { Ok(member) }.boxed()
    }
}

/// The pods, each followed by its Event. Only the first of a flawed version is ever made.
fn pods_of(workload: &Value, now: Time) -> Vec<Value> {
    let (template, metadata) = (&workload["spec"]["template"], &workload["metadata"]);
    let (container, owner) = (&template["spec"]["containers"][0], metadata["name"].as_str().unwrap_or_default());
    let (name, image) = (&container["name"], container["image"].as_str().unwrap_or_default());
    let (mut status, reason, message) = if containers::cannot_be_pulled(image) {
        (
            json!({"state": {"waiting": {"reason": "ImagePullBackOff"}}}),
            "Failed",
            format!("Failed to pull image \"{image}\": not found"),
        )
    } else if containers::never_starts(image) {
        let status = json!({"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1}}, "restartCount": 5});
        (status, "BackOff", format!("Back-off restarting failed container {}", name.as_str().unwrap_or_default()))
    } else {
        (json!({"state": {"running": {}}, "ready": true}), "Started", "Started the container".to_owned())
    };
    status["name"] = name.clone();
    let is_flawed = containers::never_starts(image);
    let pod = |number: u64| {
        let pod = format!("{owner}-{:05x}", containers::stable_hash((image, number)) >> 12);
        let own = json!({"name": pod, "namespace": metadata["namespace"], "labels": template["metadata"]["labels"]});
        let about = json!({"apiVersion": "v1", "kind": "Pod", "name": pod});
        let mut event = event::body(
            about,
            "kubelet",
            if is_flawed { EventType::Warning } else { EventType::Normal },
            reason,
            &message,
            now,
        );
        json_patch::merge(&mut event, &json!({"apiVersion": "v1", "kind": "Event", "metadata": own}));
        [
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": own, "spec": template["spec"], "status": {"containerStatuses": [status]}}),
            event,
        ]
    };
    (0..if is_flawed { 1 } else { workload["spec"]["replicas"].as_u64().unwrap_or(1) }).flat_map(pod).collect()
}

fn log_of(image: &str, now: Time) -> Result<Vec<String>, Failure> {
    let request = if containers::serves_errors(image) {
        "GET /api/items 500 column \"discount\" does not exist"
    } else {
        "GET /api/items 200"
    };
    let lines = match () {
        () if containers::cannot_be_pulled(image) => {
            return Err(Failure::Server {
                code: 400,
                message: "the container is waiting to start: trying and failing to pull image".to_owned(),
                retry_after: None,
            });
        }
        () if containers::never_starts(image) => {
            vec!["reading the settings", "fatal: the setting DATABASE_URL is required and is not set"]
        }
        () => vec!["reading the settings", "listening on :8080", request, request],
    };
    let lines = [format!("starting {image}")].into_iter().chain(lines.into_iter().map(str::to_owned));
    Ok(lines.zip(-5..).map(|(line, second)| format!("{} {line}", time::stamp(time::after(now, second)))).collect())
}

impl Reader for WithLogs {
    fn log(&self, query: LogQuery) -> BoxStream<'static, Result<String, Failure>> {
        let pod = self.pods.get_now(Kind::Pod, &query.pod).unwrap_or_default();
        let container = pod["spec"]["containers"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|container| container["name"] == *query.container);
        let image = container.and_then(|container| container["image"].as_str()).ok_or(Failure::NotFound);
        match image.and_then(|image| log_of(image, self.clock.now())) {
            Ok(lines) => stream::iter(lines).map(Ok).boxed(),
            Err(failure) => stream::iter([Err(failure)]).boxed(),
        }
    }

    fn list<'a>(&'a self, query: &'a Query, freshness: Freshness) -> Reply<'a, Vec<Record>> {
        self.holder_of(query.kind).list(query, freshness)
    }

    fn watch(&self, query: Query) -> BoxStream<'static, Change> {
        self.holder_of(query.kind).watch(query)
    }

    fn get<'a>(&'a self, kind: Kind, key: &'a Key) -> Reply<'a, Option<Value>> {
        self.holder_of(kind).get(kind, key)
    }

    fn discover(&self) -> Reply<'_, Discovery> {
        self.server.discover()
    }

    fn probe(&self) -> Reply<'_, ()> {
        self.server.probe()
    }
}

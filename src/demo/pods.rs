//! What the demo's members show when someone looks inside: their objects, and pods with Events and logs.

use std::sync::Arc;

use futures::{
    FutureExt, StreamExt,
    stream::{self, BoxStream},
};
use serde_json::Value;

use super::{containers, edits, fleet::SharedFleet, made_up_pods};
use crate::{
    api::{Change, Discovery, Failure, Key, Kind, LogQuery, Name, Problem, Query, Record, Time, member::Route, time},
    cluster::{Clock, Cluster, Freshness, MemberWriters, Members, Reached, Reader, Reply, embedded::Embedded},
};

pub struct DemoMembers(pub SharedFleet);

/// Where a server's pods come from.
pub enum Pods {
    Stored,
    MadeUp,
}

/// A server whose pods have logs.
pub struct WithLogs {
    server: Arc<Embedded>,
    pods: Pods,
    clock: Clock,
}

impl WithLogs {
    pub fn new(server: Arc<Embedded>, pods: Pods, clock: Clock) -> Self {
        Self { server, pods, clock }
    }

    fn holder_of(&self, kind: Kind, namespace: &str) -> Arc<Embedded> {
        if matches!(self.pods, Pods::Stored) || !matches!(kind, Kind::Pod | Kind::Event) {
            return self.server.clone();
        }
        let holder = Embedded::new(self.clock.clone(), 1);
        for object in made_up_pods::of(&self.server, namespace, self.clock.now()) {
            drop(holder.load(&object));
        }
        holder
    }
}

impl Members for DemoMembers {
    fn reach<'a>(&'a self, cluster: &'a Name) -> Reached<'a> {
        let fleet = self.0.lock();
        let reached: Result<Arc<dyn Reader>, _> = match edits::is_unreachable_karmada(&fleet.hub, cluster) {
            true => Err(Problem::new(format!("{cluster} does not answer"), "heal it in the demo's panel")),
            false => Ok(Arc::new(WithLogs::new(fleet.server_of(cluster), Pods::MadeUp, fleet.clock.clone()))),
        };
        async { reached }.boxed()
    }

    fn has_route(&self, cluster: &Name, route: Route) -> bool {
        route == Route::Proxy || self.0.lock().is_kubefleet_member(cluster)
    }

    fn reach_unasked<'a>(&'a self, cluster: &'a Name, _: Route) -> Reached<'a> {
        self.reach(cluster)
    }
}

impl MemberWriters for DemoMembers {
    fn open<'a>(&'a self, cluster: &'a Name) -> futures::future::BoxFuture<'a, Result<Cluster, Problem>> {
        async move {
            self.reach(cluster).await?;
            let fleet = self.0.lock();
            Ok(Cluster::new(fleet.server_of(cluster), fleet.clock.clone()))
        }
        .boxed()
    }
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
        let pod = self.holder_of(Kind::Pod, &query.pod.namespace).get_now(Kind::Pod, &query.pod).unwrap_or_default();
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
        let holder = self.holder_of(query.kind, query.namespace.as_deref().unwrap_or_default());
        async move { holder.list(query, freshness).await }.boxed()
    }

    fn watch(&self, query: Query) -> BoxStream<'static, Change> {
        self.holder_of(query.kind, query.namespace.as_deref().unwrap_or_default()).watch(query)
    }

    fn get<'a>(&'a self, kind: Kind, key: &'a Key) -> Reply<'a, Option<Value>> {
        async move { self.holder_of(kind, &key.namespace).get(kind, key).await }.boxed()
    }

    fn discover(&self) -> Reply<'_, Discovery> {
        self.server.discover()
    }

    fn probe(&self) -> Reply<'_, ()> {
        self.server.probe()
    }
}

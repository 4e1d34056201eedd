//! A connection to an embedded server, on which a test can stall watches and requests with no error.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use futures::{
    FutureExt, StreamExt, stream,
    stream::{AbortHandle, BoxStream},
};
use serde_json::Value;
use tokio::sync::watch;

use crate::{
    api::{Change, Discovery, Key, Kind, Query, Record, Write},
    cluster::{Freshness, Reader, Reply, Writer, embedded::Embedded},
};

pub struct Wire {
    server: Arc<Embedded>,
    watches: Mutex<Vec<(Kind, AbortHandle)>>,
    blocked: watch::Sender<bool>,
    discoveries: AtomicUsize,
}

impl Wire {
    pub fn to(server: &Arc<Embedded>) -> Arc<Self> {
        Arc::new(Self {
            server: server.clone(),
            watches: Mutex::default(),
            blocked: watch::Sender::new(false),
            discoveries: AtomicUsize::new(0),
        })
    }

    /// The open watches of this kind deliver nothing more. New ones work.
    pub fn silence(&self, kind: Kind) {
        self.watches.lock().unwrap().iter().filter(|(watched, _)| *watched == kind).for_each(|(_, open)| open.abort());
    }

    /// While it is blocked, requests wait to be sent.
    pub fn set_blocked(&self, blocked: bool) {
        self.blocked.send_replace(blocked);
    }

    pub fn discoveries(&self) -> usize {
        self.discoveries.load(Ordering::Relaxed)
    }

    fn carry<'a, T: 'a>(&'a self, request: Reply<'a, T>) -> Reply<'a, T> {
        async move {
            drop(self.blocked.subscribe().wait_for(|blocked| !blocked).await);
            request.await
        }
        .boxed()
    }
}

impl Reader for Wire {
    fn list<'a>(&'a self, query: &'a Query, freshness: Freshness) -> Reply<'a, Vec<Record>> {
        self.carry(self.server.list(query, freshness))
    }

    fn watch(&self, query: Query) -> BoxStream<'static, Change> {
        let kind = query.kind;
        let (changes, open) = stream::abortable(self.server.watch(query));
        self.watches.lock().unwrap().push((kind, open));
        changes.chain(stream::pending()).boxed()
    }

    fn get<'a>(&'a self, kind: Kind, key: &'a Key) -> Reply<'a, Option<Value>> {
        self.carry(self.server.get(kind, key))
    }

    fn discover(&self) -> Reply<'_, Discovery> {
        self.discoveries.fetch_add(1, Ordering::Relaxed);
        self.carry(self.server.discover())
    }

    fn probe(&self) -> Reply<'_, ()> {
        self.carry(self.server.probe())
    }
}

impl Writer for Wire {
    fn write<'a>(&'a self, write: &'a Write) -> Reply<'a, Value> {
        self.carry(self.server.write(write))
    }
}

//! The port through which everything reads and writes a cluster, and its adapters.

mod clock;
pub mod dump;
pub mod embedded;
mod items;
pub mod live;
pub mod manifests;
mod members;
pub mod recording;
mod saver;
mod sequence;

use std::sync::Arc;

pub use clock::Clock;
use futures::{
    StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
pub use members::{MemberWriters, Members, NoMembers, Reached};
pub use saver::Saver;
pub use sequence::Sequence;
use serde_json::Value;

use crate::api::{Change, Discovery, Failure, Key, Kind, LogQuery, Provenance, Query, Record, Write};

pub type Reply<'a, T> = BoxFuture<'a, Result<T, Failure>>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Freshness {
    /// From the server's watch cache: several times faster, and possibly a moment behind.
    Cached,
    /// Shows every write that has been acknowledged.
    Consistent,
    /// As `Consistent`, but KubeFleet's bindings may come from the watch cache if that has reached their placement's
    /// `resourceVersion`. A consistent list of one placement's bindings reads all of the hub's from etcd.
    AsNewAsPlacement(Option<u64>),
}

/// Read access to a cluster. It is all that watch mode is given, so that mode cannot write.
pub trait Reader: Send + Sync {
    fn list<'a>(&'a self, query: &'a Query, freshness: Freshness) -> Reply<'a, Vec<Record>>;

    /// A `Listed`, then every change. It recovers by itself and ends only when dropped.
    fn watch(&self, query: Query) -> BoxStream<'static, Change>;

    /// One whole object, read consistently.
    fn get<'a>(&'a self, kind: Kind, key: &'a Key) -> Reply<'a, Option<Value>>;

    fn discover(&self) -> Reply<'_, Discovery>;

    /// Whether the server says that it is ready.
    fn probe(&self) -> Reply<'_, ()>;

    /// The lines of a container's log.
    fn log(&self, _query: LogQuery) -> BoxStream<'static, Result<String, Failure>> {
        stream::iter([Err(Failure::NotInDump)]).boxed()
    }

    /// Where kubectl would put a manifest that names no namespace.
    fn default_namespace(&self) -> &str {
        "default"
    }

    fn provenance(&self) -> Provenance {
        Provenance::Server
    }
}

pub trait Writer: Send + Sync {
    /// Returns the object as the server now has it. The caller has resolved any `Guard::PreviousWrite`.
    fn write<'a>(&'a self, write: &'a Write) -> Reply<'a, Value>;
}

/// A cluster that may be written to.
#[derive(Clone)]
pub struct Cluster {
    pub reader: Arc<dyn Reader>,
    pub writer: Arc<dyn Writer>,
    pub clock: Clock,
}

impl Cluster {
    pub fn new<A: Reader + Writer + 'static>(adapter: Arc<A>, clock: Clock) -> Self {
        Self { reader: adapter.clone(), writer: adapter, clock }
    }
}

/// The innermost error's message, since the outer ones say little more than "transport error".
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

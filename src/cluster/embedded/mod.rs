//! An API server in memory, for the demo and for simulations.
//!
//! Like a real one, it checks preconditions, sends watch events and collects garbage (before a write returns). It
//! validates no schemas, fills in few defaults, and serves each kind at one version.

mod catalog;
mod deletion;
mod fields;
mod managers;
mod requests;
mod store;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod values;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::{
    FutureExt, StreamExt,
    stream::{self, BoxStream},
};
use serde_json::{Value, json};
use store::Store;
#[cfg(test)]
pub use testing::WatchQueue;
use values::text;

use super::{Clock, Freshness, Reader, Reply, Writer};
use crate::api::{Change, Discovery, Failure, Guard, Key, Kind, Operation, Query, Record, Write};

pub struct Embedded {
    clock: Clock,
    store: Mutex<Store>,
}

impl Embedded {
    /// Starts with the namespaces `default` and `kube-system`. The seed decides UIDs and generated names.
    pub fn new(clock: Clock, seed: u64) -> Arc<Self> {
        let server = Self { clock, store: Mutex::new(Store::new(seed)) };
        for namespace in ["default", "kube-system"] {
            server.ensure_namespace(namespace);
        }
        Arc::new(server)
    }

    /// Creating a CustomResourceDefinition does this too.
    pub fn serve(&self, kind: Kind) {
        self.store().serve(kind);
    }

    pub fn write_now(&self, write: &Write) -> Result<Value, Failure> {
        self.store().write(write, self.clock.now())
    }

    pub fn get_now(&self, kind: Kind, key: &Key) -> Option<Value> {
        self.store().get(&(kind, key.clone())).map(|stored| stored.value.clone())
    }

    pub fn list_now(&self, query: &Query) -> Vec<Record> {
        self.store().list(query)
    }

    pub fn discover_now(&self) -> Discovery {
        self.store().discovery()
    }

    /// Creates an object from its manifest, along with its namespace and its status.
    pub fn load(&self, object: &Value) -> Result<Value, Failure> {
        let kind = self.store().find(text(&object["apiVersion"]), text(&object["kind"])).ok_or(Failure::NotServed)?;
        let key = Key::new(text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
        if key.is_namespaced() {
            self.ensure_namespace(&key.namespace);
        }
        let mut write = Write::new(kind, key, Operation::Create(object.clone()), "load");
        let created = self.write_now(&write)?;
        if !catalog::has_status(kind) {
            return Ok(created);
        }
        let Some(status) = object.get("status") else { return Ok(created) };
        let guard = Guard::Uid(text(&created["metadata"]["uid"]).into());
        write.operation = Operation::PatchStatus(guard, json!({ "status": status }));
        self.write_now(&write)
    }

    fn ensure_namespace(&self, name: &str) {
        // AlreadyExists is fine, and an invalid name is reported when an object is created in the namespace.
        let _ = self.write_now(&Write::create(Kind::Namespace, Key::global(name), json!({}), "load"));
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reader for Embedded {
    fn list<'a>(&'a self, query: &'a Query, _: Freshness) -> Reply<'a, Vec<Record>> {
        async move {
            self.store().require(query.kind)?;
            Ok(self.list_now(query))
        }
        .boxed()
    }

    fn watch(&self, query: Query) -> BoxStream<'static, Change> {
        let mut changes = self.store().subscribe(Some(query));
        stream::poll_fn(move |context| changes.poll_recv(context)).chain(stream::pending()).boxed()
    }

    fn get<'a>(&'a self, kind: Kind, key: &'a Key) -> Reply<'a, Option<Value>> {
        async move {
            self.store().require(kind)?;
            Ok(self.get_now(kind, key))
        }
        .boxed()
    }

    fn discover(&self) -> Reply<'_, Discovery> {
        async move { Ok(self.discover_now()) }.boxed()
    }

    fn probe(&self) -> Reply<'_, ()> {
        async { Ok(()) }.boxed()
    }
}

impl Writer for Embedded {
    fn write<'a>(&'a self, write: &'a Write) -> Reply<'a, Value> {
        async move { self.write_now(write) }.boxed()
    }
}

//! The embedded server's storage: objects, their `resourceVersion`s, and the open watches.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{Arc, OnceLock},
};

use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{
    catalog,
    values::{items, text},
};
use crate::api::{Change, Detail, Discovery, Failure, Key, Kind, Name, Query, Record, Served, split_api_version};

pub type Address = (Kind, Key);

pub struct Stored {
    kind: Kind,
    pub value: Value,
    /// Decoded once for all readers, and not at all if there are none.
    record: OnceLock<Record>,
}

impl Stored {
    fn new(kind: Kind, value: Value) -> Self {
        Self { kind, value, record: OnceLock::new() }
    }

    fn full(&self) -> &Record {
        self.record.get_or_init(|| {
            Record::decode(self.kind, &serde_json::to_string(&self.value).unwrap_or_default(), Detail::Full)
        })
    }

    fn matches(&self, query: Option<&Query>) -> bool {
        query.is_none_or(|query| query.matches(self.full().meta()))
    }

    fn record(&self, query: Option<&Query>) -> Record {
        let mut record = self.full().clone();
        record.json.take_if(|_| query.is_some_and(|query| query.detail == Detail::Summary));
        record
    }

    pub fn meta(&self, field: &str) -> &Value {
        &self.value["metadata"][field]
    }

    pub fn uid(&self) -> &str {
        text(self.meta("uid"))
    }

    pub fn owners(&self) -> &[Value] {
        items(self.meta("ownerReferences"))
    }

    pub fn is_deleting(&self) -> bool {
        !self.meta("deletionTimestamp").is_null()
    }
}

struct Watcher {
    /// `None` asks for every change of every kind.
    query: Option<Query>,
    changes: UnboundedSender<Change>,
}

pub struct Store {
    tables: BTreeMap<Kind, BTreeMap<Key, Arc<Stored>>>,
    version: u64,
    by_uid: BTreeMap<Name, Address>,
    by_owner: BTreeMap<Name, BTreeSet<Address>>,
    watchers: Vec<Watcher>,
    pub random: fastrand::Rng,
    /// Objects that the garbage collector has yet to look at.
    pub gc_queue: VecDeque<Address>,
}

impl Store {
    pub fn new(seed: u64) -> Self {
        Self {
            tables: catalog::initial().map(|kind| (kind, BTreeMap::new())).collect(),
            version: 0,
            by_uid: BTreeMap::new(),
            by_owner: BTreeMap::new(),
            watchers: Vec::new(),
            random: fastrand::Rng::with_seed(seed),
            gc_queue: VecDeque::new(),
        }
    }

    pub fn serve(&mut self, kind: Kind) {
        if self.tables.contains_key(&kind) {
            return;
        }
        self.tables.insert(kind, BTreeMap::new());
        for watcher in
            self.watchers.iter().filter(|watcher| watcher.query.as_ref().is_some_and(|query| query.kind == kind))
        {
            let _ = watcher.changes.send(Change::Listed(Vec::new()));
        }
    }

    pub fn require(&self, kind: Kind) -> Result<(), Failure> {
        self.tables.contains_key(&kind).then_some(()).ok_or(Failure::NotServed)
    }

    pub fn find(&self, api_version: &str, name: &str) -> Option<Kind> {
        let (group, _) = split_api_version(api_version);
        self.tables.keys().copied().find(|kind| kind.name() == name && kind.resource().group == group)
    }

    pub fn discovery(&self) -> Discovery {
        let served = self.tables.keys().map(|&kind| Served { kind, preferred: true, watchable: true });
        Discovery { served: served.collect(), incomplete: Vec::new() }
    }

    pub fn get(&self, (kind, key): &Address) -> Option<Arc<Stored>> {
        self.tables.get(kind)?.get(key).cloned()
    }

    pub fn address_of(&self, uid: &str) -> Option<&Address> {
        self.by_uid.get(uid)
    }

    pub fn dependents(&self, uid: &str) -> Vec<Address> {
        self.by_owner.get(uid).into_iter().flatten().cloned().collect()
    }

    pub fn contents(&self, namespace: &Name) -> Vec<Address> {
        let tables = self.tables.iter();
        tables.flat_map(|(kind, table)| within(table, Some(namespace)).map(|(key, _)| (*kind, key.clone()))).collect()
    }

    pub fn list(&self, query: &Query) -> Vec<Record> {
        let stored = self.tables.get(&query.kind).into_iter().flat_map(|table| within(table, query.namespace.as_ref()));
        stored.filter(|(_, stored)| stored.matches(Some(query))).map(|(_, stored)| stored.record(Some(query))).collect()
    }

    pub fn subscribe(&mut self, query: Option<Query>) -> UnboundedReceiver<Change> {
        let (changes, receiver) = unbounded_channel();
        if let Some(query) = &query {
            let _ = changes
                .send(self.require(query.kind).map_or_else(Change::Interrupted, |()| Change::Listed(self.list(query))));
        }
        self.watchers.retain(|watcher| !watcher.changes.is_closed());
        self.watchers.push(Watcher { query, changes });
        receiver
    }

    /// Stores an object at a new version.
    pub fn put(&mut self, address: &Address, value: Value) -> Arc<Stored> {
        let new = Arc::new(self.stamp(address.0, value));
        let old = self.tables.entry(address.0).or_default().insert(address.1.clone(), new.clone());
        if old.is_none() {
            self.by_uid.insert(new.uid().into(), address.clone());
        }
        let old_owners = old.as_deref().map_or(&[][..], Stored::owners);
        if old_owners != new.owners() {
            self.disown(address, old_owners);
            for owner in new.owners() {
                self.by_owner.entry(text(&owner["uid"]).into()).or_default().insert(address.clone());
            }
        }
        if old_owners != new.owners() || new.is_deleting() {
            self.gc_queue.push_back(address.clone());
        }
        self.announce(old.as_deref(), &new, true);
        if let Some(kind) = catalog::defined_by(address.0, &new.value) {
            self.serve(kind);
        }
        new
    }

    pub fn remove(&mut self, address: &Address) {
        let Some(old) = self.tables.get_mut(&address.0).and_then(|table| table.remove(&address.1)) else { return };
        self.by_uid.remove(old.uid());
        self.disown(address, old.owners());
        self.gc_queue.extend(self.dependents(old.uid()));
        if address.1.is_namespaced() {
            self.gc_queue.push_back((Kind::Namespace, Key::global(&address.1.namespace)));
        }
        let last = self.stamp(address.0, old.value.clone());
        self.announce(Some(&old), &last, false);
    }

    fn stamp(&mut self, kind: Kind, mut value: Value) -> Stored {
        self.version += 1;
        value["metadata"]["resourceVersion"] = self.version.to_string().into();
        Stored::new(kind, value)
    }

    fn disown(&mut self, address: &Address, owners: &[Value]) {
        for uid in owners.iter().map(|owner| text(&owner["uid"])) {
            self.gc_queue.extend(self.by_uid.get(uid).cloned());
            if let Some(dependents) = self.by_owner.get_mut(uid) {
                dependents.remove(address);
                if dependents.is_empty() {
                    self.by_owner.remove(uid);
                }
            }
        }
    }

    /// To a watcher, an object that stops matching its query has been deleted.
    fn announce(&self, old: Option<&Stored>, new: &Stored, exists: bool) {
        for watcher in &self.watchers {
            let query = watcher.query.as_ref();
            if query.is_some_and(|query| query.kind != new.kind) {
                continue;
            }
            if exists && new.matches(query) {
                let _ = watcher.changes.send(Change::Upserted(new.record(query)));
            } else if old.is_some_and(|old| old.matches(query)) {
                let _ = watcher.changes.send(Change::Deleted(new.record(query)));
            }
        }
    }
}

fn within<'a>(
    table: &'a BTreeMap<Key, Arc<Stored>>,
    namespace: Option<&'a Name>,
) -> impl Iterator<Item = (&'a Key, &'a Arc<Stored>)> {
    let first = Key::new(namespace.cloned().unwrap_or_default(), "");
    table.range(first..).take_while(move |(key, _)| namespace.is_none_or(|namespace| key.namespace == *namespace))
}

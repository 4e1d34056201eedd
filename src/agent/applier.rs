//! Watches the cluster's Works and the objects that they placed, and decides when to reconcile each Work.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use futures::{
    FutureExt, StreamExt,
    future::BoxFuture,
    stream::{AbortHandle, BoxStream, FuturesUnordered, SelectAll, abortable},
};
use serde::Deserialize;

use super::{
    clients::Clients,
    pass,
    pass::{PassCache, SeenVersions},
};
use crate::{
    api::{Change, Kind, Name, Query, Record, Time, kubefleet::Identity, time},
    systems::kubefleet::decide::member::manifest::WorkSpec,
};

const PARALLEL_PASSES: usize = 8;
/// The least time between passes over a Work, so that a burst of changes causes only one.
const DEBOUNCE: TimeDelta = TimeDelta::milliseconds(250);

struct WorkEntry {
    work: Record,
    listed: BTreeSet<Identity>,
    /// `None` while a pass is running, because the pass has it.
    cache: Option<PassCache>,
    kinds: BTreeSet<Kind>,
    seen: SeenVersions,
    /// A watch event for the Work has arrived since its last pass began.
    touched: bool,
    not_before: Time,
    due: Time,
}

impl WorkEntry {
    /// Schedules a pass soon if the Work or one of its objects has changed since the last pass.
    fn review(&mut self) {
        let Some(cache) = &self.cache else { return };
        self.seen.retain(|identity, version| cache.differs_from(identity, version));
        self.touched &= self.work.meta().resource_version != cache.work_version;
        if self.touched || !self.seen.is_empty() {
            self.due = self.due.min(self.not_before);
        }
    }

    fn record_version(&mut self, identity: Identity, version: Option<Name>) {
        self.seen.insert(identity, version);
        self.review();
    }
}

struct Applier<'a> {
    clients: &'a Clients,
    entries: BTreeMap<Name, WorkEntry>,
    passes: FuturesUnordered<BoxFuture<'a, (Name, Name, PassCache)>>,
    /// One cluster-wide watch for each kind, because a watch for each object would not scale.
    watches: BTreeMap<Kind, AbortHandle>,
    placed: SelectAll<BoxStream<'static, (Kind, Change)>>,
}

/// Runs until it is dropped.
pub async fn run(clients: &Clients) {
    let mut works = clients.hub.reader.watch(Query::all(Kind::Work).within(&clients.namespace).full());
    let mut applier = Applier {
        clients,
        entries: BTreeMap::new(),
        passes: FuturesUnordered::new(),
        watches: BTreeMap::new(),
        placed: SelectAll::new(),
    };
    loop {
        let next = applier.start_due_passes();
        tokio::select! {
            biased;
            Some((name, uid, cache)) = applier.passes.next() => applier.finish(&name, &uid, cache),
            Some(change) = works.next() => applier.work_changed(change),
            Some((kind, change)) = applier.placed.next() => applier.object_changed(kind, change),
            () = clients.sleep_until(next) => {}
        }
    }
}

impl Applier<'_> {
    /// Starts the passes that are due, oldest first, and returns when the next one is due.
    fn start_due_passes(&mut self) -> Time {
        let clients = self.clients;
        let now = self.clients.now();
        while self.passes.len() < PARALLEL_PASSES {
            let Some(entry) =
                self.entries.values_mut().filter(|entry| entry.cache.is_some()).min_by_key(|entry| entry.due)
            else {
                break;
            };
            let Some(mut cache) = entry.cache.take_if(|_| entry.due <= now) else { return entry.due };
            let work = entry.work.clone();
            let seen = std::mem::take(&mut entry.seen);
            entry.touched = false;
            self.passes.push(
                async move {
                    pass::run(clients, &work, &seen, &mut cache).await;
                    (work.meta().name.clone(), work.meta().uid.clone(), cache)
                }
                .boxed(),
            );
        }
        time::after(now, 3600)
    }

    fn finish(&mut self, name: &Name, uid: &Name, cache: PassCache) {
        let Some(entry) = self.entries.get_mut(name).filter(|entry| entry.work.meta().uid == *uid) else { return };
        entry.not_before = self.clients.now() + DEBOUNCE;
        entry.due = cache.next_pass.max(entry.not_before);
        entry.kinds = cache.kinds();
        entry.cache = Some(cache);
        entry.review();
        self.watch_placed_kinds();
    }

    fn work_changed(&mut self, change: Change) {
        match change {
            Change::Listed(works) => {
                let names: BTreeSet<_> = works.iter().map(|work| &work.meta().name).collect();
                self.entries.retain(|name, _| names.contains(name));
                works.into_iter().for_each(|work| self.upsert(work));
            }
            Change::Upserted(work) => return self.upsert(work),
            Change::Deleted(work) => drop(self.entries.remove(&work.meta().name)),
            Change::Interrupted(failure) => {
                tracing::warn!(cluster = %self.clients.cluster_name, "cannot watch Works on the hub: {failure}")
            }
            Change::Resumed => {}
        }
        self.watch_placed_kinds();
    }

    fn upsert(&mut self, work: Record) {
        let meta = work.meta();
        let now = self.clients.now();
        let known = self.entries.remove(&meta.name).filter(|entry| entry.work.meta().uid == meta.uid);
        let same_spec = known.as_ref().is_some_and(|entry| entry.work.meta().generation == meta.generation);
        let mut entry = known.unwrap_or_else(|| WorkEntry {
            work: work.clone(),
            listed: BTreeSet::new(),
            cache: Some(PassCache::default()),
            kinds: BTreeSet::new(),
            seen: SeenVersions::new(),
            touched: true,
            not_before: now,
            due: now,
        });
        if !same_spec {
            let spec = work.body().and_then(|body| WorkSpec::deserialize(&body["spec"]).ok()).unwrap_or_default();
            entry.listed = spec.identities().collect();
            // A pass may have applied this spec before its event came, so recheck every object in it.
            entry.seen.extend(entry.listed.iter().map(|identity| (identity.clone(), Some(Name::default()))));
        }
        let name = meta.name.clone();
        entry.work = work;
        entry.touched = true;
        entry.review();
        self.entries.insert(name, entry);
    }

    fn watch_placed_kinds(&mut self) {
        let wanted: BTreeSet<Kind> = self.entries.values().flat_map(|entry| &entry.kinds).copied().collect();
        self.watches.extract_if(.., |kind, _| !wanted.contains(kind)).for_each(|(_, watch)| watch.abort());
        for kind in wanted {
            self.watches.entry(kind).or_insert_with(|| {
                let (changes, handle) = abortable(self.clients.member.reader.watch(Query::all(kind)));
                self.placed.push(changes.map(move |change| (kind, change)).boxed());
                handle
            });
        }
    }

    fn object_changed(&mut self, kind: Kind, change: Change) {
        let api_version = kind.api_version();
        let identify = |record: &Record| Identity::new(&api_version, kind.name(), record.key());
        let version = |record: &Record| record.meta().resource_version.clone();
        let (identity, version) = match change {
            Change::Upserted(record) => (identify(&record), Some(version(&record))),
            Change::Deleted(record) => (identify(&record), None),
            Change::Listed(records) => {
                return self
                    .relisted(kind, &records.iter().map(|record| (identify(record), version(record))).collect());
            }
            Change::Interrupted(failure) => {
                return tracing::warn!(cluster = %self.clients.cluster_name, "cannot watch {}, so drift will be noticed late: {failure}", kind.qualified());
            }
            Change::Resumed => return,
        };
        for entry in self.entries.values_mut().filter(|entry| entry.listed.contains(&identity)) {
            entry.record_version(identity.clone(), version.clone());
        }
    }

    fn relisted(&mut self, kind: Kind, versions: &BTreeMap<Identity, Name>) {
        let of_kind = |identity: &&Identity| identity.kind == kind.name() && identity.group == kind.resource().group;
        for entry in self.entries.values_mut() {
            entry.seen.extend(
                entry.listed.iter().filter(of_kind).map(|identity| (identity.clone(), versions.get(identity).cloned())),
            );
            entry.review();
        }
    }
}

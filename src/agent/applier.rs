//! Watches the cluster's Works and what they placed, and decides when each Work gets a pass.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use futures::{
    FutureExt, StreamExt,
    future::BoxFuture,
    stream::{AbortHandle, BoxStream, FuturesUnordered, SelectAll, abortable},
};
use serde::Deserialize;

use super::{
    link::Link,
    pass,
    pass::{Memory, Sightings},
};
use crate::{
    api::{Change, Kind, Name, Query, Record, Time, kubefleet::Identity, time},
    systems::kubefleet::decide::member::manifest::WorkSpec,
};

const PARALLEL_PASSES: usize = 8;
/// Lets a burst of changes to a Work's objects cost one pass.
const BREATHER: TimeDelta = TimeDelta::milliseconds(250);

struct Slot {
    work: Record,
    listed: BTreeSet<Identity>,
    /// Lent to the pass while one runs.
    memory: Option<Memory>,
    kinds: BTreeSet<Kind>,
    sightings: Sightings,
    /// The Work has been seen since its last pass began.
    touched: bool,
    rested: Time,
    due: Time,
}

impl Slot {
    /// Brings the next pass forward if anything is not as the last one left it.
    fn review(&mut self) {
        let Some(memory) = &self.memory else { return };
        self.sightings.retain(|identity, version| memory.is_surprised_by(identity, version));
        self.touched &= self.work.meta().resource_version != memory.work_version;
        if self.touched || !self.sightings.is_empty() {
            self.due = self.due.min(self.rested);
        }
    }

    fn sight(&mut self, identity: Identity, version: Option<Name>) {
        self.sightings.insert(identity, version);
        self.review();
    }
}

struct Applier<'a> {
    link: &'a Link,
    slots: BTreeMap<Name, Slot>,
    passes: FuturesUnordered<BoxFuture<'a, (Name, Name, Memory)>>,
    /// One watch a kind, across the cluster: a connection for each object would not scale.
    watches: BTreeMap<Kind, AbortHandle>,
    placed: SelectAll<BoxStream<'static, (Kind, Change)>>,
}

/// Runs until it is dropped.
pub async fn run(link: &Link) {
    let mut works = link.hub.reader.watch(Query::all(Kind::Work).within(&link.namespace).full());
    let mut applier = Applier {
        link,
        slots: BTreeMap::new(),
        passes: FuturesUnordered::new(),
        watches: BTreeMap::new(),
        placed: SelectAll::new(),
    };
    loop {
        let next = applier.start_due_passes();
        tokio::select! {
            biased;
            Some((name, uid, memory)) = applier.passes.next() => applier.finish(&name, &uid, memory),
            Some(change) = works.next() => applier.work_changed(change),
            Some((kind, change)) = applier.placed.next() => applier.object_changed(kind, change),
            () = link.sleep_until(next) => {}
        }
    }
}

impl Applier<'_> {
    /// Starts those that have waited longest, and returns when the next falls due.
    fn start_due_passes(&mut self) -> Time {
        let (link, now) = (self.link, self.link.now());
        while self.passes.len() < PARALLEL_PASSES {
            let Some(slot) = self.slots.values_mut().filter(|slot| slot.memory.is_some()).min_by_key(|slot| slot.due)
            else {
                break;
            };
            let Some(mut memory) = slot.memory.take_if(|_| slot.due <= now) else { return slot.due };
            let (work, sightings) = (slot.work.clone(), std::mem::take(&mut slot.sightings));
            slot.touched = false;
            self.passes.push(
                async move {
                    pass::run(link, &work, &sightings, &mut memory).await;
                    (work.meta().name.clone(), work.meta().uid.clone(), memory)
                }
                .boxed(),
            );
        }
        time::after(now, 3600)
    }

    fn finish(&mut self, name: &Name, uid: &Name, memory: Memory) {
        let Some(slot) = self.slots.get_mut(name).filter(|slot| slot.work.meta().uid == *uid) else { return };
        slot.rested = self.link.now() + BREATHER;
        slot.due = memory.next_pass.max(slot.rested);
        slot.kinds = memory.kinds();
        slot.memory = Some(memory);
        slot.review();
        self.watch_placed_kinds();
    }

    fn work_changed(&mut self, change: Change) {
        match change {
            Change::Listed(works) => {
                let names: BTreeSet<_> = works.iter().map(|work| &work.meta().name).collect();
                self.slots.retain(|name, _| names.contains(name));
                works.into_iter().for_each(|work| self.take_in(work));
            }
            Change::Upserted(work) => return self.take_in(work),
            Change::Deleted(work) => drop(self.slots.remove(&work.meta().name)),
            Change::Interrupted(failure) => {
                tracing::warn!(cluster = %self.link.cluster_name, "cannot watch Works on the hub: {failure}")
            }
            Change::Resumed => {}
        }
        self.watch_placed_kinds();
    }

    fn take_in(&mut self, work: Record) {
        let (meta, now) = (work.meta(), self.link.now());
        let known = self.slots.remove(&meta.name).filter(|slot| slot.work.meta().uid == meta.uid);
        let same_spec = known.as_ref().is_some_and(|slot| slot.work.meta().generation == meta.generation);
        let mut slot = known.unwrap_or_else(|| Slot {
            work: work.clone(),
            listed: BTreeSet::new(),
            memory: Some(Memory::default()),
            kinds: BTreeSet::new(),
            sightings: Sightings::new(),
            touched: true,
            rested: now,
            due: now,
        });
        if !same_spec {
            let spec = work.body().and_then(|body| WorkSpec::deserialize(&body["spec"]).ok()).unwrap_or_default();
            slot.listed = spec.identities().collect();
            // A pass may have run ahead of this event, and changes to its new objects gone unheard.
            slot.sightings.extend(slot.listed.iter().map(|identity| (identity.clone(), Some(Name::default()))));
        }
        let name = meta.name.clone();
        (slot.work, slot.touched) = (work, true);
        slot.review();
        self.slots.insert(name, slot);
    }

    fn watch_placed_kinds(&mut self) {
        let wanted: BTreeSet<Kind> = self.slots.values().flat_map(|slot| &slot.kinds).copied().collect();
        self.watches.extract_if(.., |kind, _| !wanted.contains(kind)).for_each(|(_, watch)| watch.abort());
        for kind in wanted {
            self.watches.entry(kind).or_insert_with(|| {
                let (changes, handle) = abortable(self.link.member.reader.watch(Query::all(kind)));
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
                return tracing::warn!(cluster = %self.link.cluster_name, "cannot watch {}, so drift will be noticed late: {failure}", kind.qualified());
            }
            Change::Resumed => return,
        };
        for slot in self.slots.values_mut().filter(|slot| slot.listed.contains(&identity)) {
            slot.sight(identity.clone(), version.clone());
        }
    }

    fn relisted(&mut self, kind: Kind, versions: &BTreeMap<Identity, Name>) {
        let of_kind = |identity: &&Identity| identity.kind == kind.name() && identity.group == kind.resource().group;
        for slot in self.slots.values_mut() {
            slot.sightings.extend(
                slot.listed.iter().filter(of_kind).map(|identity| (identity.clone(), versions.get(identity).cloned())),
            );
            slot.review();
        }
    }
}

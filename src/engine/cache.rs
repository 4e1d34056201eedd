//! The state that plans are made from: what the watches have shown, plus what our own writes have.
//!
//! A write's reply is taken in at once, ahead of the watch. The watch's older events for that object
//! are then dropped, which relies on one kind's resource versions being ordered numbers.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    api::{Change, Failure, Key, Kind, Name, OWN_GROUP, Query, Record, RolloutKind, Time},
    state::{State, SyncState},
};

#[derive(Default)]
pub struct Cache {
    pub state: State,
    watches: BTreeMap<Kind, Watch>,
}

struct Watch {
    query: Query,
    /// Whether the watch for `query` has delivered its first list, or has failed.
    answered: bool,
    /// The query of the last list. The cache reflects it until the next list arrives.
    listed: Option<Query>,
    /// The newest version that the subscription has delivered.
    seen: u64,
    ahead: BTreeMap<Key, AheadOfWatch>,
}

impl Watch {
    fn new(query: Query) -> Self {
        Self { query, answered: false, listed: None, seen: 0, ahead: BTreeMap::new() }
    }
}

/// What is known of an object that its watch has not caught up with.
struct AheadOfWatch {
    version: u64,
    /// The UID of an object that is known to be gone. A deletion's reply has no version.
    gone: Option<Name>,
}

impl AheadOfWatch {
    fn outdates(&self, record: &Record) -> bool {
        version(record) <= self.version || self.gone.as_ref() == Some(&record.meta().uid)
    }
}

/// One object, before and after.
pub type Delta = (Option<Record>, Option<Record>);

impl Cache {
    pub fn queries(&self) -> impl Iterator<Item = &Query> {
        self.watches.values().map(|watch| &watch.query)
    }

    /// Whether this kind is watched, so that writes to it show up in the cache.
    pub fn tracks(&self, kind: Kind) -> bool {
        self.watches.get(&kind).is_some_and(|watch| !watch.answered || self.state.feed(kind).has_data())
    }

    pub fn unanswered(&self) -> Option<Kind> {
        self.watches.values().find(|watch| !watch.answered).map(|watch| watch.query.kind)
    }

    pub fn stale(&self) -> Option<(Kind, &Failure)> {
        self.watches.keys().find_map(|kind| match self.state.feed(*kind) {
            SyncState::Stale { failure, .. } => Some((*kind, failure)),
            _ => None,
        })
    }

    /// Records that the query is watched. Returns true if it is new, so a watch must be started.
    pub fn watch(&mut self, query: &Query) -> bool {
        match self.watches.get_mut(&query.kind) {
            Some(watch) if watch.query == *query => return false,
            Some(watch) => (watch.query, watch.answered) = (query.clone(), false),
            None => drop(self.watches.insert(query.kind, Watch::new(query.clone()))),
        }
        true
    }

    /// Marks every kind as not synced until it has been listed again.
    pub fn await_new_lists(&mut self) {
        self.watches.values_mut().for_each(|watch| watch.answered = false);
    }

    /// Drops these kinds and marks them as loading, so that an unwatched kind never counts as synced.
    pub fn forget(&mut self, kinds: &[Kind], now: Time) {
        self.watches.retain(|kind, _| !kinds.contains(kind));
        let old = std::mem::take(&mut self.state);
        for &kind in self.watches.keys() {
            let table = old.table(kind);
            if table.feed.has_data() {
                self.state.apply(kind, Change::Listed(table.records().cloned().collect()), now);
            } else {
                table.records().for_each(|record| self.state.apply(kind, Change::Upserted(record.clone()), now));
            }
            if let SyncState::Stale { failure, .. } | SyncState::Unavailable(failure) = &table.feed {
                self.state.apply(kind, Change::Interrupted(failure.clone()), now);
            }
        }
    }

    /// Records that a watch has failed or recovered.
    pub fn signal(&mut self, kind: Kind, change: Change, now: Time) {
        let Some(query) = self.watches.get(&kind).map(|watch| watch.query.clone()) else { return };
        match (&change, self.state.feed(kind).has_data()) {
            (Change::Interrupted(failure), true) if affects_only_this_kind(kind, failure) => {
                self.forget(&[kind], now);
                self.watches.insert(kind, Watch::new(query));
            }
            // The cached objects were dropped when the watch failed, so the kind must be listed again.
            (Change::Resumed, false) => return self.forget(&[kind], now),
            _ => {}
        }
        self.watches.entry(kind).and_modify(|watch| watch.answered = true);
        self.state.apply(kind, change, now);
    }

    /// Applies a watch event, unless the cache already has a newer version of the object.
    pub fn event(&mut self, record: Record, exists: bool, now: Time) -> Option<Delta> {
        let kind = record.kind;
        let key = record.key();
        let watch = self.watches.get_mut(&kind)?;
        watch.seen = watch.seen.max(version(&record));
        if let Some(ahead) = watch.ahead.get(&key) {
            let outdated = ahead.outdates(&record);
            let caught_up = match &ahead.gone {
                Some(uid) => !exists && *uid == record.meta().uid,
                None => version(&record) >= ahead.version,
            };
            if caught_up || !outdated {
                watch.ahead.remove(&key);
            }
            if outdated {
                return None;
            }
        }
        self.replace(kind, &key, exists.then_some(record), now)
    }

    /// Applies a list, which the API server may have served from a stale watch cache. Where it looks older than ours,
    /// we keep our object and return its key so that it is read again.
    pub fn list(&mut self, kind: Kind, records: Vec<Record>, now: Time) -> Vec<Key> {
        let Some(watch) = self.watches.get_mut(&kind) else { return Vec::new() };
        let table = self.state.table(kind);
        let newest = records.iter().map(version).max().unwrap_or(0);
        let mut listed: BTreeMap<_, _> = records.into_iter().map(|record| (record.key(), record)).collect();
        let mut disputed = BTreeMap::new();
        for (key, record) in listed.iter().filter(|(key, record)| table.get(key).is_none() && version(record) > 0) {
            let was_covered = watch.listed.as_ref().is_some_and(|query| query.matches(record.meta()));
            if (was_covered && version(record) <= watch.seen)
                || watch.ahead.get(key).is_some_and(|ahead| ahead.outdates(record))
            {
                disputed.insert(
                    key.clone(),
                    AheadOfWatch { version: version(record), gone: Some(record.meta().uid.clone()) },
                );
            }
        }
        listed.retain(|key, _| !disputed.contains_key(key));
        for held in table.records().filter(|held| watch.query.matches(held.meta())) {
            if version(held) > listed.get(&held.key()).map_or(newest, version) {
                disputed.insert(held.key(), AheadOfWatch { version: version(held), gone: None });
                listed.insert(held.key(), held.clone());
            }
        }
        let pending_rereads = disputed.keys().cloned().collect();
        watch.ahead.retain(|_, ahead| ahead.gone.is_some() && ahead.version > newest);
        watch.ahead.append(&mut disputed);
        (watch.seen, watch.answered, watch.listed) = (newest, true, Some(watch.query.clone()));
        self.state.apply(kind, Change::Listed(listed.into_values().collect()), now);
        pending_rereads
    }

    /// Applies an object from a reply, unless the cache has a newer version. `is_latest` says that the read began after
    /// the last change to the cached object, so it cannot be older.
    pub fn record_reply(&mut self, kind: Kind, object: &Value, is_latest: bool, now: Time) -> Option<Delta> {
        let watch = self.watches.get_mut(&kind)?;
        let record = Record::decode(kind, &serde_json::to_string(object).ok()?, watch.query.detail);
        let key = record.key();
        let held = self.state.record(kind, &key);
        let outdated = version(&record) <= watch.seen.max(held.map_or(0, version))
            || watch.ahead.get(&key).is_some_and(|ahead| ahead.outdates(&record));
        if (outdated && !is_latest) || held.is_some_and(|held| version(held) == version(&record)) {
            return None;
        }
        let matches = watch.query.matches(record.meta());
        watch.ahead.remove(&key);
        if version(&record) > watch.seen && (matches || held.is_some()) {
            watch.ahead.insert(key.clone(), AheadOfWatch { version: version(&record), gone: None });
        }
        self.replace(kind, &key, matches.then_some(record), now)
    }

    /// Records that the object with this UID has been deleted.
    pub fn record_deletion(&mut self, kind: Kind, key: &Key, uid: &Name, now: Time) -> Option<Delta> {
        let held = self.state.record(kind, key).filter(|held| held.meta().uid == *uid)?;
        let ahead = AheadOfWatch { version: version(held), gone: Some(uid.clone()) };
        self.watches.get_mut(&kind)?.ahead.insert(key.clone(), ahead);
        self.replace(kind, key, None, now)
    }

    pub fn uid(&self, kind: Kind, key: &Key) -> Option<Name> {
        self.state.record(kind, key).map(|record| record.meta().uid.clone())
    }

    fn replace(&mut self, kind: Kind, key: &Key, new: Option<Record>, now: Time) -> Option<Delta> {
        let old = self.state.record(kind, key).cloned();
        let change = new.clone().map(Change::Upserted).or_else(|| old.clone().map(Change::Deleted))?;
        self.state.apply(kind, change, now);
        Some((old, new))
    }
}

/// A revoked permission or a broken aggregated API may never recover. Such a kind is marked unavailable, so that only
/// the plans that need it wait. Rollout kinds are excepted: every plan needs them.
fn affects_only_this_kind(kind: Kind, failure: &Failure) -> bool {
    match failure {
        Failure::Forbidden(_) => !is_rollout(kind),
        Failure::Server { .. } => matches!(kind, Kind::Other(_) | Kind::StatefulSet | Kind::DaemonSet | Kind::Job),
        _ => false,
    }
}

/// Zero for objects that no server has versioned.
fn version(record: &Record) -> u64 {
    record.meta().resource_version.parse().ok().filter(|_| record.kind.resource().group != OWN_GROUP).unwrap_or(0)
}

pub fn is_rollout(kind: Kind) -> bool {
    RolloutKind::LISTED.iter().any(|rollout| rollout.kind() == kind)
}

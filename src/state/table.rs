//! The objects of one kind, and how far they can be trusted.

use std::collections::BTreeMap;

use super::Gap;
use crate::api::{Change, Failure, Key, Kind, Record, Time};

#[derive(Debug, Clone, PartialEq)]
pub enum SyncState {
    Loading,
    Synced,
    /// It was synced until `since`. The objects are the last that were seen.
    Stale {
        since: Time,
        failure: Failure,
    },
    /// It holds nothing, which is not the same as there being nothing.
    Unavailable(Failure),
}

impl SyncState {
    pub fn has_data(&self) -> bool {
        matches!(self, Self::Synced | Self::Stale { .. })
    }

    /// The kind is not installed, or a dump has none of it.
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Unavailable(Failure::NotServed | Failure::NotInDump))
    }

    pub fn gap(&self, kind: Kind) -> Option<Gap> {
        match self {
            Self::Loading => Some(Gap::Loading(kind)),
            Self::Unavailable(failure) => Some(Gap::Unavailable(kind, failure.clone())),
            Self::Synced | Self::Stale { .. } => None,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Table {
    pub feed: SyncState,
    /// Counts the changes taken in, so that what was worked out from the table can be kept until the next.
    pub changes: u64,
    records: BTreeMap<Key, Record>,
    /// In key order. Records are cheap to clone, and looking each one up again would be most of a plan's cost.
    by_parent: BTreeMap<Key, Vec<Record>>,
}

pub static NOTHING_YET: Table = Table::new();

impl Default for Table {
    fn default() -> Self {
        Self::new()
    }
}

impl Table {
    /// The first of the tables that were opened for a part, or one that is still loading.
    pub fn first<'a>(opened: &[&'a Self]) -> &'a Self {
        opened.first().copied().unwrap_or(&NOTHING_YET)
    }

    pub const fn new() -> Self {
        Self { feed: SyncState::Loading, changes: 0, records: BTreeMap::new(), by_parent: BTreeMap::new() }
    }

    pub fn apply(&mut self, change: Change, now: Time) {
        let changes = self.changes + 1;
        self.take(change, now);
        self.changes = changes;
    }

    fn take(&mut self, change: Change, now: Time) {
        match change {
            Change::Listed(records) => {
                *self = Self { feed: SyncState::Synced, ..Self::new() };
                records.into_iter().for_each(|record| self.insert(record));
            }
            Change::Upserted(record) => self.insert(record),
            Change::Deleted(record) => self.remove(&record.key()),
            Change::Resumed => self.feed = SyncState::Synced,
            Change::Interrupted(Failure::NotServed) => {
                *self = Self { feed: SyncState::Unavailable(Failure::NotServed), ..Self::new() }
            }
            Change::Interrupted(failure) => {
                self.feed = match self.feed {
                    SyncState::Synced => SyncState::Stale { since: now, failure },
                    SyncState::Stale { since, .. } => SyncState::Stale { since, failure },
                    // An outage says nothing new about a kind that is not installed.
                    SyncState::Unavailable(Failure::NotServed) if !matches!(failure, Failure::Forbidden(_)) => return,
                    SyncState::Loading | SyncState::Unavailable(_) => SyncState::Unavailable(failure),
                }
            }
        }
    }

    fn insert(&mut self, record: Record) {
        let key = record.key();
        let parent = record.parent();
        if self.records.get(&key).is_some_and(|old| old.parent() != parent) {
            self.remove(&key);
        }
        if let Some(parent) = parent {
            let siblings = self.by_parent.entry(parent).or_default();
            match position(siblings, &key) {
                Ok(at) => siblings[at] = record.clone(),
                Err(at) => siblings.insert(at, record.clone()),
            }
        }
        self.records.insert(key, record);
    }

    fn remove(&mut self, key: &Key) {
        let Some(parent) = self.records.remove(key).and_then(|old| old.parent()) else { return };
        if let Some(siblings) = self.by_parent.get_mut(&parent) {
            if let Ok(at) = position(siblings, key) {
                siblings.remove(at);
            }
            if siblings.is_empty() {
                self.by_parent.remove(&parent);
            }
        }
    }

    /// Without the objects that are filed under another parent.
    pub(super) fn only(&self, key: &Key) -> Self {
        if self.by_parent.is_empty() {
            return self.clone();
        }
        let mut table = Self { feed: self.feed.clone(), ..Self::new() };
        self.children(key).chain(self.get(key)).for_each(|record| table.insert(record.clone()));
        table
    }

    pub fn get(&self, key: &Key) -> Option<&Record> {
        self.records.get(key)
    }

    /// One of its objects, which are of `kind`, or why that is not there.
    pub fn find(&self, kind: Kind, key: &Key) -> Result<&Record, Gap> {
        self.get(key).ok_or_else(|| self.feed.gap(kind).unwrap_or_else(|| Gap::Missing { kind, key: key.clone() }))
    }

    pub fn count(&self) -> usize {
        self.records.len()
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.records.keys()
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.records.values()
    }

    pub fn within<'a, 'n>(&'a self, namespace: &'n str) -> impl Iterator<Item = &'a Record> + use<'a, 'n> {
        self.records
            .range(Key::new(namespace, "")..)
            .take_while(move |(key, _)| key.namespace == namespace)
            .map(|(_, record)| record)
    }

    pub fn parents(&self) -> impl Iterator<Item = &Key> {
        self.by_parent.keys()
    }

    pub fn children<'a>(&'a self, parent: &Key) -> impl Iterator<Item = &'a Record> + use<'a> {
        self.by_parent.get(parent).into_iter().flatten()
    }
}

fn position(siblings: &[Record], key: &Key) -> Result<usize, usize> {
    siblings
        .binary_search_by_key(&(&key.namespace, &key.name), |record| (&record.meta().namespace, &record.meta().name))
}

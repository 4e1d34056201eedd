//! Every object that has been read, in a table for each kind.

use std::{collections::BTreeMap, sync::Arc};

use super::{Gap, NOTHING_YET, Progress, SyncState, Table};
use crate::api::{Change, Key, Kind, Modelled, Provenance, Query, Record, RolloutRef, Time, karmada::Binding};

#[derive(Debug, Clone, Default)]
pub struct State {
    tables: BTreeMap<Kind, Table>,
    /// What is read only for a rollout that is in trouble or is asked about by name. See `System::evidence`.
    pub evidence: BTreeMap<Query, Table>,
    pub provenance: Provenance,
    pub progress: Progress,
}

impl State {
    pub fn read_from(provenance: Provenance) -> Self {
        Self { provenance, ..Self::default() }
    }

    pub fn apply(&mut self, kind: Kind, change: Change, now: Time) {
        match &change {
            Change::Upserted(record) => {
                if let Some(new) = record.as_model::<Binding>()
                    && let Some(old) = self.get::<Binding>(kind, &record.key()).cloned()
                {
                    self.progress.note(&old, new, now);
                }
            }
            Change::Deleted(record) if record.as_model::<Binding>().is_some() => self.progress.forget(&record.key()),
            _ => {}
        }
        self.tables.entry(kind).or_default().apply(change, now);
    }

    /// A small copy with what one rollout's report and forecast read, for trying a change or for another thread.
    pub fn only(&self, rollout: &RolloutRef) -> Self {
        let tables = self.tables.iter().map(|(kind, table)| (*kind, table.only(&rollout.key))).collect();
        Self { tables, ..Self::read_from(self.provenance) }
    }

    /// The answer to a query for evidence. It is loading until that has been read.
    pub fn answer(&self, query: &Query) -> &Table {
        self.evidence.get(query).unwrap_or(&NOTHING_YET)
    }

    pub fn table(&self, kind: Kind) -> &Table {
        self.tables.get(&kind).unwrap_or(&NOTHING_YET)
    }

    pub fn feed(&self, kind: Kind) -> &SyncState {
        &self.table(kind).feed
    }

    pub fn record(&self, kind: Kind, key: &Key) -> Option<&Record> {
        self.table(kind).get(key)
    }

    pub fn get<T: Modelled>(&self, kind: Kind, key: &Key) -> Option<&Arc<T>> {
        self.record(kind, key)?.as_model()
    }

    /// The object, or why it cannot be had.
    pub fn find<T: Modelled>(&self, kind: Kind, key: &Key) -> Result<&Arc<T>, Gap> {
        Gap::read(self.table(kind).find(kind, key)?)
    }

    /// The readable objects of a kind, by namespace and name.
    pub fn all<'a, T: Modelled + 'a>(&'a self, kind: Kind) -> impl Iterator<Item = &'a Arc<T>> {
        self.table(kind).records().filter_map(Record::as_model)
    }

    /// The readable objects filed under `parent`, by namespace and name.
    pub fn children<'a, T: Modelled + 'a>(
        &'a self,
        kind: Kind,
        parent: &Key,
    ) -> impl Iterator<Item = &'a Arc<T>> + use<'a, T> {
        self.table(kind).children(parent).filter_map(Record::as_model)
    }
}

//! Every object that has been read, in a table for each kind.

use std::{collections::BTreeMap, sync::Arc};

use super::{Gap, NOTHING_YET, SyncState, Table};
use crate::api::{Change, Key, Kind, Modelled, Record, RolloutKind, RolloutRef, Time};

#[derive(Debug, Clone, Default)]
pub struct State {
    tables: BTreeMap<Kind, Table>,
}

impl State {
    pub fn apply(&mut self, kind: Kind, change: Change, now: Time) {
        self.tables.entry(kind).or_default().apply(change, now);
    }

    /// A small copy with what one rollout's report and forecast read, for trying a change or for another thread.
    pub fn only(&self, rollout: &RolloutRef) -> Self {
        Self { tables: self.tables.iter().map(|(kind, table)| (*kind, table.only(&rollout.key))).collect() }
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

    /// Whether there is anything to show of a rollout. Bindings count even without their placement,
    /// which a partial dump or a narrow role can leave out.
    pub fn has_rollout(&self, rollout: &RolloutRef) -> bool {
        self.record(rollout.kind.kind(), &rollout.key).is_some()
            || self.stand_ins(rollout.kind).is_some_and(|table| table.children(&rollout.key).next().is_some())
    }

    pub fn rollouts(&self) -> Vec<RolloutRef> {
        let mut rollouts = Vec::new();
        for kind in RolloutKind::ALL {
            let parents = self.stand_ins(kind).into_iter().flat_map(Table::parents);
            rollouts
                .extend(self.table(kind.kind()).keys().chain(parents).map(|key| RolloutRef { kind, key: key.clone() }));
        }
        rollouts.sort();
        rollouts.dedup();
        rollouts
    }

    fn stand_ins(&self, kind: RolloutKind) -> Option<&Table> {
        let bindings = kind.stand_in()?;
        matches!(self.feed(kind.kind()), SyncState::Unavailable(_)).then(|| self.table(bindings))
    }
}

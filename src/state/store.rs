//! Every object that has been read, in a table for each kind.

use std::{collections::BTreeMap, sync::Arc};

use super::{Gap, NOTHING_YET, Progress, SyncState, Table};
use crate::api::{
    Change, Identity, Key, Kind, Modelled, Provenance, Query, Record, RolloutRef, Time,
    health::{CustomKind, HealthRules, Nature},
    karmada::Binding,
};

#[derive(Debug, Clone, Default)]
pub struct State {
    tables: BTreeMap<Kind, Table>,
    /// What is read only for a rollout that is in trouble or is asked about by name. See `System::evidence`.
    pub evidence: BTreeMap<Query, Table>,
    pub provenance: Provenance,
    pub progress: Progress,
    pub rules: HealthRules,
}

#[derive(Debug, Clone, Default)]
pub struct Watched {
    progress: Progress,
    answers: Table,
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
        Self { tables, rules: self.rules.clone(), ..Self::read_from(self.provenance) }
    }

    /// The answer to a query for evidence. It is loading until that has been read.
    pub fn answer(&self, query: &Query) -> &Table {
        self.evidence.get(query).unwrap_or(&NOTHING_YET)
    }

    fn custom_kind(&self, manifest: &Identity) -> Option<&Arc<CustomKind>> {
        self.answer(&CustomKind::query(manifest)).records().next()?.as_model()
    }

    /// Whether being applied is not proof enough for this manifest.
    pub fn has_health(&self, manifest: &Identity) -> bool {
        self.rules.has_health(manifest).unwrap_or_else(|| match Nature::of(manifest) {
            Nature::Inert => false,
            Nature::Workload(_) | Nature::BuiltIn => true,
            Nature::Custom => self.custom_kind(manifest).is_none_or(|kind| kind.has_status),
        })
    }

    /// With the plural that the hub has named, if it has.
    pub fn kind_of(&self, manifest: &Identity) -> Kind {
        let Identity { group, version, kind, namespace, .. } = manifest;
        match self.custom_kind(manifest) {
            Some(known) => Kind::discovered(group, version, kind, &known.plural, !namespace.is_empty()),
            None => Kind::of_manifest(manifest),
        }
    }

    /// Takes over what a watch has seen, which one reading cannot show: progress, and the members' answers.
    pub fn adopt(&mut self, watched: &Watched) {
        self.progress.clone_from(&watched.progress);
        self.tables.insert(Kind::MemberReport, watched.answers.clone());
    }

    pub fn watched(&self) -> Watched {
        Watched { progress: self.progress.clone(), answers: self.table(Kind::MemberReport).clone() }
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

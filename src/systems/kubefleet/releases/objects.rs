//! The hub's own objects, as an undo of a placement sees them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::overrides;
use crate::{
    api::{
        Detail, Kind, Problem, Provenance, Query, Record, RolloutRef, kubefleet::*, manifest::without_server_fields,
    },
    rollout::{
        problem,
        restore::{HubObjects, Undoing},
    },
    state::kubefleet::Family,
    systems::kubefleet::{decide::selectors::Selection, explain::edits},
};

pub struct Objects<'a> {
    family: &'a Family<'a>,
    undoing: Undoing<'a>,
    /// The selectors that the undo leaves.
    pub selectors: Vec<ResourceSelector>,
    namespaces: Vec<&'a Value>,
    autoscaled: BTreeSet<&'a Identity>,
}

/// The placements that could place one of this rollout's objects too.
pub fn placements(kind: Kind, rollout: &RolloutRef) -> Query {
    Query::all(kind).within(&rollout.key.namespace)
}

impl<'a> Objects<'a> {
    pub fn new(family: &'a Family<'a>, undoing: Undoing<'a>, selectors: Vec<ResourceSelector>) -> Self {
        let all = undoing.from.content.iter().chain(undoing.to.content.iter());
        let namespaces = all.filter(|(identity, _)| identity.is_namespace()).map(|(_, manifest)| manifest).collect();
        Self { family, undoing, selectors, namespaces, autoscaled: undoing.to.content.autoscaled() }
    }

    pub fn selection<'s>(&self, selectors: &'s [ResourceSelector]) -> Selection<'s> {
        Selection::new(selectors, self.namespaces.iter().copied())
    }

    fn other_placer(&self, manifest: &Value) -> Option<String> {
        let own = self.family.reference();
        let tables =
            [Kind::ClusterPlacement, Kind::Placement].map(|kind| self.family.state.answer(&placements(kind, &own)));
        let namespace = Identity::of(manifest).namespace;
        let mut others = tables.into_iter().flat_map(|table| table.records()).filter_map(Record::as_model::<Placement>);
        let other = others.find(|other| {
            let key = other.meta.key();
            let is_in_reach = !key.is_namespaced() || key.namespace == namespace;
            key != own.key && is_in_reach && self.selection(&other.spec.resource_selectors).takes(manifest)
        })?;
        Some(RolloutRef::placement(other.meta.key()).to_string())
    }

    /// An object that the override selects, and that this placement has never placed.
    fn other_overridden(&self, identity: &Identity) -> Option<String> {
        let live = self.family.state.get::<Override>(Kind::of_manifest(identity), &identity.key())?.as_snapshot();
        if live.placement().is_some() {
            return None;
        }
        let selectors = live.spec.override_spec.reach.resource_selectors.iter();
        let mut selected = selectors.map(|one| Identity { namespace: identity.namespace.clone(), ..one.clone() });
        let outside = selected.find(|one| self.family.resource_snapshots().all(|kept| !kept.contents.contains(one)))?;
        Some(format!("{outside}, which is not in this placement"))
    }
}

impl HubObjects for Objects<'_> {
    fn is_live(&self) -> bool {
        self.family.state.provenance == Provenance::Server
    }

    fn live(&self, identity: &Identity) -> Result<Option<Record>, Problem> {
        let key = identity.key();
        let query = if self.is_override(identity) { overrides::live_query(&key) } else { edits::query_for(identity) };
        let table = self.family.state.answer(&query);
        if let Some(record) = table.get(&key) {
            return Ok(Some(record.clone()));
        }
        // An object that a changed selector takes is known only from that selector's own list.
        let everywhere = self.family.state.answer(&Query::all(query.kind).within(&key.namespace).full());
        if let Some(record) = everywhere.get(&key) {
            return Ok(Some(record.clone()));
        }
        if self.is_live() {
            return table.feed.gap(query.kind).map_or(Ok(None), |gap| Err(problem(&gap)));
        }
        // A dump does not have the objects themselves, so its dry run goes by the current snapshot.
        let snapshotted = self.undoing.from.content.get(identity);
        Ok(snapshotted.map(|manifest| Record::decode(query.kind, &manifest.to_string(), Detail::Full)))
    }

    fn manifest(&self, record: &Record) -> Value {
        let mut body = record.body().unwrap_or_default();
        match record.kind {
            Kind::Override | Kind::ClusterOverride => overrides::manifest(&record.key(), body["spec"].take()),
            kind => without_server_fields(kind, body),
        }
    }

    fn is_override(&self, identity: &Identity) -> bool {
        overrides::is_override(identity)
    }

    fn stays_selected(&self, manifest: &Value) -> bool {
        self.selection(&self.selectors).takes(manifest)
    }

    fn shared_with(&self, identity: &Identity) -> Option<String> {
        if self.is_override(identity) {
            self.other_overridden(identity)
        } else {
            self.other_placer(self.undoing.from.content.get(identity)?)
        }
    }

    fn is_scaled(&self, identity: &Identity) -> bool {
        self.autoscaled.contains(identity)
    }
}

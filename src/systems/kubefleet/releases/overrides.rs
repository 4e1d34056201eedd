//! The overrides of a placement, with every version of them that the hub keeps.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    api::{Identity, Key, Kind, Name, Provenance, Query, Time, kubefleet::*},
    state::{State, kubefleet::Family},
};

pub struct Overrides<'a> {
    state: &'a State,
    /// By override, oldest first. One that has no snapshot yet has none.
    versions: BTreeMap<Key, Vec<&'a OverrideSnapshot>>,
}

fn kind_of(key: &Key) -> Kind {
    if key.is_namespaced() { Kind::Override } else { Kind::ClusterOverride }
}

pub fn is_override(identity: &Identity) -> bool {
    Kind::of_manifest(identity) == kind_of(&identity.key())
}

pub fn live_query(key: &Key) -> Query {
    Query::one(kind_of(key), key).full()
}

fn snapshots_query(key: &Key) -> Query {
    let kind = if key.is_namespaced() { Kind::OverrideSnapshot } else { Kind::ClusterOverrideSnapshot };
    Query::all(kind).within(&key.namespace).labelled(label::PARENT_OVERRIDE, &key.name).full()
}

/// An override as a release holds it.
pub fn manifest(key: &Key, spec: Value) -> Value {
    let kind = kind_of(key);
    let mut manifest =
        json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": {"name": key.name}, "spec": spec});
    if key.is_namespaced() {
        manifest["metadata"]["namespace"] = key.namespace.as_str().into();
    }
    manifest
}

/// As in `ReleaseId::source`.
pub fn source(snapshot: &Name, overrides: &[&OverrideSnapshot]) -> String {
    overrides.iter().fold(snapshot.to_string(), |all, one| format!("{all} {}", one.meta.key()))
}

fn index(snapshot: &OverrideSnapshot) -> Option<u64> {
    index_of(&snapshot.meta, label::OVERRIDE_INDEX)
}

impl<'a> Overrides<'a> {
    /// Those of which any version selects something in any kept resource snapshot.
    pub fn of(family: &Family<'a>) -> Self {
        let state = family.state;
        let placement = family.placement.meta.key();
        let concerns = |version: &OverrideSnapshot| {
            let mut manifests = family.resource_snapshots().flat_map(|snapshot| &snapshot.contents);
            version.placement().is_none_or(|named| named == placement) && manifests.any(|one| version.selects(one))
        };
        let mut versions = BTreeMap::<_, Vec<&OverrideSnapshot>>::new();
        for kind in [Kind::ClusterOverrideSnapshot, Kind::OverrideSnapshot] {
            for version in state.all::<OverrideSnapshot>(kind) {
                versions.entry(version.parent()).or_default().push(version);
            }
        }
        versions.retain(|_, all| all.iter().any(|version| concerns(version)));
        versions.values_mut().for_each(|all| all.sort_by_key(|version| index(version)));
        for live in [Kind::ClusterOverride, Kind::Override].into_iter().flat_map(|kind| state.all::<Override>(kind)) {
            if !versions.contains_key(&live.meta.key()) && concerns(&live.as_snapshot()) {
                versions.insert(live.meta.key(), Vec::new());
            }
        }
        Self { state, versions }
    }

    pub fn needs(&self) -> Vec<Query> {
        self.versions.keys().flat_map(|key| [snapshots_query(key), live_query(key)]).collect()
    }

    pub fn latest(&self) -> Vec<&'a OverrideSnapshot> {
        self.versions.values().filter_map(|all| all.last().copied()).collect()
    }

    /// The times at which any of them changed, in order.
    pub fn changes(&self) -> Vec<Time> {
        let mut times: Vec<_> =
            self.versions.values().flatten().filter_map(|one| one.meta.creation_timestamp).collect();
        times.sort();
        times.dedup();
        times
    }

    pub fn in_force(&self, at: Option<Time>) -> Vec<&'a OverrideSnapshot> {
        let then = |all: &Vec<&'a OverrideSnapshot>| all.iter().copied().rfind(|one| one.meta.creation_timestamp <= at);
        self.versions.values().filter_map(then).collect()
    }

    /// An override whose version of that time the hub has pruned.
    pub fn pruned(&self, at: Option<Time>) -> Option<&Key> {
        self.versions.iter().find_map(|(key, all)| {
            let oldest = all.first()?;
            let created = self.state.record(kind_of(key), key).and_then(|live| live.meta().creation_timestamp);
            (index(oldest) > Some(0) && oldest.meta.creation_timestamp > at && created <= at).then_some(key)
        })
    }

    /// `None` if its snapshot cannot be read.
    pub fn manifest_of(&self, version: &OverrideSnapshot) -> Option<Value> {
        let key = version.parent();
        let mut body = self.state.answer(&snapshots_query(&key)).get(&version.meta.key())?.body()?;
        Some(manifest(&key, body.pointer_mut("/spec/overrideSpec")?.take()))
    }

    /// As they are now, with the edits that have no snapshot yet.
    pub fn on_hub(&self) -> Vec<Value> {
        let present = |(key, all): (&Key, &Vec<&OverrideSnapshot>)| {
            let snapshotted = || self.manifest_of(all.last()?);
            let kind = kind_of(key);
            let Some(live) = self.state.get::<Override>(kind, key) else {
                let is_gone = self.state.provenance == Provenance::Server && self.state.feed(kind).has_data();
                return if is_gone { None } else { snapshotted() };
            };
            if live.meta.is_deleting() {
                return None;
            }
            if all.last().is_some_and(|latest| latest.spec.override_spec.fingerprint == live.spec.fingerprint) {
                return snapshotted();
            }
            let body = self.state.answer(&live_query(key)).get(key).and_then(|record| record.body());
            body.map(|mut body| manifest(key, body["spec"].take())).or_else(snapshotted)
        };
        self.versions.iter().filter_map(present).collect()
    }
}

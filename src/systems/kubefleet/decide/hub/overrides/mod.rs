//! Snapshots of overrides, and applying them to a cluster's manifests.

mod spec;

use std::{collections::BTreeSet, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};
use spec::{Rule, Spec};

use super::{
    early_exit::EarlyExit,
    edits::{self, plan_of},
    history::{History, owned_by, trailing_index},
    kinds::{BINDINGS, OVERRIDES},
    require::{self, decode_body},
};
use crate::{
    api::{Key, Kind, Meta, Record, Write, go_json, kubefleet::*},
    rollout::{Context, Plan},
    state::{State, kubefleet::Family},
};

const HISTORY_LIMIT: usize = 10;
pub const SNAPSHOT_KINDS: [Kind; 2] = [Kind::ClusterOverrideSnapshot, Kind::OverrideSnapshot];

#[derive(Deserialize)]
struct WithSpec<T> {
    spec: T,
}

fn snapshot_kind(key: &Key) -> Kind {
    SNAPSHOT_KINDS[usize::from(key.is_namespaced())]
}

fn snapshots_of<'a>(state: &'a State, meta: &'a Meta) -> impl Iterator<Item = &'a Record> {
    state
        .table(snapshot_kind(&meta.key()))
        .within(&meta.namespace)
        .filter(|snapshot| snapshot.meta().labels.has(label::PARENT_OVERRIDE, &meta.name))
}

pub fn plan(state: &State, key: &Key, _: Context) -> Result<Plan, EarlyExit> {
    let record = require::record(state, if key.is_namespaced() { Kind::Override } else { Kind::ClusterOverride }, key)?;
    let meta = record.meta();
    let kind = snapshot_kind(key);
    require::synced(state, &[kind])?;
    if meta.is_deleting() {
        let deletes = snapshots_of(state, meta)
            .filter_map(|snapshot| edits::ensure_deleted(snapshot, "its override is being deleted"));
        return Ok(plan_of(deletes.chain(edits::release_finalizers(record.kind, meta, &[finalizer::OVERRIDE]))));
    }
    let WithSpec { spec } = decode_body::<WithSpec<Spec>>(record)?;
    if let Some(invalid) = spec.validation_error() {
        return Err(invalid.into());
    }
    let hash = stored_hash(&go_json::sha256_hex(&go_json::to_string_with_go_floats(&spec)));
    let history = History::of(kind, label::OVERRIDE_INDEX, snapshots_of(state, meta).map(Record::meta))?;
    let current = history.current.and_then(|current| state.get::<OverrideSnapshot>(kind, &current.key()));
    let mut writes = Vec::from_iter(edits::add_finalizers(record.kind, meta, &[finalizer::OVERRIDE]));
    if current.is_some_and(|current| current.spec.override_hash == *hash) {
        writes.extend(history.restore_latest());
    } else {
        require::synced_if_served(state, BINDINGS)?;
        let index = history.next_index(indexes_in_use(state, key));
        let snapshot = json!({
            "metadata": {
                "labels": { label::PARENT_OVERRIDE: meta.name, label::OVERRIDE_INDEX: index.to_string(), label::IS_LATEST: "true" },
                "ownerReferences": owned_by(record.kind, meta),
            },
            "spec": { "overrideSpec": decode_body::<WithSpec<Value>>(record)?.spec, "overrideHash": hash },
        });
        writes.extend(history.demote_and_prune(HISTORY_LIMIT));
        let key = key.sibling(format!("{}-{index}", meta.name));
        writes.push(Write::create(kind, key, snapshot, "record the override"));
    }
    Ok(plan_of(writes))
}

fn indexes_in_use<'a>(state: &'a State, key: &'a Key) -> impl Iterator<Item = u64> {
    let named = BINDINGS
        .iter()
        .flat_map(|kind| state.all::<Binding>(*kind))
        .flat_map(|binding| binding.spec.override_snapshots());
    named.filter_map(move |named| {
        let index = trailing_index(&named.name)?;
        (named == key.sibling(format!("{}-{index}", key.name))).then_some(index)
    })
}

/// An override that may concern this placement and has no latest snapshot. A rollout planned now
/// would take it off the clusters, only to put it back a moment later.
pub fn awaiting_snapshot<'a>(family: &Family<'a>, contents: &[&Arc<ResourceSnapshot>]) -> Option<&'a Record> {
    let state = family.state;
    let covered: BTreeSet<_> = family
        .override_records()
        .map(Record::meta)
        .filter_map(|snapshot| Some((&snapshot.namespace, snapshot.labels.get(label::PARENT_OVERRIDE)?)))
        .collect();
    let concerns = |snapshot: &OverrideSnapshot| {
        snapshot.placement().is_none_or(|named| named == family.placement.meta.key())
            && contents.iter().flat_map(|part| &part.contents).any(|manifest| snapshot.selects(manifest))
    };
    let overrides = OVERRIDES.iter().flat_map(|kind| state.table(*kind).records());
    overrides.filter(|record| !record.meta().is_deleting()).find(|record| {
        let meta = record.meta();
        !covered.contains(&(&meta.namespace, &meta.name))
            && record.as_model::<Override>().is_some_and(|next| concerns(&next.as_snapshot()))
    })
}

/// The overrides of one binding, in the order in which they apply.
pub struct Overrides<'a> {
    cluster: &'a Meta,
    snapshots: Vec<(&'a OverrideSnapshot, Vec<Rule>)>,
}

impl<'a> Overrides<'a> {
    pub fn of(state: &'a State, binding: &Binding, cluster: &'a Meta) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Stored {
            override_spec: Spec,
        }
        let load = |key: Key| {
            let kind = snapshot_kind(&key);
            let record = state.record(kind, &key).ok_or_else(|| format!("{kind} {key} no longer exists"))?;
            let decoded = record.as_model::<OverrideSnapshot>().zip(decode_body::<WithSpec<Stored>>(record).ok());
            let (summary, whole) = decoded.ok_or_else(|| format!("{kind} {key} cannot be decoded"))?;
            Ok((&**summary, whole.spec.override_spec.rules_for(cluster)))
        };
        Ok(Self { cluster, snapshots: binding.spec.override_snapshots().map(load).collect::<Result<_, String>>()? })
    }

    /// `None` if a rule leaves the manifest out.
    pub fn apply(&self, mut manifest: Value) -> Result<Option<Value>, String> {
        let identity = Identity::of(&manifest);
        for (snapshot, rules) in self.snapshots.iter().filter(|(snapshot, _)| snapshot.selects(&identity)) {
            for rule in rules {
                if rule.deletes() {
                    return Ok(None);
                }
                rule.patch(&mut manifest, self.cluster)
                    .map_err(|why| format!("override snapshot {} fails on {identity}: {why}", snapshot.meta.key()))?;
            }
        }
        Ok(Some(manifest))
    }
}

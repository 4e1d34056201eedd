//! What an edit to an override changes, from the snapshots that the hub keeps of it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    api::{Change, Key, Kind, Query, Record, Time, kubefleet::*},
    page::{Page, Tone, yaml},
    rollout::{Shipment, wording},
    state::{State, Table, kubefleet::Family},
    systems::kubefleet::decide::revision::Revision,
};

fn kind_of(snapshot: &Key) -> Kind {
    if snapshot.is_namespaced() { Kind::OverrideSnapshot } else { Kind::ClusterOverrideSnapshot }
}

/// The whole snapshots of the overrides that its clusters have, or are to get.
pub fn needs(family: &Family) -> Vec<Query> {
    let named = family.bindings.iter().flat_map(|binding| binding.spec.override_snapshots());
    let latest = family.overrides().into_iter().map(|snapshot| snapshot.meta.key());
    let queries: BTreeSet<_> =
        named.chain(latest).map(|key| Query::all(kind_of(&key)).within(&key.namespace)).collect();
    queries.into_iter().map(Query::full).collect()
}

/// `opened` are the answers to [`needs`].
pub fn whole_snapshots(opened: &[&Table], now: Time) -> State {
    let mut state = State::default();
    for record in opened.iter().flat_map(|table| table.records()) {
        state.apply(record.kind, Change::Upserted(record.clone()), now);
    }
    state
}

/// One override as two of its snapshots have it. `None` is a side on which it does not apply.
#[derive(Default)]
pub struct Edit {
    pub from: Option<Key>,
    pub to: Option<Key>,
}

/// By override. A snapshot is named after its override and its index, which holds for one that is gone too.
fn by_override(from: impl Iterator<Item = Key>, to: impl Iterator<Item = Key>) -> BTreeMap<Key, Edit> {
    let parent = |key: &Key| key.sibling(key.name.rsplit_once('-').map_or(key.name.as_str(), |(stem, _)| stem));
    let mut edits = BTreeMap::<Key, Edit>::new();
    for key in from {
        edits.entry(parent(&key)).or_default().from = Some(key.clone());
    }
    for key in to {
        edits.entry(parent(&key)).or_default().to = Some(key.clone());
    }
    edits.retain(|_, edit| edit.from != edit.to);
    edits
}

/// What a cluster has yet to get.
pub fn owed(binding: &Binding, desired: &Revision) -> BTreeMap<Key, Edit> {
    let wanted = desired.cluster_overrides.iter().map(Key::global).chain(desired.overrides.iter().cloned());
    by_override(binding.spec.override_snapshots(), wanted)
}

pub fn predecessor<'a>(family: &Family<'a>, snapshot: &OverrideSnapshot) -> Option<&'a OverrideSnapshot> {
    let all = family.state.all::<OverrideSnapshot>(kind_of(&snapshot.meta.key()));
    let earlier = all.filter(|other| other.parent() == snapshot.parent() && other.index() < snapshot.index());
    earlier.max_by_key(|other| other.index()).map(|other| &**other)
}

/// The latest snapshots of the overrides that were edited after the objects were, the newest first.
pub fn since_objects<'a>(family: &Family<'a>) -> Vec<&'a OverrideSnapshot> {
    let objects = family.latest.and_then(|latest| latest.meta.creation_timestamp);
    let mut edited: Vec<_> = family.overrides().into_iter().map(|snapshot| &**snapshot).collect();
    edited.retain(|snapshot| Shipment::is_separate_edit(snapshot.meta.creation_timestamp, objects));
    edited.sort_by_key(|snapshot| std::cmp::Reverse(snapshot.meta.creation_timestamp));
    edited
}

/// The last edit of each of those.
pub fn latest(family: &Family) -> BTreeMap<Key, Edit> {
    let edited = since_objects(family);
    let earlier = edited.iter().filter_map(|snapshot| predecessor(family, snapshot));
    by_override(earlier.map(|snapshot| snapshot.meta.key()), edited.iter().map(|snapshot| snapshot.meta.key()))
}

/// `opened` are the answers to [`needs`].
pub fn show(page: &mut Page, edits: &BTreeMap<Key, Edit>, opened: &[&Table]) {
    let spec = |key: &Key| -> Option<Value> {
        let mut body = opened.iter().find_map(|table| table.get(key)).and_then(Record::body)?;
        body.pointer_mut("/spec/overrideSpec").map(Value::take)
    };
    for (key, Edit { from, to }) in edits {
        let kind = if key.is_namespaced() { Kind::Override } else { Kind::ClusterOverride };
        let note = match (from, to) {
            (None, _) => " (added)",
            (_, None) => " (removed)",
            _ => "",
        };
        page.heading(format!("{kind} {key}{note}"));
        match from.iter().chain(to).find(|snapshot| spec(snapshot).is_none()) {
            None => yaml::diff(page, from.as_ref().and_then(spec).as_ref(), to.as_ref().and_then(spec).as_ref()),
            Some(missing) => match opened.iter().find_map(|table| table.feed.gap(kind_of(missing))) {
                Some(gap) => wording::gap::add(page, &gap),
                None => page.text(Tone::Warning, format!("? The hub no longer has its snapshot {}.", missing.name)),
            },
        }
    }
}

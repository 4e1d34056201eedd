//! What a placement will select once the change is made.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use crate::{
    api::{
        Failure, Identity, Key, Kind, Name, Provenance, Query, Record,
        kubefleet::{Kinds, Placement, ResourceSelector, SelectionScope},
        manifest::without_server_fields,
        text,
    },
    rollout::rehearsal::{Premise, Rehearsal, RiskCode},
    state::{State, SyncState, kubefleet::Family},
    systems::kubefleet::{
        decide::{
            hub::{is_generated, is_placeable, is_reserved, namespace_contents},
            selectors::{self, Selection},
        },
        explain::edits::COMMON_KINDS,
    },
};

/// The manifests of one part of a snapshot. `None` if it was not read whole.
pub fn in_part(part: &Record) -> Option<Vec<Value>> {
    match part.body()?["spec"]["selectedResources"].take() {
        Value::Array(manifests) => Some(manifests),
        _ => Some(Vec::new()),
    }
}

pub fn in_latest_snapshot(family: &Family) -> Option<Vec<Value>> {
    let kind = family.placement.kinds().resource_snapshot;
    let parts = family.snapshot_group(family.latest?)?.into_iter();
    let parts: Option<Vec<_>> = parts.map(|part| in_part(family.state.record(kind, &part.meta.key())?)).collect();
    Some(parts?.concat())
}

pub fn edited_placement(premise: &Premise, key: &Key) -> Option<Arc<Placement>> {
    let kind = Kinds::of(key).placement;
    let edit =
        premise.edit_of(&Identity::new(&kind.api_version(), kind.name(), key.clone())).filter(|edit| edit.is_change)?;
    let [_, after] = edit.records();
    after?.as_model().cloned()
}

/// The selectors that may take in objects which no snapshot has.
fn new_selectors<'a>(premise: &Premise, before: Option<&Family>, next: &'a Placement) -> Vec<&'a ResourceSelector> {
    let known = before
        .filter(|family| family.latest.is_some())
        .map_or(&[][..], |family| &family.placement.spec.resource_selectors);
    let relabels = premise.changes_of(&[Kind::Namespace]).next().is_some();
    let is_same = |one: &ResourceSelector, other: &ResourceSelector| {
        one.scope() == other.scope()
            && (&one.kind, &one.name, &one.label_selector) == (&other.kind, &other.name, &other.label_selector)
    };
    let is_new = |selector: &&ResourceSelector| {
        !known.iter().any(|other| is_same(selector, other))
            || relabels && selector.scope().is_some() && selector.name.is_empty()
    };
    next.spec.resource_selectors.iter().filter(is_new).collect()
}

/// The namespace in which its selectors of namespaced kinds look.
fn home(placement: &Placement) -> &Name {
    let mut selectors = placement.spec.resource_selectors.iter();
    let narrowing = selectors.find(|selector| selector.scope() == Some(SelectionScope::Selected));
    narrowing.map_or(&placement.meta.namespace, |selector| &selector.name)
}

pub fn needs(state: &State, premise: &Premise, before: Option<&Family>, next: &Placement) -> Vec<Query> {
    let mut queries = Vec::new();
    for selector in new_selectors(premise, before, next) {
        let identity = selector.identity(home(next));
        let kind = premise.kind_of(&identity);
        queries.push(
            if selector.name.is_empty() {
                Query::all(kind).within(home(next))
            } else {
                Query::one(kind, &identity.key())
            }
            .full(),
        );
        if selector.scope() != Some(SelectionScope::Everything) {
            continue;
        }
        let edited = premise.changes_of(&[Kind::Namespace]).filter_map(|edit| edit.records().into_iter().last()?);
        let namespaces = state.table(Kind::Namespace).records().cloned().chain(edited);
        for namespace in namespaces.filter(|namespace| selector.matches(namespace.meta())) {
            let kinds = namespace_contents(&premise.discovery).chain(COMMON_KINDS);
            queries.extend(kinds.map(|kind| Query::all(kind).within(&namespace.meta().name).full()));
        }
    }
    queries
}

/// Why the hub would select nothing at all.
fn selector_error(next: &Placement, premise: &Premise) -> Option<String> {
    next.spec.resource_selectors.iter().find_map(|selector| {
        let api_version = crate::api::join_api_version(&selector.group, &selector.version);
        let discovery = &premise.discovery;
        let kind = discovery.find(&api_version, &selector.kind).or_else(|| Kind::of(&api_version, &selector.kind));
        let is_defined_here = premise.edits().any(|edit| edit.identity.kind == selector.kind);
        let is_complete = !discovery.served.is_empty() && discovery.incomplete.is_empty();
        Some(match kind {
            None if is_complete && !is_defined_here => format!("The hub serves no {} in {api_version}.", selector.kind),
            Some(kind) if kind.is_namespaced() && home(next).is_empty() => {
                format!("{kind} is namespaced. Select its namespace, or use a ResourcePlacement.")
            }
            Some(kind) if !kind.is_namespaced() && next.meta.key().is_namespaced() => {
                format!("{kind} is cluster-scoped. Use a ClusterResourcePlacement.")
            }
            _ if selector.scope() == Some(SelectionScope::Everything) && is_reserved(&selector.name) => {
                format!("The contents of the reserved namespace {} cannot be placed.", selector.name)
            }
            _ => return None,
        })
    })
}

pub struct Selected {
    pub manifests: Vec<Value>,
    /// Some objects that it may take in cannot be read.
    pub is_partial: bool,
}

/// `present` is what it selects now. `None` if its selectors are not valid, which `rehearsal` is told of.
pub fn after(
    state: &State,
    premise: &Premise,
    (before, present): (Option<&Family>, &[Value]),
    next: &Placement,
    rehearsal: &mut Rehearsal,
) -> Option<Selected> {
    let added = new_selectors(premise, before, next);
    if !added.is_empty()
        && let Some(error) = selector_error(next, premise)
    {
        rehearsal.warn(RiskCode::Invalid, Vec::new(), error);
        return None;
    }
    let mut objects = BTreeMap::new();
    let mut put = |manifest: Value| objects.insert(Identity::of(&manifest).in_any_version(), manifest);
    present.iter().for_each(|manifest| drop(put(manifest.clone())));
    let as_manifest = |record: &Record| {
        let is_placed = is_placeable(record.kind.resource().group, record.kind.name()) && !is_generated(state, record);
        record
            .body()
            .filter(|_| is_placed && !record.meta().is_deleting())
            .map(|body| without_server_fields(record.kind, body))
    };
    let mut unread = Vec::new();
    for query in needs(state, premise, before, next) {
        let table = state.answer(&query);
        table.records().filter_map(as_manifest).for_each(|manifest| drop(put(manifest)));
        if matches!(&table.feed, SyncState::Unavailable(failure) if *failure != Failure::NotServed) {
            unread.push(query.kind.qualified());
        }
    }
    for edit in premise.edits() {
        let key = edit.identity.in_any_version();
        match edit.records() {
            _ if !edit.is_change && objects.contains_key(&key) => {}
            [_, Some(record)] => objects.extend(as_manifest(&record).map(|manifest| (key, manifest))),
            [_, None] => drop(objects.remove(&key)),
        }
    }
    let is_live = state.provenance == Provenance::Server;
    if !is_live && !added.is_empty() {
        rehearsal.note("Its new selectors may also take objects that are on the hub and not in the dump.");
    } else if !unread.is_empty() {
        rehearsal.note(format!("Its new selectors may also take {}, which cannot be read.", text::some_of(&unread, 4)));
    }
    let selection = Selection::new(&next.spec.resource_selectors, objects.values());
    let is_taken = |(identity, manifest): &(&Identity, &Value)| {
        let is_at_home = identity.namespace.is_empty() || home(next).is_empty() || identity.namespace == *home(next);
        is_at_home && selection.takes(manifest)
    };
    let manifests: Vec<_> = objects.iter().filter(is_taken).map(|(_, manifest)| manifest.clone()).collect();
    for selector in
        added.iter().filter(|selector| !manifests.iter().any(|manifest| selectors::matches(selector, manifest)))
    {
        let what = if selector.name.is_empty() { "with its labels" } else { &selector.name };
        let place = if is_live { "on the hub" } else { "in the dump" };
        rehearsal.warn(
            RiskCode::NoEffect,
            Vec::new(),
            format!("A selector takes nothing: there is no {} {what} {place}.", selector.kind),
        );
    }
    Some(Selected { manifests, is_partial: is_live && !unread.is_empty() })
}

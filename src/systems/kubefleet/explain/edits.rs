//! Edits that no snapshot holds yet. Until the hub agent makes one, they leave no trace on the placement.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    api::{Fingerprint, Key, Kind, Provenance, Query, Record, Time, kubefleet::*, manifest::without_server_fields},
    state::{SyncState, Table, kubefleet::Family},
    systems::kubefleet::decide::{hub::is_generated, selectors::Selection},
};

/// Bounds the watches for a placement of many namespaces.
const MAX_QUERIES: usize = 64;
/// The kinds in which a new object is looked for, besides those that the snapshot has.
pub const COMMON_KINDS: [Kind; 6] =
    [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet, Kind::Job, Kind::ConfigMap, Kind::Service];

#[derive(Debug, Clone, PartialEq)]
pub struct Edit {
    /// `Deployment web was edited`.
    pub what: String,
    pub at: Option<Time>,
}

/// How the hub's objects compare with the latest snapshot.
#[derive(Debug, Clone, PartialEq)]
pub enum HubObjects {
    /// They were not asked for, or have not come yet.
    NotMade,
    Same,
    Edited(Edit),
    /// Those that could be read are the same.
    Incomplete {
        kinds: BTreeSet<&'static str>,
        why: String,
    },
}

fn whole_snapshot(family: &Family) -> Option<Query> {
    let placement = &family.placement;
    let index = family.latest?.index()?;
    let snapshots = Query::all(placement.kinds().resource_snapshot).within(&placement.meta.namespace);
    Some(
        snapshots
            .labelled(label::PARENT, &placement.meta.name)
            .labelled(label::RESOURCE_INDEX, &index.to_string())
            .full(),
    )
}

pub fn query_for(manifest: &Identity) -> Query {
    let kind = Kind::of_manifest(manifest);
    if kind.is_namespaced() { Query::all(kind).within(&manifest.namespace) } else { Query::one(kind, &manifest.key()) }
        .full()
}

fn selects_whole(family: &Family) -> bool {
    family.placement.spec.resource_selectors.iter().any(|selector| selector.scope() == Some(SelectionScope::Everything))
}

fn object_queries(family: &Family) -> BTreeSet<Query> {
    let selected = || family.latest_parts().flat_map(|part| part.selected());
    let namespaces = selected().filter(|manifest| manifest.is_namespace() && selects_whole(family));
    let common =
        namespaces.flat_map(|namespace| COMMON_KINDS.map(|kind| Query::all(kind).within(&namespace.name).full()));
    selected().map(query_for).chain(common).chain(selector_queries(family)).collect()
}

/// For what a changed selector may select now. Each is asked for only once the placement has been edited.
fn selector_queries(family: &Family) -> Vec<Query> {
    let placement = &family.placement;
    let selectors = &placement.spec.resource_selectors;
    // Then nothing says which of the other selectors are for kinds inside the namespace.
    let selects_within = selectors.iter().any(|selector| selector.scope() == Some(SelectionScope::Selected));
    if selects_within || !is_edited_since_snapshot(family) {
        return Vec::new();
    }
    let query = |selector: &ResourceSelector| {
        let identity = selector.identity(&placement.meta.namespace);
        if selector.name.is_empty() {
            Query::all(Kind::of_manifest(&identity)).within(&identity.namespace).full()
        } else {
            query_for(&identity)
        }
    };
    selectors.iter().map(query).collect()
}

pub fn is_edited_since_snapshot(family: &Family) -> bool {
    let edited = family.placement.meta.managers.edited;
    family.placement.meta.generation > 1 && family.latest.is_some_and(|latest| edited >= latest.meta.creation_timestamp)
}

pub fn needs(family: &Family) -> Vec<Query> {
    whole_snapshot(family).into_iter().chain(object_queries(family).into_iter().take(MAX_QUERIES)).collect()
}

pub fn compare(family: &Family) -> HubObjects {
    let evidence = &family.state.evidence;
    let snapshot = whole_snapshot(family).and_then(|query| evidence.get(&query));
    let Some(snapshot) = snapshot.filter(|table| table.records().next().is_some()) else { return HubObjects::NotMade };
    let bodies: Vec<_> = snapshot.records().filter_map(Record::body).collect();
    let manifests = bodies.iter().filter_map(|body| body["spec"]["selectedResources"].as_array()).flatten();
    if let Some(dropped) = deselected(family, &manifests.clone().collect::<Vec<_>>()).first() {
        let what = format!("the selectors no longer take {}", dropped.short());
        return HubObjects::Edited(Edit { what, at: family.placement.meta.managers.edited });
    }
    let mut expected = BTreeMap::<Query, BTreeMap<_, &Value>>::new();
    for (identity, manifest) in manifests.map(|manifest| (Identity::of(manifest), manifest)) {
        expected.entry(query_for(&identity)).or_default().insert(identity.key(), manifest);
    }
    if let Some(absent) = all_absent(family) {
        return absent;
    }
    let mut kinds = BTreeSet::new();
    let mut why = String::new();
    let mut is_loading = false;
    for query in object_queries(family) {
        let expected = expected.remove(&query).unwrap_or_default();
        match evidence.get(&query).map(|table| (table, &table.feed)) {
            Some((_, SyncState::Loading)) => is_loading = true,
            Some((_, SyncState::Unavailable(_))) if expected.is_empty() => {}
            Some((_, SyncState::Unavailable(failure))) => {
                kinds.insert(query.kind.name());
                why = failure.to_string();
            }
            None => {
                kinds.insert(query.kind.name());
                why = format!("at most {MAX_QUERIES} lists are read");
            }
            Some((table, _)) => {
                if let Some(edit) = edit_in(family, query.kind, table, &expected) {
                    return HubObjects::Edited(edit);
                }
            }
        }
    }
    match kinds.is_empty() {
        _ if is_loading => HubObjects::NotMade,
        true if family.state.provenance == Provenance::Server => HubObjects::Same,
        true => HubObjects::NotMade,
        false => HubObjects::Incomplete { kinds, why },
    }
}

/// A hub that was loaded from a dump has the snapshots without the objects, and nobody has deleted those.
fn all_absent(family: &Family) -> Option<HubObjects> {
    let selected: Vec<_> =
        family.latest_parts().flat_map(|part| part.selected()).filter(|one| !one.is_namespace()).collect();
    let table = |manifest: &Identity| family.state.evidence.get(&query_for(manifest));
    if selected.is_empty()
        || selected.iter().any(|manifest| table(manifest).is_some_and(|table| table.get(&manifest.key()).is_some()))
    {
        return None;
    }
    let feeds = || selected.iter().filter_map(|manifest| Some(&table(manifest)?.feed));
    if feeds().any(|feed| *feed == SyncState::Loading) {
        return Some(HubObjects::NotMade);
    }
    let failure = feeds()
        .find_map(|feed| if let SyncState::Unavailable(failure) = feed { Some(failure.to_string()) } else { None });
    let kinds = selected.iter().map(|manifest| Kind::of_manifest(manifest).name()).collect();
    Some(HubObjects::Incomplete { kinds, why: failure.unwrap_or_else(|| "none of them is there".to_owned()) })
}

/// The manifests of a snapshot that the placement's selectors no longer take.
fn deselected(family: &Family, snapshot: &[&Value]) -> BTreeSet<Identity> {
    if !is_edited_since_snapshot(family) {
        return BTreeSet::new();
    }
    let selection = Selection::new(&family.placement.spec.resource_selectors, snapshot.iter().copied());
    snapshot.iter().filter(|manifest| !selection.takes(manifest)).map(|manifest| Identity::of(manifest)).collect()
}

/// What has become of one manifest of the snapshot.
enum Fate<'a> {
    Same,
    Edited(&'a Record, Value),
    Deleted,
}

fn fate<'a>(family: &Family, table: &'a Table, key: &Key, manifest: &Value) -> Fate<'a> {
    let Some(record) = table.get(key).filter(|record| !record.meta().is_deleting()) else {
        return if family.state.provenance == Provenance::Server { Fate::Deleted } else { Fate::Same };
    };
    // A dump can hold a member's copy under the same name.
    if record.meta().owner_references.iter().any(|owner| owner.kind == "AppliedWork") {
        return Fate::Same;
    }
    let Some(present) = record.body().map(|body| without_server_fields(record.kind, body)) else { return Fate::Same };
    if Fingerprint::of(&present) == Fingerprint::of(&without_server_fields(record.kind, manifest.clone())) {
        Fate::Same
    } else {
        Fate::Edited(record, present)
    }
}

/// The objects of one list that are selected now, and that the latest snapshot lacks.
fn added<'a>(family: &Family, table: &'a Table) -> Vec<&'a Record> {
    let Some(latest) = family.latest else { return Vec::new() };
    let snapshotted: BTreeSet<_> =
        family.latest_parts().flat_map(|part| part.selected()).map(|one| (&one.kind, one.key())).collect();
    let is_added = |record: &&Record| {
        let meta = record.meta();
        let mut selectors = family.placement.spec.resource_selectors.iter();
        let has_selector = selectors.any(|selector| selector.kind == record.kind.name() && selector.matches(meta));
        let is_in_namespace = selects_whole(family) && record.kind.is_namespaced();
        // An older object that the snapshot lacks is one that the hub is set to leave out.
        let is_newer = meta.last_change() >= latest.meta.creation_timestamp;
        let is_selected =
            (has_selector && (is_newer || is_edited_since_snapshot(family))) || (is_in_namespace && is_newer);
        is_selected
            && !snapshotted.contains(&(&record.kind.name().into(), meta.key()))
            && !meta.is_deleting()
            && meta.owner_references.is_empty()
            && record.kind.name() != "Endpoints"
            && !is_generated(family.state, record)
    };
    table.records().filter(is_added).collect()
}

fn edit_in(family: &Family, kind: Kind, table: &Table, expected: &BTreeMap<Key, &Value>) -> Option<Edit> {
    let edit = |name: &str, verb: &str, at| Edit { what: format!("{kind} {name} was {verb}"), at };
    for (key, manifest) in expected {
        match fate(family, table, key, manifest) {
            Fate::Same => {}
            Fate::Edited(record, _) => return Some(edit(&key.name, "edited", record.meta().last_change())),
            Fate::Deleted => return Some(edit(&key.name, "deleted", None)),
        }
    }
    added(family, table).first().map(|record| edit(&record.meta().name, "added", record.meta().last_change()))
}

/// Whether none of the snapshot's objects can be seen on the hub.
pub fn has_no_objects(family: &Family) -> bool {
    all_absent(family).is_some()
}

/// The manifests of the latest snapshot, with every edit that can be seen made to them.
pub fn on_hub(family: &Family, snapshot: Vec<Value>) -> Vec<Value> {
    if has_no_objects(family) {
        return snapshot;
    }
    let dropped = deselected(family, &snapshot.iter().collect::<Vec<_>>());
    let present = |manifest: Value| {
        let identity = Identity::of(&manifest);
        let table = family.state.answer(&query_for(&identity));
        if dropped.contains(&identity) {
            return None;
        }
        if !table.feed.has_data() {
            return Some(manifest);
        }
        match fate(family, table, &identity.key(), &manifest) {
            Fate::Same => Some(manifest),
            Fate::Edited(_, present) => Some(present),
            Fate::Deleted => None,
        }
    };
    let mut manifests: Vec<_> = snapshot.into_iter().filter_map(present).collect();
    for query in object_queries(family) {
        let new = added(family, family.state.answer(&query));
        manifests.extend(new.into_iter().filter_map(|record| Some(without_server_fields(record.kind, record.body()?))));
    }
    manifests
}

/// An override of this placement that differs from its latest snapshot, or has none.
pub fn of_overrides(family: &Family) -> Option<Edit> {
    let state = family.state;
    let key = family.placement.meta.key();
    let concerns = |snapshot: &OverrideSnapshot| {
        snapshot.placement().is_none_or(|named| named == key) && family.selection_of(snapshot).is_some()
    };
    let snapshots = family.override_records().filter_map(Record::as_model::<OverrideSnapshot>);
    let snapshots: BTreeMap<_, _> = snapshots.map(|snapshot| (snapshot.parent(), snapshot)).collect();
    let kinds = [(Kind::ClusterOverride, Kind::ClusterOverrideSnapshot), (Kind::Override, Kind::OverrideSnapshot)];
    let mut kinds = kinds.into_iter().filter(|(_, snapshots)| state.feed(*snapshots).has_data());
    kinds.find_map(|(kind, _)| {
        let edited = state.all::<Override>(kind).find(|current| {
            let snapshot = snapshots.get(&current.meta.key());
            let is_same =
                snapshot.is_some_and(|snapshot| snapshot.spec.override_spec.fingerprint == current.spec.fingerprint);
            let is_behind = if current.meta.is_deleting() { snapshot.is_some() } else { !is_same };
            is_behind && (snapshot.is_some_and(|snapshot| concerns(snapshot)) || concerns(&current.as_snapshot()))
        })?;
        Some(Edit { what: format!("{kind} {} was edited", edited.meta.name), at: edited.meta.last_change() })
    })
}

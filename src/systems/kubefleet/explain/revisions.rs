//! Comparing a placement's snapshots, and getting an earlier one back out.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;

use super::override_edits;
use crate::{
    api::{Name, Query, Record, RolloutRef, Time, kubefleet::*, text, time},
    page::{Line, Page, Row, Tone, yaml},
    rollout::{RevisionContents, Versions, versions, wording},
    state::{State, Table, kubefleet::Family},
    systems::kubefleet::decide::{
        hub::Overrides,
        rolling_update::{Decision, Role},
    },
};

pub fn snapshots(rollout: &RolloutRef) -> Query {
    Query::all(Kinds::of(&rollout.key).resource_snapshot)
        .within(&rollout.key.namespace)
        .labelled(label::PARENT, &rollout.key.name)
        .full()
}

pub fn policies(rollout: &RolloutRef) -> Query {
    Query { kind: Kinds::of(&rollout.key).policy_snapshot, ..snapshots(rollout) }
}

/// What to go back to: the newest older snapshot that a cluster still runs, or else the one before the latest.
pub fn previous<'a>(family: &Family<'a>) -> Option<&'a Arc<ResourceSnapshot>> {
    let latest = family.latest?.index();
    let in_use = |snapshot: &ResourceSnapshot| {
        family.bindings.iter().any(|binding| binding.spec.resource_snapshot_name == snapshot.meta.name)
    };
    family
        .resource_snapshots()
        .filter(|snapshot| snapshot.is_master() && snapshot.index() < latest)
        .max_by_key(|snapshot| (in_use(snapshot), snapshot.index()))
}

/// The oldest kept snapshot that has the same content as this one, which is then itself a rollback.
pub fn repeated(family: &Family, master: &ResourceSnapshot) -> Option<u64> {
    let hash = |snapshot: &ResourceSnapshot| snapshot.meta.annotations.get(annotation::RESOURCE_HASH).cloned();
    let same = family
        .resource_snapshots()
        .filter(|snapshot| snapshot.index() < master.index() && hash(snapshot) == hash(master));
    same.filter_map(|snapshot| snapshot.index()).min()
}

/// The manifests of a master and its parts, in order. `None` if any of them is gone.
pub fn contents<'a>(records: impl Iterator<Item = &'a Record> + Clone, master: &str) -> Option<Vec<Value>> {
    let head = records.clone().find(|record| record.meta().name == master)?.as_model::<ResourceSnapshot>()?;
    let mut group: Vec<_> =
        records.filter(|record| index_of(record.meta(), label::RESOURCE_INDEX) == head.index()).collect();
    group.sort_by_key(|record| (record.meta().name != master, record.meta().name.len()));
    let parts = group.iter().map(|record| {
        serde_json::from_value::<Option<Vec<Value>>>(
            record.body()?.pointer("/spec/selectedResources").cloned().unwrap_or_default(),
        )
        .ok()
    });
    if group.len() >= head.group_size() {
        Some(parts.collect::<Option<Vec<_>>>()?.into_iter().flatten().flatten().collect())
    } else {
        None
    }
}

/// The latest snapshot and those in use, or with only the latest in use, that and the one before.
/// `opened` are the answers to [`comparison_needs`].
pub fn versions(family: &Family, opened: &[&Table], now: Time) -> Versions {
    let snapshots = Table::first(opened);
    let in_use =
        family.bindings.iter().map(|binding| &binding.spec.resource_snapshot_name).filter(|name| !name.is_empty());
    let mut names: BTreeSet<_> = in_use.chain(family.latest.map(|latest| &latest.meta.name)).collect();
    if names.len() == 1 {
        names.extend(previous(family).map(|snapshot| &snapshot.meta.name));
    }
    let records: Vec<_> = snapshots.records().collect();
    let revision = |name: &Name| RevisionContents {
        revision: snapshot_index(name),
        manifests: contents(records.iter().copied(), name),
        created: family
            .resource_snapshots()
            .find(|snapshot| snapshot.meta.name == *name)
            .and_then(|snapshot| snapshot.meta.creation_timestamp),
    };
    let mut revisions: Vec<_> = names.into_iter().map(revision).collect();
    revisions.sort_by_key(|each| std::cmp::Reverse(each.revision.parse::<u64>().ok()));
    let mut versions = Versions::new("snapshot", &revisions);
    let overrides = override_edits::whole_snapshots(opened.get(1..).unwrap_or_default(), now);
    for revision in &revisions {
        name_overridden(&mut versions, family, revision, &overrides);
    }
    versions
}

fn name_overridden(versions: &mut Versions, family: &Family, revision: &RevisionContents, overrides: &State) {
    let has_images = |manifest: &&Value| !versions::all_images(std::slice::from_ref(manifest)).is_empty();
    let mut workloads = None;
    for binding in family.bindings.iter().filter(|binding| binding.spec.override_snapshots().next().is_some()) {
        let Some(cluster) = family.cluster(binding.cluster()) else { continue };
        if snapshot_index(&binding.spec.resource_snapshot_name) != revision.revision {
            continue;
        }
        let Ok(own) = Overrides::of(overrides, binding, &cluster.meta) else { continue };
        let written: &Vec<Value> =
            workloads.get_or_insert_with(|| revision.manifests.iter().flatten().filter(has_images).cloned().collect());
        let sent: Vec<_> = written.iter().filter_map(|manifest| own.apply(manifest.clone()).ok()?).collect();
        versions.note_overrides(binding.cluster(), &revision.revision, written, &sent, true);
    }
}

/// The whole resource snapshots, then the whole snapshots of its overrides.
pub fn comparison_needs(state: &State, rollout: &RolloutRef) -> Vec<Query> {
    let overrides = Family::of(state, &rollout.key).map(|family| override_edits::needs(&family));
    [snapshots(rollout)].into_iter().chain(overrides.unwrap_or_default()).collect()
}

/// `opened` are the answers to [`comparison_needs`].
pub fn changes(family: &Family, binding: Option<&Name>, opened: &[&Table], now: Time) -> Page {
    let table = Table::first(opened);
    let overrides = opened.get(1..).unwrap_or_default();
    let decision = Decision::of(family, family.placement.budget(), now);
    let outdated = decision.slots.iter().filter(|slot| matches!(slot.role, Role::Update | Role::FailedUpdate));
    let slot = match binding {
        Some(name) => decision.slots.iter().find(|slot| slot.name() == name),
        None => {
            outdated.min_by_key(|slot| snapshot_index(&slot.binding.spec.resource_snapshot_name).parse::<u64>().ok())
        }
    };
    let edits = match slot {
        Some(slot) => {
            slot.desired.as_ref().map(|desired| override_edits::owed(&slot.binding, desired)).unwrap_or_default()
        }
        None => override_edits::latest(family),
    };
    let has_objects = |latest: &&Arc<ResourceSnapshot>| {
        slot.is_none_or(|slot| slot.binding.spec.resource_snapshot_name == latest.meta.name)
    };
    if !edits.is_empty()
        && let Some(latest) = family.latest.filter(has_objects)
    {
        let title = match slot {
            Some(slot) => format!("From the overrides that {} has to the latest", slot.cluster()),
            None => "The latest release changed only overrides".to_owned(),
        };
        let mut page = Page::titled(Line::of(Tone::Strong, title));
        page.head
            .push(Line::faint(format!("The objects stay those of snapshot {}.", snapshot_index(&latest.meta.name))));
        override_edits::show(&mut page, &edits, overrides);
        return page;
    }
    let from = slot
        .map(|slot| &slot.binding.spec.resource_snapshot_name)
        .filter(|name| !name.is_empty())
        .or(previous(family).map(|snapshot| &snapshot.meta.name));
    let (Some(from), Some(latest)) = (from, family.latest) else {
        return Page {
            rows: vec![Row::Text(Line::faint("There is no earlier snapshot to compare with."))],
            ..Page::default()
        };
    };
    let runs = slot.map(|slot| format!(", which {} runs,", slot.cluster())).unwrap_or_default();
    let mut page = Page::titled(Line::of(
        Tone::Strong,
        format!("From snapshot {}{runs} to snapshot {}", snapshot_index(from), snapshot_index(&latest.meta.name)),
    ));
    override_edits::show(&mut page, &edits, overrides);
    if let Some(gap) = table.feed.gap(family.placement.kinds().resource_snapshot) {
        wording::gap::add(&mut page, &gap);
        return page;
    }
    let records: Vec<_> = table.records().collect();
    let by_identity = |master| {
        contents(records.iter().copied(), master).map(|manifests| {
            manifests.into_iter().map(|manifest| (Identity::of(&manifest), manifest)).collect::<BTreeMap<_, _>>()
        })
    };
    let (Some(old), Some(new)) = (by_identity(from), by_identity(&latest.meta.name)) else {
        page.text(
            Tone::Warning,
            format!(
                "? Snapshot {} has been pruned, or a part is missing. Its Work still holds the manifests.",
                snapshot_index(from)
            ),
        );
        return page;
    };
    let identities: BTreeSet<_> =
        old.keys().chain(new.keys()).filter(|identity| old.get(*identity) != new.get(*identity)).collect();
    page.head.push(Line::faint(format!(
        "{} of {} change, before overrides",
        identities.len(),
        text::count(old.len().max(new.len()), "manifest")
    )));
    for identity in identities {
        page.heading(format!(
            "{identity}{}",
            if !old.contains_key(identity) {
                " (added)"
            } else if !new.contains_key(identity) {
                " (removed)"
            } else {
                ""
            }
        ));
        yaml::diff(&mut page, old.get(identity), new.get(identity));
    }
    page
}

pub fn history(family: &Family, table: &Table, now: Time) -> Page {
    let mut page = Page::titled(Line::plain("Policies"));
    table.feed.gap(family.placement.kinds().policy_snapshot).iter().for_each(|gap| wording::gap::add(&mut page, gap));
    let mut snapshots: Vec<_> = table.records().filter_map(Record::as_model::<PolicySnapshot>).collect();
    snapshots.sort_by_key(|snapshot| std::cmp::Reverse(index_of(&snapshot.meta, label::POLICY_INDEX)));
    let policy = |snapshot: &PolicySnapshot| serde_json::json!(snapshot.spec.policy);
    for (position, snapshot) in snapshots.iter().enumerate() {
        let meta = &snapshot.meta;
        let wanted = meta
            .annotations
            .get(annotation::NUMBER_OF_CLUSTERS)
            .map(|count| format!(", {count} clusters"))
            .unwrap_or_default();
        let age = meta.creation_timestamp.map(|at| format!(", {} old", time::age(at, now))).unwrap_or_default();
        page.heading(format!("{}{}{wanted}{age}", meta.name, if is_latest(meta) { " (latest)" } else { "" }));
        yaml::diff(&mut page, snapshots.get(position + 1).map(|older| policy(older)).as_ref(), Some(&policy(snapshot)));
        if !is_latest(meta) {
            continue;
        }
        page.columns(&["CLUSTER", "", "THE SCHEDULER'S REASON"]);
        for binding in family.bindings.iter().filter(|binding| binding.spec.state != BindingState::Unscheduled) {
            page.cells(vec![
                Line::plain(binding.cluster()),
                Line::of(Tone::Good, "chosen"),
                Line::plain(&binding.spec.decision.reason),
            ]);
        }
        for cluster in &snapshot.status.passed_over {
            page.cells(vec![
                Line::plain(&cluster.cluster_name),
                Line::faint("passed over"),
                Line::plain(&cluster.reason),
            ]);
        }
    }
    page
}

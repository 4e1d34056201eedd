//! Overrides that break a placement, or that seem meant for it and change nothing.

use std::sync::Arc;

use super::{Analysis, suspicion};
use crate::{
    api::{Key, Query, Record, command, kubefleet::*, next_step, text},
    rollout::{Cause, Code, Severity, kubectl_get},
    state::kubefleet::{Family, Selected},
    systems::kubefleet::{decide::rolling_update::ClassifiedBinding, explain::override_edits},
};

fn snapshots<'a>(family: &Family<'a>) -> impl Iterator<Item = &'a OverrideSnapshot> + use<'a> {
    family.override_records().filter_map(Record::as_model::<OverrideSnapshot>).map(|snapshot| &**snapshot)
}

/// The placement that an override names, if that is not known to exist although the override selects from this one.
fn stranger(family: &Family, snapshot: &OverrideSnapshot) -> Option<Key> {
    let is_unknown = |named: &Key| family.state.record(Kinds::of(named).placement, named).is_none();
    snapshot.placement().filter(|named| is_unknown(named) && family.selection_of(snapshot).is_some())
}

fn placement(key: &Key) -> Query {
    Query::one(Kinds::of(key).placement, key)
}

pub fn needs(family: &Family) -> Vec<Query> {
    snapshots(family).filter_map(|snapshot| stranger(family, snapshot)).map(|named| placement(&named)).collect()
}

fn why_unused(family: &Family, snapshot: &OverrideSnapshot, applied: &[Key]) -> Option<String> {
    let own = family.placement.meta.key();
    if let Some(named) = stranger(family, snapshot) {
        let found = family.state.evidence.get(&placement(&named))?;
        let is_absent = found.feed.is_absent() || (found.feed.has_data() && found.get(&named).is_none());
        let hint = if named.name == own.name { " Its placement.scope is wrong." } else { "" };
        return is_absent
            .then(|| format!("It names {} {named}, which does not exist.{hint}", Kinds::of(&named).placement));
    }
    let is_named = snapshot.placement().as_ref() == Some(&own);
    let reaches = |binding: &Arc<Binding>| {
        family
            .cluster(binding.cluster())
            .is_none_or(|cluster| snapshot.rules().iter().any(|rule| rule.matches(&cluster.meta.labels)))
    };
    let why = match family.selection_of(snapshot) {
        _ if snapshot.placement().is_some() && !is_named => return None,
        None if is_named && family.latest.is_some() => "It selects none of the placement's objects.",
        Some(_) if !family.bindings.is_empty() && !family.bindings.iter().any(reaches) => {
            "None of its rules matches a cluster of the placement."
        }
        Some(Selected::InsideEnvelope) if !applied.contains(&snapshot.meta.key()) => {
            "It selects an object inside an envelope, and the hub has given it to no cluster. KubeFleet up to v0.3.1 never does."
        }
        Some(Selected::Envelope) if !applied.contains(&snapshot.meta.key()) => {
            "It selects an envelope, and not an object inside it."
        }
        _ => return None,
    };
    Some(why.to_owned())
}

pub fn unused(analysis: &Analysis) -> Vec<Cause> {
    let family = &analysis.family;
    let applied: Vec<_> = family.overrides().iter().map(|snapshot| snapshot.meta.key()).collect();
    let cause = |snapshot: &OverrideSnapshot| {
        let why = why_unused(family, snapshot, &applied)?;
        let key = snapshot.parent();
        let kind = snapshot.parent_kind();
        let next = next_step!["if it is meant to, fix ", kubectl_get(kind, &key)];
        Some(
            Cause::new(Code::OverrideUnused, Severity::Warning, format!("{kind} {key} reaches nothing in it"), next)
                .saying(why),
        )
    };
    snapshots(family).filter_map(cause).collect()
}

/// An override that was edited after the objects, for clusters that have the edit and fail.
pub fn bad_edit(analysis: &Analysis) -> Option<Cause> {
    let family = &analysis.family;
    let latest = family.latest?;
    let failed = analysis.slots().filter(|(slot, health)| suspicion::may_be_blamed(analysis, slot, health));
    let failed: Vec<_> = failed
        .map(|(slot, _)| slot)
        .filter(|slot| slot.binding.spec.resource_snapshot_name == latest.meta.name)
        .collect();
    if failed.is_empty() {
        return None;
    }
    let cause = |snapshot: &OverrideSnapshot| {
        let earlier = override_edits::predecessor(family, snapshot);
        let has_edit = |slot: &&&ClassifiedBinding| {
            let is_changed = match earlier.zip(family.cluster(slot.cluster())) {
                Some((earlier, cluster)) => snapshot.differs_for(earlier, &cluster.meta.labels),
                None => true,
            };
            is_changed && slot.binding.spec.override_snapshots().any(|key| key == snapshot.meta.key())
        };
        let clusters: Vec<_> = failed.iter().filter(has_edit).map(|slot| slot.cluster().clone()).collect();
        if clusters.is_empty() {
            return None;
        }
        let title = format!(
            "{} is what changed last on {}, so that edit may be bad",
            snapshot.title(),
            text::one_or_count(&clusters, "cluster")
        );
        let message = format!("The objects have not changed since snapshot {}.", snapshot_index(&latest.meta.name));
        let next = next_step!["to take the edit back: ", command!("rollscope undo {}", analysis.rollout)];
        let cause = Cause::new(Code::BadRelease, Severity::Warning, title, next);
        Some(cause.saying(message).on(clusters).since(snapshot.meta.creation_timestamp).blaming(snapshot.title()))
    };
    override_edits::since_objects(family).into_iter().find_map(cause)
}

/// The stock controller wakes for an override only if that names its placement.
pub fn unnoticed(analysis: &Analysis, waiting: &ClassifiedBinding) -> Option<Cause> {
    let spec = &waiting.binding.spec;
    let desired = waiting.desired.as_ref()?;
    let is_lacking = |key: &Key| match key.is_namespaced() {
        true => desired.overrides.contains(key) && !spec.resource_override_snapshots.contains(key),
        false => {
            desired.cluster_overrides.contains(&key.name)
                && !spec.cluster_resource_override_snapshots.contains(&key.name)
        }
    };
    let snapshot = snapshots(&analysis.family)
        .find(|snapshot| snapshot.placement().is_none() && is_lacking(&snapshot.meta.key()))?;
    let title = format!("the override {} names no placement, so the hub does not roll out its edit", snapshot.parent());
    let cause = Cause::new(
        Code::OverrideUnused,
        Severity::Blocking,
        title,
        "name the placement in the override's spec.placement",
    );
    let message = "Otherwise it goes out with the next change to the placement's objects.";
    (desired.snapshot == spec.resource_snapshot_name)
        .then(|| cause.saying(message).since(snapshot.meta.creation_timestamp))
}

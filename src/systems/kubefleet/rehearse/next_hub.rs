//! The hub after it has taken its snapshots and run its scheduler, and before any cluster has moved.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};

use super::selected;
use crate::{
    api::{Change, Detail, Identity, Key, Kind, Name, Record, RolloutRef, Time, kubefleet::*, text, time},
    rollout::{
        Moment,
        rehearsal::{Premise, Rehearsal, RiskCode, compare},
    },
    state::{State, kubefleet::Family},
    systems::kubefleet::{
        decide::{
            hub::{self, Picks},
            policy_snapshot,
        },
        explain::edits,
    },
};

fn record(kind: Kind, object: &Value) -> Record {
    Record::decode(kind, &object.to_string(), Detail::Full)
}

/// Gives each edited override its next snapshot.
pub fn snapshot_overrides(state: &mut State, premise: &Premise, now: Time) {
    for edit in premise.changes_of(&[Kind::Override, Kind::ClusterOverride]) {
        let key = edit.identity.key();
        let kind = if key.is_namespaced() { Kind::OverrideSnapshot } else { Kind::ClusterOverrideSnapshot };
        let own = state
            .table(kind)
            .within(&key.namespace)
            .filter(|one| one.meta().labels.has(label::PARENT_OVERRIDE, &key.name));
        let own: Vec<_> = own.cloned().collect();
        let latest = own.iter().find(|snapshot| is_latest(snapshot.meta())).and_then(Record::body);
        if latest.as_ref().zip(edit.after.as_ref()).is_some_and(|(old, new)| old["spec"]["overrideSpec"] == new["spec"])
        {
            continue;
        }
        let demoted = latest.map(|mut snapshot| {
            snapshot["metadata"]["labels"][label::IS_LATEST] = "false".into();
            snapshot
        });
        let index =
            own.iter().filter_map(|one| index_of(one.meta(), label::OVERRIDE_INDEX)).max().map_or(0, |last| last + 1);
        let next = edit.after.as_ref().map(|after| {
            let labels = json!({label::PARENT_OVERRIDE: key.name, label::OVERRIDE_INDEX: index.to_string(), label::IS_LATEST: "true"});
            json!({"metadata": {"name": format!("{}-{index}", key.name), "namespace": key.namespace, "labels": labels},
                "spec": {"overrideSpec": after["spec"]}})
        });
        for snapshot in demoted.into_iter().chain(next) {
            state.apply(kind, Change::Upserted(record(kind, &snapshot)), now);
        }
    }
}

/// What the hub's first stages do for one placement.
pub struct Pass {
    pub key: Key,
    pub rehearsal: Rehearsal,
    /// The snapshot and the bindings that they write.
    pub records: Vec<Record>,
    /// The change alters its objects or its clusters.
    pub is_touched: bool,
    /// It cannot be rehearsed any further.
    pub has_failed: bool,
    /// The clusters whose being picked or dropped is an estimate.
    pub unsure: BTreeSet<Name>,
    /// Not all of its objects are known.
    pub is_partial: bool,
}

impl Pass {
    /// `after` has the edits.
    pub fn of(moment: Moment, after: &State, premise: &Premise, key: &Key) -> Self {
        let mut pass = Self {
            key: key.clone(),
            rehearsal: Rehearsal::of(&RolloutRef::placement(key.clone())),
            records: Vec::new(),
            is_touched: selected::edited_placement(premise, key).is_some(),
            has_failed: true,
            unsure: BTreeSet::new(),
            is_partial: false,
        };
        let before = Family::of(moment.state, key).ok();
        let family = match Family::of(after, key) {
            Ok(family) => family,
            Err(gap) => {
                pass.rehearsal.lacks(&gap);
                return pass;
            }
        };
        let kind = family.placement.kinds().placement;
        pass.rehearsal.covers.insert(Identity::new(&kind.api_version(), kind.name(), key.clone()).in_any_version());
        if let Some(gap) = before.iter().flat_map(|family| &family.gaps).next() {
            pass.rehearsal.lacks(gap);
        } else if pass.snapshot(moment, premise, before.as_ref(), &family).is_some() {
            pass.has_failed = false;
            pass.schedule(premise, before.as_ref(), &family, moment.now);
        }
        pass
    }

    fn snapshot(&mut self, moment: Moment, premise: &Premise, before: Option<&Family>, family: &Family) -> Option<()> {
        let snapshotted = before.and_then(selected::in_latest_snapshot);
        let present = before.zip(snapshotted.clone()).map(|(family, manifests)| edits::on_hub(family, manifests));
        let present = present.unwrap_or_default();
        let next = selected::after(moment.state, premise, (before, &present), &family.placement, &mut self.rehearsal)?;
        self.is_partial = next.is_partial;
        self.is_touched |= !compare(&present, &next.manifests).is_empty();
        let identities = next.manifests.iter().chain(&present).map(|manifest| Identity::of(manifest).in_any_version());
        self.rehearsal.covers.extend(identities);
        if snapshotted.is_some_and(|snapshotted| compare(&snapshotted, &next.manifests).is_empty()) {
            return Some(());
        }
        let index =
            family.resource_snapshots().filter_map(|snapshot| snapshot.index()).max().map_or(0, |last| last + 1);
        let labels =
            json!({label::PARENT: self.key.name, label::RESOURCE_INDEX: index.to_string(), label::IS_LATEST: "true"});
        let metadata = json!({"name": format!("{}-{index}-snapshot", self.key.name), "namespace": self.key.namespace, "labels": labels,
            "uid": "rehearsal", "creationTimestamp": time::stamp(moment.now), "annotations": {annotation::RESOURCE_HASH: "rehearsal"}});
        let snapshot = json!({"metadata": metadata, "spec": {"selectedResources": next.manifests}});
        self.records.push(record(family.placement.kinds().resource_snapshot, &snapshot));
        Some(())
    }

    /// `None` if the scheduler has no reason to run, or cannot.
    fn picks(&mut self, premise: &Premise, before: Option<&Family>, family: &Family, now: Time) -> Option<Picks> {
        let policy = family.placement.policy();
        let earlier = before.map(|family| &*family.placement);
        let is_new_policy =
            earlier.is_none_or(|earlier| policy_snapshot::hash(earlier) != policy_snapshot::hash(&family.placement));
        let is_scaled = earlier.is_some_and(|earlier| earlier.policy().number_of_clusters != policy.number_of_clusters);
        let edited: BTreeSet<_> = premise.changes_of(&[Kind::MemberCluster]).map(|edit| &edit.identity.name).collect();
        if !is_new_policy && !is_scaled && edited.is_empty() {
            return None;
        }
        if let Some(gap) = family.state.feed(Kind::MemberCluster).gap(Kind::MemberCluster) {
            self.rehearsal.lacks(&gap);
            return None;
        }
        if let Some(error) = hub::validation_error(policy) {
            self.rehearsal.warn(RiskCode::Invalid, Vec::new(), format!("{error}."));
            return None;
        }
        // Under the same policy, the scheduler has already taken what it wanted of the clusters that are as before.
        let is_open = |cluster: &Name| is_new_policy || is_scaled || edited.contains(cluster);
        let picks = hub::pick_again(family, is_new_policy, is_open, now);
        if is_new_policy || is_scaled {
            self.warn_of_shortfall(family, &picks);
        }
        Some(picks)
    }

    fn warn_of_shortfall(&mut self, family: &Family, picks: &Picks) {
        let policy = family.placement.policy();
        let found = picks.chosen.len();
        for name in policy.cluster_names.iter().filter(|name| family.cluster(name).is_none()) {
            self.rehearsal.warn(
                RiskCode::NoEffect,
                vec![name.clone()],
                "The policy names it, and there is no such cluster.",
            );
        }
        let reasons = picks.passed_over.iter().map(|(cluster, reason)| format!("{cluster}: {reason}"));
        let reasons = text::some_of(reasons, 3);
        let reasons = if reasons.is_empty() { reasons } else { format!(" {reasons}.") };
        let message = match policy.wanted_clusters() {
            Some(wanted) if (found as i64) < wanted => {
                format!("It wants {}, and gets {found}.{reasons}", text::count(wanted as usize, "cluster"))
            }
            None if found == 0 => format!("No cluster passes its filters.{reasons}"),
            _ => return,
        };
        self.rehearsal.warn(RiskCode::Unschedulable, Vec::new(), message);
    }

    fn schedule(&mut self, premise: &Premise, before: Option<&Family>, family: &Family, now: Time) {
        let picks = self.picks(premise, before, family, now);
        let strategy = Some(family.placement.apply_strategy());
        let living = || family.bindings.iter().filter(|binding| !binding.meta.is_deleting());
        for binding in living() {
            let state = match picks.as_ref().map(|picks| picks.chosen.contains_key(binding.cluster())) {
                Some(false) => BindingState::Unscheduled,
                Some(true) if binding.spec.resource_snapshot_name.is_empty() => BindingState::Scheduled,
                Some(true) => BindingState::Bound,
                None => binding.spec.state,
            };
            self.is_touched |= state != binding.spec.state;
            if state != binding.spec.state || binding.spec.apply_strategy != strategy {
                let spec = BindingSpec { state, apply_strategy: strategy, ..binding.spec.clone() };
                self.records.push(Record::of_binding(Arc::new(Binding { spec, ..Binding::clone(binding) })));
            }
        }
        let Some(picks) = picks else { return };
        let bound: BTreeSet<_> = living().map(|binding| binding.cluster()).collect();
        for cluster in picks.chosen.keys().filter(|cluster| !bound.contains(cluster)) {
            self.is_touched = true;
            self.records.push(scheduled(&family.placement, cluster));
        }
        if let Some(why) = picks.doubt(family.placement.policy()) {
            self.rehearsal.note(format!("Which clusters it picks is an estimate, as {why}."));
            self.rehearsal.may_also_change.clone_from(&picks.contenders);
            self.unsure = picks.contenders;
        }
    }
}

/// The binding that the scheduler makes for a cluster.
pub fn scheduled(placement: &Placement, cluster: &Name) -> Record {
    let Placement { meta, .. } = placement;
    let name = format!("{:.26}-{cluster:.27}-{:.8}", meta.name, crate::api::go_json::hash(&(&meta.name, cluster)));
    let binding = json!({"metadata": {"name": name, "namespace": meta.namespace, "generation": 1, "labels": {label::PARENT: meta.name}},
        "spec": {"state": BindingState::Scheduled, "targetCluster": cluster, "applyStrategy": placement.apply_strategy()}});
    record(placement.kinds().binding, &binding)
}

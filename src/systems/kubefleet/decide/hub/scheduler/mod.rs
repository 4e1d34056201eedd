//! Turns a placement's policy into bindings, one for each cluster that it picks.

pub mod filter;
mod pick;
mod score;

use std::collections::BTreeMap;

use pick::Picker;
pub use pick::Picks;
use serde_json::{Value, json};

use super::{
    early_exit::EarlyExit,
    edits::{StoredStatus, keep_transition_time, plan_of},
    membership, require,
};
use crate::{
    api::{
        Condition, Key, Kind, Name, Time, Write,
        go_json::{self, list_or_null},
        kubefleet::*,
        text, time,
    },
    rollout::{Context, Plan},
    state::{State, kubefleet::Family},
    systems::kubefleet::decide::policy_snapshot,
};

const MAX_DECISIONS: usize = 1000;
const MAX_PASSED_OVER: usize = 20;
/// A delayed heartbeat can make a cluster eligible again without triggering the scheduler, so it checks on a timer.
const STALE_HEARTBEAT_RECHECK_SECONDS: i64 = 30;

/// The latest policy snapshot, if it matches the placement's current generation and policy.
pub fn current_policy<'a>(family: &Family<'a>) -> Option<&'a PolicySnapshot> {
    let generation = family.placement.meta.generation.to_string();
    let latest = family.latest_policy()?;
    (latest.meta.annotations.has(annotation::PLACEMENT_GENERATION, &generation)
        && latest.spec.policy_hash == *stored_hash(&policy_snapshot::hash(&family.placement)))
    .then_some(latest)
}

pub fn is_targeted(binding: &Binding) -> bool {
    binding.spec.state != BindingState::Unscheduled && !binding.meta.is_deleting()
}

pub fn plan(state: &State, key: &Key, Context { now, .. }: Context) -> Result<Plan, EarlyExit> {
    let family = require::family(state, key)?;
    let placement = &*family.placement;
    let snapshot = current_policy(&family).filter(|_| !placement.meta.is_deleting()).ok_or(EarlyExit::Idle)?;
    let pass = Pass { family: &family, snapshot, now };
    if let Some(invalid) = filter::validation_error(placement.policy()) {
        let writes = Vec::from_iter(pass.report(&Picks::default(), Some(&invalid))?);
        return Ok(Plan { blocked: Some(invalid), ..plan_of(writes) });
    }
    let fleet = fleet(state, now)?;
    let in_fleet =
        |binding: &&Binding| family.cluster(binding.cluster()).is_some_and(|cluster| !cluster.meta.is_deleting());
    let targeted = family.bindings.iter().map(|binding| &**binding).filter(|binding| is_targeted(binding));
    let (kept, earlier) =
        targeted.filter(in_fleet).partition(|binding| binding.spec.policy_snapshot_name == snapshot.meta.name);
    let mut picks = Picker { placement, fleet, kept, earlier, is_open: &|_| true, now }.pick();
    let mut writes = pass.bind(&mut picks);
    writes.extend(pass.report(&picks, None)?);
    let mut passed_over = picks.passed_over.keys().filter_map(|name| family.cluster(name));
    let any_stale = passed_over.any(|cluster| filter::has_stale_heartbeat(cluster, now));
    Ok(Plan { recheck: any_stale.then(|| time::after(now, STALE_HEARTBEAT_RECHECK_SECONDS)), ..plan_of(writes) })
}

/// What the scheduler would pick now, for a rehearsal. Besides the clusters that it has, it may take those that are open.
pub fn pick_again(family: &Family, is_new_policy: bool, is_open: impl Fn(&Name) -> bool, now: Time) -> Picks {
    let in_fleet = |binding: &&Binding| family.cluster(binding.cluster()).is_some_and(|one| !one.meta.is_deleting());
    let targeted = family.bindings.iter().map(|binding| &**binding).filter(|binding| is_targeted(binding));
    let (kept, earlier): (Vec<_>, _) = targeted.filter(in_fleet).partition(|_| !is_new_policy);
    let fleet = family.state.all::<MemberCluster>(Kind::MemberCluster).map(|cluster| &**cluster).collect();
    Picker { placement: &family.placement, fleet, kept, earlier, is_open: &is_open, now }.pick()
}

fn fleet(state: &State, now: Time) -> Result<Vec<&MemberCluster>, EarlyExit> {
    require::synced(state, &[Kind::MemberCluster, Kind::InternalMemberCluster])?;
    let mut fleet = Vec::new();
    for record in state.table(Kind::MemberCluster).records() {
        let cluster = require::model::<MemberCluster>(record)?;
        // After an outage of the hub every heartbeat looks old until it has been copied, and a policy
        // that changed meanwhile would drop every cluster.
        if filter::has_stale_heartbeat(cluster, now)
            && membership::with_reported_status(state, cluster)
                .is_some_and(|reported| filter::ineligible(&reported, now).is_none())
        {
            return Err(
                format!("the latest heartbeat of {} has yet to reach its MemberCluster", cluster.meta.name).into()
            );
        }
        fleet.push(&**cluster);
    }
    Ok(fleet)
}

struct Pass<'a> {
    family: &'a Family<'a>,
    snapshot: &'a PolicySnapshot,
    now: Time,
}

impl Pass<'_> {
    /// Creates bindings before it unschedules any, so that the rollout never sees too few target clusters.
    fn bind(&self, picks: &mut Picks) -> Vec<Write> {
        let mut existing = BTreeMap::new();
        for binding in &self.family.bindings {
            let rank = |binding: &Binding| (is_targeted(binding), !binding.meta.is_deleting());
            let best = existing.entry(binding.cluster()).or_insert(binding);
            if rank(binding) > rank(best) {
                *best = binding;
            }
        }
        let mut writes = Vec::new();
        picks.chosen.retain(|cluster, choice| {
            match existing.get(cluster) {
                None => writes.push(self.create(cluster, choice)),
                Some(old) if old.meta.is_deleting() => {
                    picks.passed_over.insert(cluster.clone(), "Its previous binding is still being deleted".to_owned());
                    return false;
                }
                Some(binding) => writes.extend(self.renew(binding, choice)),
            }
            true
        });
        let dropped = self
            .family
            .bindings
            .iter()
            .filter(|binding| is_targeted(binding) && !picks.chosen.contains_key(binding.cluster()));
        writes.extend(dropped.map(|binding| {
            let patch = json!({
                "metadata": { "annotations": { annotation::PREVIOUS_STATE: binding.spec.state } },
                "spec": { "state": BindingState::Unscheduled },
            });
            Write::patch(binding.kind(), &binding.meta, patch, format!("{} is no longer picked", binding.cluster()))
        }));
        writes
    }

    fn create(&self, cluster: &Name, choice: &Choice) -> Write {
        let placement = &self.family.placement;
        let binding = json!({
            "metadata": { "labels": { label::PARENT: placement.meta.name }, "finalizers": [finalizer::SCHEDULED_BINDING, finalizer::WORKS] },
            "spec": {
                "state": BindingState::Scheduled, "targetCluster": cluster, "resourceSnapshotName": "",
                "schedulingPolicySnapshotName": self.snapshot.meta.name, "clusterDecision": decision(cluster, choice),
                "applyStrategy": placement.apply_strategy(),
            },
        });
        // The name is not random, so that repeating a create whose reply was lost cannot make a second binding.
        let start = |name: &str, most| name.chars().take(most).collect::<String>().trim_end_matches('.').to_owned();
        let suffix = go_json::hash(&(&placement.meta.uid, &placement.meta.name, cluster));
        let name = format!("{}-{}-{suffix:.8}", start(&placement.meta.name, 26), start(cluster, 27));
        Write::create(placement.kinds().binding, placement.meta.key().sibling(name), binding, format!("pick {cluster}"))
    }

    fn renew(&self, binding: &Binding, choice: &Choice) -> Option<Write> {
        if is_targeted(binding) && binding.spec.policy_snapshot_name == self.snapshot.meta.name {
            return None;
        }
        let state =
            if binding.spec.resource_snapshot_name.is_empty() { BindingState::Scheduled } else { BindingState::Bound };
        let patch = json!({
            "metadata": { "annotations": { annotation::PREVIOUS_STATE: null } },
            "spec": { "state": state, "schedulingPolicySnapshotName": self.snapshot.meta.name, "clusterDecision": decision(binding.cluster(), choice) },
        });
        Some(Write::patch(binding.kind(), &binding.meta, patch, format!("pick {} again", binding.cluster())))
    }

    fn report(&self, picks: &Picks, invalid: Option<&str>) -> Result<Option<Write>, EarlyExit> {
        let placement = &self.family.placement;
        let meta = &self.snapshot.meta;
        let is_fixed = placement.policy().method() == PlacementType::Fixed;
        let found = picks.chosen.len();
        let wanted = if is_fixed {
            found + picks.passed_over.len()
        } else {
            placement.policy().wanted_clusters().map_or(found, |count| count as usize)
        };
        let fulfilled = invalid.is_none() && found >= wanted;
        let message = invalid
            .map_or_else(|| format!("Picked {found} of {} wanted", text::count(wanted, "cluster")), str::to_owned);
        let reason = if fulfilled { "SchedulingPolicyFulfilled" } else { "SchedulingPolicyUnfulfilled" };
        let scheduled = Condition::new(condition::SCHEDULED, fulfilled, reason, message);
        let passed_over = picks.passed_over.iter().take(if is_fixed { MAX_DECISIONS } else { MAX_PASSED_OVER });
        let decisions: Vec<_> = (picks.chosen.iter().map(|(cluster, choice)| decision(cluster, choice)))
            .chain(
                passed_over
                    .map(|(cluster, reason)| json!({ "clusterName": cluster, "selected": false, "reason": reason })),
            )
            .take(MAX_DECISIONS)
            .collect();
        let status = json!({
            "observedCRPGeneration": placement.meta.generation,
            "conditions": [keep_transition_time(&self.snapshot.status.conditions, scheduled, meta, self.now)],
            "targetClusters": list_or_null(&decisions),
        });
        let record = require::record(self.family.state, placement.kinds().policy_snapshot, &meta.key())?;
        Ok(StoredStatus::of(record)?.write(record, &status, "record which clusters were picked, and why"))
    }
}

fn decision(cluster: &Name, choice: &Choice) -> Value {
    let mut decision = json!({ "clusterName": cluster, "selected": true, "reason": choice.reason });
    if let Some(score) = choice.score {
        decision["clusterScore"] = json!(score);
    }
    decision
}

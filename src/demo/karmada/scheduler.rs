//! Stand-ins for Karmada's scheduler, and for the controller that ends graceful evictions.

use serde_json::{Value, json};

use super::{
    members::capacity,
    pass::{Pass, identity},
};
use crate::{
    api::{Kind, Name, Time, Write, karmada::*, time},
    systems::karmada::decide::{
        division::Shares,
        schedule::{self, Demand, shares_of},
    },
};

pub fn next_write(pass: &Pass, binding: &Binding, now: Time) -> Option<Write> {
    let patch = |patch, reason| Some(Write::patch(Kind::KarmadaBinding, &binding.meta, patch, reason));
    let template = identity(pass.template);
    let applied = pass.placement.to_string();
    let placement = Placement::from(pass.placement.clone());
    let mut demand =
        Demand::new(&template, &placement, pass.replicas_field().map(|_| binding.spec.replicas), Some(binding));
    demand.has_new_placement = !binding.meta.annotations.has(annotation::APPLIED_PLACEMENT, &applied);
    let shares = place(pass, &demand);
    if shares != shares_of(binding) || demand.has_new_placement {
        let clusters: Vec<_> =
            shares.into_iter().map(|(name, replicas)| Share { name, replicas, ..Share::default() }).collect();
        return patch(
            json!({"metadata": {"annotations": {annotation::APPLIED_PLACEMENT: applied}}, "spec": {"clusters": clusters}}),
            "schedule",
        );
    }
    if demand.is_fresh || binding.status.last_scheduled_time.is_none() {
        let status =
            json!({"lastScheduledTime": time::stamp(now.max(binding.spec.reschedule_triggered_at.unwrap_or(now)))});
        return Some(Write::patch_status(Kind::KarmadaBinding, &binding.meta, status, "say that it is scheduled"));
    }
    let tasks = &binding.spec.graceful_eviction_tasks;
    let kept: Vec<&Value> =
        tasks.iter().filter(|task| task.suppress_deletion == Some(true)).map(|task| &task.whole).collect();
    (kept.len() < tasks.len()).then(|| patch(json!({"spec": {"gracefulEvictionTasks": kept}}), "end an eviction"))?
}

fn place(pass: &Pass, demand: &Demand) -> Shares {
    let members = schedule::members(pass.state);
    let by_capacity = matches!(demand.placement.division, Division::DynamicWeights | Division::Aggregated);
    match demand.replicas.filter(|_| by_capacity && !demand.is_settled()) {
        Some(replicas) => {
            divide(pass, demand, demand.fitting(&members).iter().map(|cluster| &cluster.meta.name), replicas)
        }
        None => demand.schedule(&members).shares,
    }
}

/// Divides replicas evenly at first, ignoring capacity. Replicas that are placed later go to clusters with room.
fn divide<'a>(pass: &Pass, demand: &Demand, clusters: impl Iterator<Item = &'a Name>, replicas: i32) -> Shares {
    let kept = |name: &Name| demand.present.get(name).copied().filter(|_| !demand.is_fresh).unwrap_or(0);
    let mut shares: Shares = clusters.map(|name| (name.clone(), kept(name))).collect();
    let has_room = |name: &Name, share: i32| {
        (demand.has_new_placement && demand.present.is_empty()) || share < capacity(pass.state, name)
    };
    let missing = replicas - shares.values().sum::<i32>();
    for _ in 0..missing.abs() {
        let picked = match missing.signum() {
            1 => shares.iter_mut().filter(|(name, share)| has_room(name, **share)).min_by_key(|(_, share)| **share),
            _ => shares.iter_mut().max_by_key(|(_, share)| **share),
        };
        picked.into_iter().for_each(|(_, share)| *share += missing.signum());
    }
    shares.retain(|_, share| *share > 0);
    shares
}

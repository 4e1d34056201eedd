//! A stand-in for Karmada's scheduler.

use serde_json::json;

use super::{members::capacity, pass::Pass};
use crate::api::{Kind, Name, Write, karmada::*};

pub fn next_write(pass: &Pass, binding: &Binding) -> Option<Write> {
    let shares = divide(pass, binding);
    if *shares == *binding.spec.clusters {
        return None;
    }
    Some(Write::patch(Kind::KarmadaBinding, &binding.meta, json!({"spec": {"clusters": shares}}), "schedule"))
}

fn candidates<'a>(pass: &Pass<'a>) -> impl Iterator<Item = &'a Name> {
    let affinity = pass.policy.spec.placement.as_ref().and_then(|placement| placement.affinity.as_deref());
    let clusters = pass.state.all::<Cluster>(Kind::KarmadaCluster);
    clusters
        .filter(move |cluster| {
            affinity.is_none_or(|wanted| wanted.matches(&cluster.meta.name, Some(cluster)) != Some(false))
        })
        .map(|cluster| &cluster.meta.name)
}

/// Divides replicas evenly at first, ignoring capacity. Replicas added later go to clusters with room.
fn divide(pass: &Pass, binding: &Binding) -> Vec<Share> {
    let share = |name: &Name| {
        let known = binding.spec.clusters.iter().find(|share| share.name == *name);
        known.cloned().unwrap_or_else(|| Share { name: name.clone(), ..Share::default() })
    };
    let mut shares: Vec<_> = candidates(pass).map(share).collect();
    if Division::of(&pass.placement) == Division::Duplicated {
        shares.iter_mut().for_each(|share| share.replicas = binding.spec.replicas);
        return shares;
    }
    let has_room =
        |share: &Share| binding.spec.clusters.is_empty() || share.replicas < capacity(pass.state, &share.name);
    let missing = binding.spec.replicas - shares.iter().map(|share| share.replicas).sum::<i32>();
    for _ in 0..missing.abs() {
        let picked = match missing.signum() {
            1 => shares.iter_mut().filter(|share| has_room(share)).min_by_key(|share| share.replicas),
            _ => shares.iter_mut().max_by_key(|share| share.replicas),
        };
        picked.into_iter().for_each(|share| share.replicas += missing.signum());
    }
    shares
}

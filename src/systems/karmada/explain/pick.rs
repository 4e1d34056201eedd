//! Why a binding is on one cluster, or is not.

use super::analysis::Analysis;
use crate::{
    api::{Kind, Name, text},
    rollout::Pick,
};

pub fn of(analysis: &Analysis, name: &Name) -> Pick {
    let family = &analysis.family;
    let binding = analysis.binding;
    let cluster = family.cluster(name);
    let placement = binding.spec.placement.as_ref();
    let placement = placement.or(family.policy.and_then(|policy| policy.spec.placement.as_ref()));
    let matches =
        placement.and_then(|placement| placement.affinity.as_ref()).map(|affinity| affinity.matches(name, cluster));
    let eviction = binding.spec.graceful_eviction_tasks.iter().find(|eviction| eviction.from_cluster == *name);
    let taints = cluster.into_iter().flat_map(|cluster| &cluster.spec.taints).map(|taint| &taint.key);
    let taints = text::some_of(taints, 4);
    let picked = binding.targets().contains(&name);
    let reason = match (binding.spec.clusters.iter().find(|share| share.name == *name), eviction) {
        (Some(share), _) if share.replicas > 0 => format!("The scheduler gave it {} of {} replicas.", share.replicas, binding.spec.replicas),
        (Some(_), _) => "The scheduler picked it.".to_owned(),
        _ if picked => "A workload that depends on it is placed there.".to_owned(),
        (_, Some(eviction)) => format!("It is being evicted: {}.", eviction.reason),
        _ if cluster.is_none() && family.state.feed(Kind::KarmadaCluster).has_data() => "Karmada has no Cluster of that name.".to_owned(),
        _ if matches == Some(Some(false)) => "It does not match the policy's clusterAffinity.".to_owned(),
        _ if cluster.is_some_and(|cluster| cluster.outage().is_some()) => "It is not ready.".to_owned(),
        _ if !taints.is_empty() => format!("It has the taint {taints}, which keeps it out unless the policy's clusterTolerations allow it."),
        _ => "Karmada does not record why. The policy's clusterAffinities, spreadConstraints or weights, or a lack of room, can leave it out.".to_owned(),
    };
    let scheduler =
        analysis.refusal().filter(|_| !picked).map(|refusal| format!(" The scheduler says: {}", refusal.explanation()));
    Pick { cluster: name.clone(), picked, reason: reason + &scheduler.unwrap_or_default() }
}

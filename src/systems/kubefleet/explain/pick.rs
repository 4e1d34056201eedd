//! Why a placement is on one cluster, or is not.

use std::collections::HashSet;

use crate::{
    api::{Kind, Name, Time, kubefleet::*},
    rollout::Pick,
    state::kubefleet::Family,
    systems::kubefleet::decide::hub::{ineligible, rejection_reason},
};

pub fn of(family: &Family, clusters: &[Name], now: Time) -> Vec<Pick> {
    let wanted = family
        .bindings
        .iter()
        .filter(|binding| binding.spec.state != BindingState::Unscheduled && !binding.meta.is_deleting());
    let chosen = wanted.map(|binding| binding.cluster()).collect();
    clusters.iter().map(|name| pick(family, &chosen, name, now)).collect()
}

fn pick(family: &Family, chosen: &HashSet<&Name>, name: &Name, now: Time) -> Pick {
    let policy = family.placement.policy();
    let cluster = family.cluster(name);
    let picked = chosen.contains(name);
    let is_named = policy.cluster_names.contains(name);
    let obstacle = cluster.and_then(|cluster| match policy.method() {
        PlacementType::Fixed => ineligible(cluster, now).map(str::to_owned),
        _ => rejection_reason(cluster, policy, &family.placement.meta.namespace, now),
    });
    let recorded = family
        .latest_policy()
        .into_iter()
        .flat_map(|policy| &policy.status.passed_over)
        .find(|other| other.cluster_name == *name);
    let taken = chosen.len();
    let wanted = policy.number_of_clusters.unwrap_or(0);
    let reason = match (policy.method(), obstacle) {
        (_, Some(obstacle)) if picked => {
            format!("It was picked earlier and stays, although it would not be picked now. {obstacle}")
        }
        (PlacementType::Fixed, _) if picked => "The policy names it".to_owned(),
        (PlacementType::All, _) if picked => "The policy picks every cluster that matches it".to_owned(),
        (PlacementType::N, _) if picked => {
            format!("It matches the policy, and was among the best {wanted} when they were picked")
        }
        (PlacementType::Fixed, _) if !is_named => "The policy's clusterNames do not include it".to_owned(),
        (_, Some(obstacle)) => obstacle,
        _ if cluster.is_none() && family.state.feed(Kind::MemberCluster).has_data() => {
            "The hub has no MemberCluster of that name".to_owned()
        }
        _ if cluster.is_none() => "Its MemberCluster cannot be read, so the reason is unknown".to_owned(),
        (PlacementType::N, _) if taken >= usize::try_from(wanted).unwrap_or(0) => {
            format!("It matches the policy, but numberOfClusters is {wanted} and others were picked first")
        }
        _ if recorded.is_some() => "Nothing in the policy's affinity or tolerations rules it out".to_owned(),
        _ => "It matches the policy, and the scheduler has not picked it yet".to_owned(),
    };
    let scheduler = recorded.filter(|recorded| !picked && !recorded.reason.contains(&reason));
    let scheduler = scheduler.map(|recorded| format!(" The scheduler says: {}", recorded.reason));
    Pick { cluster: name.clone(), picked, reason: format!("{reason}.{}", scheduler.unwrap_or_default()) }
}

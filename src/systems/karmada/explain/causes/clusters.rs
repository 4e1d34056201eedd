//! Clusters that the placement asks for, and that have no copy.

use super::{
    Analysis,
    parts::{show_policy, slow},
};
use crate::{
    api::{
        Key, Kind, Name, Provenance, command,
        karmada::{Cluster, ClusterAffinity, Division, Placement},
        next_step,
        text::{self, one_or_count},
    },
    rollout::{Cause, Code, Severity},
    systems::karmada::explain::analysis::non_empty,
};

/// Past this many clusters, only those that a placement names are looked at.
const MAX_SEARCHED: usize = 100;

pub fn all(analysis: &Analysis) -> Vec<Cause> {
    let is_scheduled = analysis.refusal().is_none() && !analysis.scheduler_is_behind() && !analysis.policy_is_pending();
    let binding = analysis.binding;
    if !is_scheduled || binding.spec.suspension.scheduling || binding.meta.is_deleting() {
        return Vec::new();
    }
    if analysis.copies.is_empty() && analysis.unassigned() == 0 {
        let next = next_step![
            "the scheduler calls that a success, and will not try again until something changes; check ",
            show_policy(analysis)
        ];
        return vec![slow(analysis, Code::NoClusters, "it has no cluster, so it runs nowhere".to_owned(), next)];
    }
    let Some(placement) = binding.spec.placement.as_ref().filter(|_| analysis.family.policy.is_some()) else {
        return Vec::new();
    };
    let named = placement.affinity.iter().flat_map(|affinity| &affinity.cluster_names);
    let absent: Vec<_> = named.filter(|name| analysis.copies.iter().all(|copy| copy.name != *name)).collect();
    let causes = [unregistered(analysis, &absent), down(analysis, &absent), left_out(analysis, placement, &absent)];
    causes.into_iter().chain([not_moved_back(analysis, placement, &absent)]).flatten().collect()
}

fn unregistered(analysis: &Analysis, absent: &[&Name]) -> Option<Cause> {
    let state = analysis.moment.state;
    // A file that lacks even the clusters that have a copy has left some out.
    let is_whole = state.feed(Kind::KarmadaCluster).has_data()
        && (state.provenance == Provenance::Server
            || analysis.copies.iter().all(|copy| analysis.family.cluster(copy.name).is_some()));
    let is_unknown = |name: &&&Name| is_whole && state.record(Kind::KarmadaCluster, &Key::global(**name)).is_none();
    let names = non_empty(absent.iter().filter(is_unknown).map(|name| (*name).clone()).collect())?;
    let title = format!("its policy names {}, and Karmada has no such cluster", text::some_of(&names, 3));
    let next =
        next_step!["compare ", command!("kubectl get clusters.cluster.karmada.io"), " with ", show_policy(analysis)];
    Some(slow(analysis, Code::NoSuchCluster, title, next).on(names))
}

fn down(analysis: &Analysis, absent: &[&Name]) -> Option<Cause> {
    let is_down = |name: &&&Name| analysis.family.cluster(name).is_some_and(|cluster| cluster.outage().is_some());
    let names = non_empty(absent.iter().filter(is_down).map(|name| (*name).clone()).collect())?;
    let title = format!("it has no copy on {}, which is not ready", text::some_of(&names, 3));
    let next = next_step!["see ", command!("kubectl describe clusters.cluster.karmada.io {}", names[0])];
    Some(Cause::new(Code::ClusterNotReady, Severity::Note, title, next).on(names))
}

/// Whether nothing that the hub shows keeps the scheduler from this cluster.
fn is_open(placement: &Placement, cluster: &Cluster) -> bool {
    let is_ready = cluster.status.conditions.get("Ready").is_some_and(|ready| ready.is_true());
    let matches = |affinity: &ClusterAffinity| affinity.matches(&cluster.meta.name, Some(cluster));
    is_ready
        && cluster.spec.taints.is_empty()
        && !placement.is_selective
        && placement.affinity.as_deref().is_none_or(|affinity| matches(affinity) == Some(true))
}

/// The scheduler passes in silence over a cluster that does not serve the template's kind.
fn left_out(analysis: &Analysis, placement: &Placement, absent: &[&Name]) -> Option<Cause> {
    let template = &analysis.binding.spec.resource;
    if analysis.binding.division() != Some(Division::Duplicated) {
        return None;
    }
    let open = absent.iter().filter_map(|name| analysis.family.cluster(name)).filter(|one| is_open(placement, one));
    let names = non_empty(open.map(|cluster| cluster.meta.name.clone()).collect())?;
    let title = format!("its policy names {}, and the scheduler has left that out", text::some_of(&names, 3));
    let next = next_step![
        format!("see whether it serves {} {}: ", template.api_version, template.kind),
        command!("kubectl get clusters.cluster.karmada.io {} -o yaml", names[0])
    ];
    Some(slow(analysis, Code::ClusterLeftOut, title, next).on(names))
}

fn not_moved_back(analysis: &Analysis, placement: &Placement, absent: &[&Name]) -> Option<Cause> {
    let binding = analysis.binding;
    let state = analysis.moment.state;
    let has_spare = usize::try_from(binding.spec.replicas).is_ok_and(|replicas| replicas > analysis.copies.len());
    if !has_spare {
        return None;
    }
    let scheduled = binding.status.last_scheduled_time?;
    let is_back = |cluster: &&Cluster| {
        let since = cluster.status.conditions.get("Ready").and_then(|ready| ready.last_transition_time);
        since > Some(scheduled)
            && cluster.meta.creation_timestamp < Some(scheduled)
            && is_open(placement, cluster)
            && analysis.copies.iter().all(|copy| *copy.name != cluster.meta.name)
    };
    let candidates: Vec<&Cluster> = match state.table(Kind::KarmadaCluster).count() <= MAX_SEARCHED {
        true => state.all::<Cluster>(Kind::KarmadaCluster).map(|cluster| &**cluster).collect(),
        false => absent.iter().filter_map(|name| analysis.family.cluster(name)).collect(),
    };
    let names = non_empty(candidates.into_iter().filter(is_back).map(|cluster| cluster.meta.name.clone()).collect())?;
    if !matches!(binding.division(), Some(Division::StaticWeights | Division::DynamicWeights)) {
        return None;
    }
    let title = format!(
        "{} is ready again, and Karmada does not move replicas back by itself",
        one_or_count(&names, "cluster")
    );
    let next = format!(
        "to rebalance, create a WorkloadRebalancer for {}, and check that the shares have changed",
        binding.spec.resource
    );
    Some(Cause::new(Code::NotMovedBack, Severity::Warning, title, next).on(names))
}

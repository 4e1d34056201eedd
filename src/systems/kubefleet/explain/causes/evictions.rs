//! Evictions that the hub has refused. It decides once, and a drain succeeds all the same.

use std::{collections::BTreeMap, sync::Arc};

use super::Analysis;
use crate::{
    api::{Key, Kind, Name, Query, Record, command, kubefleet::Eviction, next_step, time},
    rollout::{Cause, Code, RolloutCount, Severity},
    state::kubefleet::Family,
};

/// After this long, a refusal is news only while its cluster is still cordoned.
const NEWS_SECONDS: i64 = 3600;

pub fn query() -> Query {
    Query::all(Kind::Eviction).full()
}

pub fn needs(family: &Family, rollout_count: RolloutCount) -> Option<Query> {
    let is_drained =
        || family.bindings.iter().any(|binding| family.cluster(binding.cluster()).is_some_and(|one| one.is_cordoned()));
    (!family.placement.meta.key().is_namespaced() && (rollout_count == RolloutCount::One || is_drained())).then(query)
}

pub fn refused(analysis: &Analysis) -> Vec<Cause> {
    let key = &analysis.rollout.key;
    let state = analysis.moment.state;
    let mut evictions: Vec<_> = state.answer(&query()).children(key).filter_map(Record::as_model::<Eviction>).collect();
    evictions.sort_by_key(|eviction| eviction.meta.creation_timestamp);
    let latest: BTreeMap<_, _> = evictions.into_iter().map(|one| (&one.spec.cluster_name, one)).collect();
    let cause = |(cluster, eviction): (&Name, &Arc<Eviction>)| {
        let refusal = eviction.refusal()?;
        let is_recent = eviction.meta.creation_timestamp > Some(time::after(analysis.moment.now, -NEWS_SECONDS));
        let is_cordoned = analysis.family.cluster(cluster).is_some_and(|member| member.is_cordoned());
        let stays = analysis.slots().any(|(slot, _)| slot.cluster() == cluster && !slot.binding.meta.is_deleting());
        if !stays || !(is_recent || is_cordoned) {
            return None;
        }
        let name = &eviction.meta.name;
        let (title, next) = if refusal.message.contains("DisruptionBudget") {
            let budget = command!("kubectl get clusterresourceplacementdisruptionbudgets {} -o yaml", key.name);
            (
                format!("eviction {name} from {cluster} was refused by the disruption budget {}", key.name),
                next_step!["an eviction is tried only once: add a cluster or loosen ", budget, ", and evict again"],
            )
        } else {
            let eviction = crate::rollout::kubectl_get(Kind::Eviction, &Key::global(name));
            (format!("eviction {name} from {cluster} was refused"), next_step!["see ", eviction])
        };
        let cause = Cause::new(Code::EvictionRefused, Severity::Warning, title, next).saying(refusal.explanation());
        Some(cause.on(vec![cluster.clone()]).since(refusal.last_transition_time))
    };
    latest.into_iter().filter_map(cause).collect()
}

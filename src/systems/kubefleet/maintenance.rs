//! Cordoning a member cluster, and evicting placements from it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::explain::causes::evictions;
use crate::{
    api::{
        Key, Kind, Name, Problem, Query, Record, RolloutRef, Write, go_json,
        kubefleet::{self, Binding, MemberCluster},
    },
    rollout::{Evacuation, Eviction, EvictionStep, Maintenance, Moment, problem},
    state::{State, Table, kubefleet::Family},
};

pub struct Evictions;

impl Maintenance for Evictions {
    fn cordon_taint(&self) -> Value {
        json!(MemberCluster::cordon())
    }

    fn evict(&self, moment: Moment, Evacuation { rollout, cluster, id, .. }: &Evacuation) -> EvictionStep {
        let family = match Family::of(moment.state, &rollout.key) {
            Ok(family) => family,
            Err(gap) => return EvictionStep::Refused(problem(&gap).cause),
        };
        let here: Vec<_> = family.bindings.iter().filter(|binding| binding.cluster() == *cluster).collect();
        if here.iter().all(|binding| binding.meta.is_deleting()) {
            let mut works = moment.state.answer(&self.works_on(cluster)).records();
            let has_work = works.any(|work| self.rollout_of(work).as_ref() == Some(*rollout));
            return if here.is_empty() && !has_work { EvictionStep::Gone } else { EvictionStep::AwaitMember };
        }
        let placement = &rollout.key.name;
        let key = Key::global(format!("drain-{placement:.40}-{:.12}", go_json::hash(&(placement, cluster, id))));
        let known =
            moment.state.answer(&evictions::query()).get(&key).and_then(Record::as_model::<kubefleet::Eviction>);
        match known.map(|eviction| (eviction.refusal(), eviction.is_finished())) {
            None => {
                let body = json!({"spec": {"placementName": placement, "clusterName": cluster}});
                EvictionStep::Send(vec![Write::create(Kind::Eviction, key, body, format!("evict it from {cluster}"))])
            }
            Some((Some(refusal), _)) => {
                EvictionStep::Refused(format!("the hub refused the eviction: {}", refusal.explanation()))
            }
            Some((None, true)) => EvictionStep::AwaitController("the placement still has a binding there".to_owned()),
            Some((None, false)) => {
                EvictionStep::AwaitController(format!("the hub has not answered the eviction {key}"))
            }
        }
    }

    fn works_on(&self, cluster: &Name) -> Query {
        Query::all(Kind::Work).within(&kubefleet::member_namespace(cluster))
    }

    fn rollout_of(&self, work: &Record) -> Option<RolloutRef> {
        let name = work.meta().labels.get(kubefleet::label::PARENT)?;
        Some(RolloutRef::placement(work.parent()?.sibling(name)))
    }

    fn eviction_needs(&self) -> Vec<Query> {
        vec![evictions::query()]
    }

    fn cancel_evictions(&self, state: &State, cluster: &Name) -> Vec<Write> {
        let all = state.all::<kubefleet::Eviction>(Kind::Eviction);
        let open = all.filter(|eviction| eviction.spec.cluster_name == *cluster && !eviction.is_finished());
        let reason = |eviction: &kubefleet::Eviction| format!("keep crp/{} there", eviction.spec.placement_name);
        open.map(|eviction| Write::delete(Kind::Eviction, &eviction.meta, reason(eviction))).collect()
    }

    fn screen_needs(&self, state: &State) -> Vec<Query> {
        Vec::from_iter(state.feed(Kind::MemberCluster).has_data().then(evictions::query))
    }

    fn evictions(&self, state: &State, opened: &[&Table]) -> Vec<Eviction> {
        let mut all: Vec<_> =
            Table::first(opened).records().filter_map(Record::as_model::<kubefleet::Eviction>).collect();
        all.sort_by_key(|eviction| eviction.meta.creation_timestamp);
        let latest: BTreeMap<_, _> =
            all.into_iter().map(|one| ((&one.spec.cluster_name, &one.spec.placement_name), one)).collect();
        let mut found = Vec::new();
        for ((cluster, placement), eviction) in latest {
            let key = Key::global(placement);
            let mut bindings = state.children::<Binding>(Kind::ClusterBinding, &key);
            let Some(binding) = bindings.find(|binding| binding.cluster() == cluster) else { continue };
            let is_cordoned = state
                .get::<MemberCluster>(Kind::MemberCluster, &Key::global(cluster))
                .is_some_and(|one| one.is_cordoned());
            // Once the cluster is back in service, an old refusal is no news.
            let refusal = eviction.refusal().filter(|_| is_cordoned).map(|refusal| refusal.explanation().to_string());
            if refusal.is_some() || binding.meta.is_deleting() || !eviction.is_finished() {
                found.push(Eviction { cluster: cluster.clone(), rollout: RolloutRef::placement(key), refusal });
            }
        }
        found
    }

    fn can_reschedule(&self) -> Result<(), Problem> {
        Err(Problem::new(
            "KubeFleet cannot rebalance, as it keeps the clusters that it has picked",
            "edit the placement's policy, or drain the cluster that it should leave",
        ))
    }
}

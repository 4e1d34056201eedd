//! Which clusters a policy picks, with the reason for each that it does not.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    filter,
    score::{Spread, affinities},
};
use crate::api::{Name, Time, kubefleet::*};

#[derive(Debug, Default)]
pub struct Picks {
    pub chosen: BTreeMap<Name, Choice>,
    pub passed_over: BTreeMap<Name, String>,
    /// Under PickN, the clusters between which only their names decided, or a property that can change at any time.
    pub contenders: BTreeSet<Name>,
}

impl Picks {
    /// Why another run of the scheduler could choose otherwise, as a clause.
    pub fn doubt(&self, policy: &Policy) -> Option<&'static str> {
        let why =
            if filter::reads_properties(policy) { "it depends on their properties" } else { "several rank alike" };
        (!self.contenders.is_empty()).then_some(why)
    }
}

pub struct Picker<'a> {
    pub placement: &'a Placement,
    pub fleet: Vec<&'a MemberCluster>,
    /// The bindings made under the current policy snapshot. The filters do not apply to them again.
    pub kept: Vec<&'a Binding>,
    /// Those that an earlier policy picked.
    pub earlier: Vec<&'a Binding>,
    /// Whether a cluster that is not picked yet may be.
    pub is_open: &'a dyn Fn(&Name) -> bool,
    pub now: Time,
}

impl<'a> Picker<'a> {
    pub fn pick(&self) -> Picks {
        let chosen = self.kept.iter().map(|binding| (binding.cluster().clone(), binding.spec.decision.clone()));
        let mut picks = Picks { chosen: chosen.collect(), ..Picks::default() };
        let policy = self.placement.policy();
        match policy.method() {
            PlacementType::Fixed => self.named(&mut picks),
            PlacementType::All => {
                for cluster in self.candidates(&mut picks) {
                    let choice = Choice { reason: "It passes every filter".into(), score: Some(Score::default()) };
                    picks.chosen.insert(cluster.meta.name.clone(), choice);
                }
            }
            PlacementType::N => self.best(policy.wanted_clusters().unwrap_or(0) as usize, &mut picks),
        }
        picks
    }

    fn named(&self, picks: &mut Picks) {
        for name in &self.placement.policy().cluster_names {
            let cluster = self.fleet.iter().find(|cluster| cluster.meta.name == *name);
            match cluster.map_or(Some("There is no such cluster"), |cluster| filter::ineligible(cluster, self.now)) {
                _ if picks.chosen.contains_key(name) || !(self.is_open)(name) => {}
                Some(reason) => drop(picks.passed_over.insert(name.clone(), reason.to_owned())),
                None => drop(
                    picks.chosen.insert(name.clone(), Choice { reason: "The policy names it".into(), score: None }),
                ),
            }
        }
    }

    /// The clusters that are not chosen yet and pass the filters.
    fn candidates(&self, picks: &mut Picks) -> Vec<&'a MemberCluster> {
        let mut candidates = Vec::new();
        for cluster in self
            .fleet
            .iter()
            .filter(|cluster| !picks.chosen.contains_key(&cluster.meta.name) && (self.is_open)(&cluster.meta.name))
        {
            match filter::rejection_reason(cluster, self.placement.policy(), &self.placement.meta.namespace, self.now) {
                Some(reason) => drop(picks.passed_over.insert(cluster.meta.name.clone(), reason)),
                None => candidates.push(*cluster),
            }
        }
        candidates
    }

    fn best(&self, wanted: usize, picks: &mut Picks) {
        let mut weakest = self.kept.clone();
        weakest.sort_by_key(|binding| {
            (
                binding.spec.state == BindingState::Bound,
                binding.spec.decision.score.unwrap_or_default(),
                binding.cluster(),
            )
        });
        for binding in weakest.iter().take(self.kept.len().saturating_sub(wanted)) {
            picks.chosen.remove(binding.cluster());
        }
        let (dropped, staying) = weakest.split_at(self.kept.len().saturating_sub(wanted));
        let rank = |binding: &Binding| (binding.spec.state, binding.spec.decision.score.unwrap_or_default());
        if let Some((last, _)) = dropped.last().zip(staying.first()).filter(|(last, first)| rank(last) == rank(first)) {
            picks
                .contenders
                .extend(weakest.iter().filter(|one| rank(one) == rank(last)).map(|one| one.cluster().clone()));
        }
        let mut candidates = self.candidates(picks);
        let has_choice = picks.chosen.len() < wanted && picks.chosen.len() + candidates.len() > wanted;
        if has_choice && filter::reads_properties(self.placement.policy()) {
            picks.contenders.extend(candidates.iter().map(|cluster| cluster.meta.name.clone()));
        }
        let mut tied = BTreeSet::new();
        let affinities = affinities(self.placement.policy(), &self.fleet);
        let mut spread = Spread::new(self.placement.policy(), &self.fleet);
        self.fleet
            .iter()
            .filter(|cluster| picks.chosen.contains_key(&cluster.meta.name))
            .for_each(|cluster| spread.add(cluster));
        let had_binding: BTreeSet<_> = self.earlier.iter().map(|binding| binding.cluster()).collect();
        while picks.chosen.len() < wanted {
            let ranked = candidates.iter().enumerate().filter_map(|(index, cluster)| {
                let name = &cluster.meta.name;
                let score =
                    Score { spread: spread.score(cluster).ok()?, affinity: affinities.get(name).copied().unwrap_or(0) };
                Some((score, had_binding.contains(name), name, index))
            });
            let ranked: Vec<_> = ranked.collect();
            let Some((score, had, name, index)) = ranked.iter().copied().max() else { break };
            let alike: Vec<_> =
                ranked.iter().filter(|other| (other.0, other.1) == (score, had)).map(|other| other.2).collect();
            if has_choice && alike.len() > 1 {
                tied.extend(alike);
            }
            let reason =
                format!("It ranked highest, with spread score {} and affinity score {}", score.spread, score.affinity);
            picks.chosen.insert(name.clone(), Choice { reason: reason.into(), score: Some(score) });
            spread.add(candidates.swap_remove(index));
        }
        if tied.iter().any(|name| !picks.chosen.contains_key(*name)) {
            picks.contenders.extend(tied.into_iter().cloned());
        }
        for cluster in candidates {
            let reason = match spread.score(cluster) {
                Err(key) if picks.chosen.len() < wanted => format!("Picking it would exceed the maxSkew of {key}"),
                _ => "Enough other clusters were picked first".to_owned(),
            };
            picks.passed_over.insert(cluster.meta.name.clone(), reason);
        }
    }
}

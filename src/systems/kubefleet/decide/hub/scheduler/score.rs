//! How PickN ranks the clusters that pass the filters.

use std::collections::BTreeMap;

use super::filter::{affinity, has_labels};
use crate::api::{Name, kubefleet::*};

const SKEW_PENALTY: i32 = -1000;

/// Each cluster's sum of the preferences that it matches.
pub fn affinities<'a>(policy: &Policy, fleet: &[&'a MemberCluster]) -> BTreeMap<&'a Name, i32> {
    let mut sums = BTreeMap::new();
    for Preference { weight, preference: term } in affinity(policy).iter().flat_map(|affinity| &affinity.preferred) {
        let values = || fleet.iter().filter_map(|cluster| cluster.property(&term.property_sorter.as_ref()?.name));
        let range = values().min().zip(values().max());
        for cluster in fleet.iter().filter(|cluster| has_labels(cluster, term)) {
            let share = term.property_sorter.as_ref().map_or(Some(1.0), |sorter| {
                let (least, most) = range?;
                let fraction = cluster.property(&sorter.name)?.fraction_of(least, most)?;
                Some(if sorter.sort_order == "Ascending" { 1.0 - fraction } else { fraction })
            });
            let sum: &mut i32 = sums.entry(&cluster.meta.name).or_default();
            *sum = sum.saturating_add((f64::from(*weight) * share.unwrap_or(0.0)).round() as i32);
        }
    }
    sums
}

/// For each spread constraint, how many picks lie in each of its domains.
pub struct Spread<'a>(Vec<(&'a SpreadConstraint, BTreeMap<&'a Name, i32>)>);

impl<'a> Spread<'a> {
    pub fn new(policy: &'a Policy, fleet: &[&'a MemberCluster]) -> Self {
        let domains = |key| fleet.iter().filter_map(|cluster| Some((cluster.meta.labels.get(key)?, 0))).collect();
        Self(policy.topology_spread_constraints.iter().map(|rule| (rule, domains(&rule.topology_key))).collect())
    }

    pub fn add(&mut self, cluster: &'a MemberCluster) {
        for (rule, counts) in &mut self.0 {
            if let Some(domain) = cluster.meta.labels.get(&rule.topology_key) {
                *counts.entry(domain).or_default() += 1;
            }
        }
    }

    /// The score of picking `cluster` next, or the topology key that forbids it.
    pub fn score(&self, cluster: &MemberCluster) -> Result<i32, &'a Name> {
        let mut score = 0;
        for (rule, counts) in &self.0 {
            let Some(domain) = cluster.meta.labels.get(&rule.topology_key) else { continue };
            let skew = |extra| {
                let counts = counts.iter().map(|(name, count)| count + if *name == domain { extra } else { 0 });
                counts.clone().max().unwrap_or(0) - counts.min().unwrap_or(0)
            };
            let before = skew(0);
            let after = if before == 0 { 1 } else { skew(1) };
            score += match after > rule.max_skew.unwrap_or(1) {
                true if rule.when_unsatisfiable == "ScheduleAnyway" => SKEW_PENALTY,
                true => return Err(&rule.topology_key),
                false => before - after,
            };
        }
        Ok(score)
    }
}

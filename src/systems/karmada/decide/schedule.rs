//! Karmada's scheduler, as far as it does not depend on free capacity. Where it does, the answer is marked unsure.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;

use super::division::{Shares, divide};
use crate::{
    api::{
        Identity, Kind, Name, Record, join_api_version,
        karmada::{Binding, Cluster, ClusterAffinity, Division, Placement},
        text,
    },
    state::State,
};

const BY_CAPACITY: &str = "it depends on free capacity";
const BY_TIE: &str = "clusters tie for the last replicas";
const BY_UNMODELLED_RULES: &str =
    "rollscope does not work out spreading by region, workloadAffinity or overflowAffinities";

pub struct Member<'a> {
    pub cluster: &'a Cluster,
    /// Each `apiVersion` and kind that it serves. Empty where that has not been reported.
    served: Arc<BTreeSet<(String, String)>>,
}

impl Member<'_> {
    pub fn as_it_was<'a>(&self, cluster: &'a Cluster) -> Member<'a> {
        Member { cluster, served: self.served.clone() }
    }
}

/// Every cluster. Their `apiEnablements` are known only if they were read whole.
pub fn members(state: &State) -> Vec<Member<'_>> {
    let served = |record: &Record| {
        let body = record.body().unwrap_or_default();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut served = BTreeSet::new();
        for group in body["status"]["apiEnablements"].as_array().into_iter().flatten() {
            let resources = group["resources"].as_array().into_iter().flatten();
            served.extend(resources.map(|resource| (text(&group["groupVersion"]), text(&resource["kind"]))));
        }
        served
    };
    let records = state.table(Kind::KarmadaCluster).records();
    records
        .filter_map(|record| Some(Member { cluster: record.as_model::<Cluster>()?, served: served(record).into() }))
        .collect()
}

/// What the scheduler is asked to place.
#[derive(Clone)]
pub struct Demand<'a> {
    pub template: &'a Identity,
    pub placement: &'a Placement,
    /// `None` for a kind that has none.
    pub replicas: Option<i32>,
    pub present: Shares,
    pub evicting: Vec<&'a Name>,
    /// The entry of `clusterAffinities` that it was last placed by.
    pub group: &'a str,
    /// It is to be placed as if it were new.
    pub is_fresh: bool,
    pub has_new_placement: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Schedule {
    pub shares: Shares,
    /// The clusters whose share is a guess, and why, as a clause.
    pub unsure: BTreeSet<Name>,
    pub doubt: Option<&'static str>,
    /// Why it cannot be placed, as whole sentences.
    pub failure: Option<String>,
}

impl Schedule {
    pub fn certain(shares: Shares) -> Self {
        Self { shares, ..Self::default() }
    }

    fn doubting(mut self, clusters: impl IntoIterator<Item = Name>, why: &'static str) -> Self {
        self.unsure.extend(clusters);
        self.doubt = self.doubt.or(Some(why).filter(|_| !self.unsure.is_empty()));
        self
    }
}

pub fn shares_of(binding: &Binding) -> Shares {
    binding.spec.clusters.iter().map(|share| (share.name.clone(), share.replicas)).collect()
}

impl<'a> Demand<'a> {
    pub fn new(
        template: &'a Identity,
        placement: &'a Placement,
        replicas: Option<i32>,
        binding: Option<&'a Binding>,
    ) -> Self {
        let tasks = binding.into_iter().flat_map(|binding| &binding.spec.graceful_eviction_tasks);
        let earlier = binding.and_then(|binding| binding.spec.placement.as_ref());
        Self {
            template,
            placement,
            replicas,
            present: binding.map(shares_of).unwrap_or_default(),
            evicting: tasks.map(|task| &task.from_cluster).collect(),
            group: binding.map_or("", |binding| &binding.status.scheduler_observing_affinity_name),
            is_fresh: binding.is_some_and(Binding::awaits_rescheduling),
            has_new_placement: earlier.is_none_or(|earlier| earlier.whole != placement.whole),
        }
    }

    fn is_divided(&self) -> bool {
        self.placement.division != Division::Duplicated && self.replicas.is_some()
    }

    /// Divided replicas stay where they are until their number or their placement changes.
    pub fn is_settled(&self) -> bool {
        let assigned: i64 = self.present.values().map(|share| i64::from(*share)).sum();
        self.is_divided() && !self.has_new_placement && !self.is_fresh && self.replicas.map(i64::from) == Some(assigned)
    }

    /// Why a cluster that matches the affinity is left out all the same.
    fn obstacle(&self, Member { cluster, served }: &Member) -> Option<String> {
        let name = &cluster.meta.name;
        let template = self.template;
        if self.evicting.contains(&name) || cluster.meta.is_deleting() {
            return Some(format!("{name} is being drained or removed"));
        }
        let mut fields = self.placement.spread.iter().map(|constraint| &constraint.spread_by_field);
        if let Some(field) =
            fields.find(|field| !matches!(&***field, "" | "cluster") && cluster.field(field).is_empty())
        {
            return Some(format!("{name} has no {field}"));
        }
        if self.present.contains_key(name) {
            return None;
        }
        if let Some(taint) = cluster.spec.taints.iter().find(|taint| !self.placement.tolerates(taint)) {
            return Some(format!("{name} has the taint {}", taint.key));
        }
        let kind = (join_api_version(&template.group, &template.version), template.kind.to_string());
        (!served.is_empty() && !served.contains(&kind)).then(|| format!("{name} does not serve {}", template.kind))
    }

    /// The clusters that pass the filters, or why none does.
    fn candidates<'m>(
        &self,
        members: &[Member<'m>],
        affinity: Option<&ClusterAffinity>,
    ) -> Result<Vec<&'m Cluster>, String> {
        let matches = |member: &&Member| {
            affinity.is_none_or(|one| one.matches(&member.cluster.meta.name, Some(member.cluster)) == Some(true))
        };
        let mut fit = Vec::new();
        let mut obstacles = Vec::new();
        for member in members.iter().filter(matches) {
            match self.obstacle(member) {
                Some(obstacle) => obstacles.push(obstacle),
                None => fit.push(member.cluster),
            }
        }
        match (fit.is_empty(), obstacles.is_empty()) {
            (false, _) => Ok(fit),
            (true, true) => Err("No cluster matches its affinity.".to_owned()),
            (true, false) => Err(format!("No cluster fits: {}.", text::some_of(obstacles, 3))),
        }
    }

    /// The affinities that the scheduler tries, in order. It does not go back to an earlier one unless asked to.
    fn affinities(&self) -> Vec<Option<&'a ClusterAffinity>> {
        let groups = &self.placement.groups;
        if groups.is_empty() {
            return vec![self.placement.affinity.as_deref()];
        }
        let first = groups.iter().position(|group| !self.is_fresh && group.affinity_name == self.group).unwrap_or(0);
        groups[first..].iter().map(|group| Some(&group.affinity)).collect()
    }

    pub fn admits(&self, member: &Member) -> bool {
        self.affinities().into_iter().any(|affinity| self.candidates(std::slice::from_ref(member), affinity).is_ok())
    }

    /// The clusters of the first affinity that has any.
    pub fn fitting<'m>(&self, members: &[Member<'m>]) -> Vec<&'m Cluster> {
        self.affinities().into_iter().find_map(|affinity| self.candidates(members, affinity).ok()).unwrap_or_default()
    }

    pub fn schedule(&self, members: &[Member]) -> Schedule {
        if self.is_settled() {
            return Schedule::certain(self.present.clone());
        }
        let groups: Vec<_> = self.affinities().into_iter().map(|affinity| self.candidates(members, affinity)).collect();
        let mut first_failure = None;
        for (at, group) in groups.iter().enumerate() {
            // With no cluster that fits it is taken off them all. Any other failure leaves it where it is.
            let (shares, failure) = match group.as_ref().map(|fit| self.place(fit)) {
                Ok(Ok(schedule)) if schedule.doubt.is_some_and(|doubt| doubt != BY_TIE) => {
                    let later = groups[at + 1..].iter().flatten().flatten().map(|cluster| cluster.meta.name.clone());
                    return schedule.doubting(later, BY_CAPACITY);
                }
                Ok(Ok(schedule)) => return schedule,
                Ok(Err(failure)) => (self.present.clone(), failure),
                Err(failure) => (Shares::new(), failure.clone()),
            };
            first_failure.get_or_insert(Schedule { failure: Some(failure), ..Schedule::certain(shares) });
        }
        first_failure.unwrap_or_default()
    }

    fn place(&self, fit: &[&Cluster]) -> Result<Schedule, String> {
        let names = || fit.iter().map(|cluster| cluster.meta.name.clone());
        let spread = if self.placement.division == Division::StaticWeights { &[] } else { &self.placement.spread[..] };
        let by_cluster = spread.iter().find(|constraint| matches!(&*constraint.spread_by_field, "" | "cluster"));
        if let Some(wanted) = by_cluster.map(|constraint| constraint.min_groups).filter(|wanted| fit.len() < *wanted) {
            return Err(format!("It wants {}, and {} can take it.", text::count(wanted, "cluster"), fit.len()));
        }
        // The clusters that have it already come first, and then those with the most room.
        let (mut chosen, others): (Vec<&Cluster>, Vec<_>) =
            fit.iter().partition(|cluster| self.present.contains_key(&cluster.meta.name));
        let placed = chosen.len();
        let most = by_cluster.map_or(fit.len(), |constraint| constraint.max_groups.max(1));
        let contested = match placed.cmp(&most) {
            _ if fit.len() <= most => Vec::new(),
            std::cmp::Ordering::Less => others.clone(),
            std::cmp::Ordering::Equal => Vec::new(),
            std::cmp::Ordering::Greater => chosen.clone(),
        };
        chosen.extend(others);
        chosen.truncate(most);
        let schedule = self.assign(&chosen);
        let everywhere = || names().chain(self.present.keys().cloned());
        Ok(if self.placement.has_unmodelled_rules || spread.len() > usize::from(by_cluster.is_some()) {
            schedule.doubting(everywhere(), BY_UNMODELLED_RULES)
        } else if schedule.doubt == Some(BY_CAPACITY) || (self.is_divided() && !contested.is_empty()) {
            // If the replicas do not fit, nothing moves at all.
            schedule.doubting(everywhere(), BY_CAPACITY)
        } else {
            schedule.doubting(contested.iter().map(|cluster| cluster.meta.name.clone()), BY_CAPACITY)
        })
    }

    fn assign(&self, chosen: &[&Cluster]) -> Schedule {
        let each =
            |replicas| Schedule::certain(chosen.iter().map(|cluster| (cluster.meta.name.clone(), replicas)).collect());
        match (self.replicas, self.placement.division) {
            (None, _) => each(0),
            // By default, Karmada keeps no workload that has no replicas on a member.
            (Some(..=0), _) => Schedule::default(),
            (Some(replicas), Division::Duplicated) => each(replicas),
            (Some(replicas), Division::StaticWeights) => self.weigh(replicas, self.static_weights(chosen)),
            (Some(replicas), Division::DynamicWeights | Division::Aggregated) => self.by_capacity(replicas, chosen),
        }
    }

    fn weigh(&self, replicas: i32, weights: BTreeMap<&Name, i64>) -> Schedule {
        let (shares, tied) = divide(replicas, &weights, &self.present);
        Schedule::certain(shares).doubting(tied, BY_TIE)
    }

    /// Where the list gives none of the clusters a weight, they weigh the same.
    fn static_weights<'m>(&self, chosen: &[&'m Cluster]) -> BTreeMap<&'m Name, i64> {
        let weight = |cluster: &Cluster| {
            let matching = self
                .placement
                .weights
                .iter()
                .filter(|one| one.target_cluster.matches(&cluster.meta.name, Some(cluster)) == Some(true));
            matching.map(|one| one.weight).max().unwrap_or(0)
        };
        let is_even = chosen.iter().all(|cluster| weight(cluster) <= 0);
        chosen.iter().map(|cluster| (&cluster.meta.name, if is_even { 1 } else { weight(cluster) })).collect()
    }

    fn by_capacity(&self, replicas: i32, chosen: &[&Cluster]) -> Schedule {
        let is_aggregated = self.placement.division == Division::Aggregated;
        let names = || chosen.iter().map(|cluster| &cluster.meta.name);
        let kept =
            names().filter(|_| !self.is_fresh).filter_map(|name| Some((name, i64::from(*self.present.get(name)?))));
        let kept: BTreeMap<_, _> = kept.collect();
        let missing = i64::from(replicas) - kept.values().sum::<i64>();
        // Fewer replicas are taken from the clusters in proportion to what they have.
        if missing == 0 || (missing < 0 && (!is_aggregated || kept.len() == 1)) {
            return self.weigh(replicas, kept);
        }
        let mut guess = self.weigh(replicas, kept.clone());
        if missing > 0 {
            let takers: Vec<_> = names().take(if is_aggregated { 1 } else { usize::MAX }).collect();
            guess = self.weigh(missing as i32, takers.into_iter().map(|name| (name, 1)).collect());
            kept.into_iter().for_each(|(name, share)| *guess.shares.entry(name.clone()).or_default() += share as i32);
        }
        Schedule::certain(guess.shares).doubting(names().cloned(), BY_CAPACITY)
    }
}

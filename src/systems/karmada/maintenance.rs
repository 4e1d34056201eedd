//! Cordoning a Karmada cluster, evicting bindings from it, and having them scheduled afresh.
//!
//! A `NoExecute` taint evicts nothing by default, and a graceful eviction ends on a timer whether or not its
//! replacement works. So each eviction is written into its binding with `suppressDeletion`, which keeps the old copy
//! until the drain lifts that.

use serde_json::{Value, json};

use super::{
    decide::{copies::ClusterCopy, delivery::Latest},
    rehearse::bindings_of,
};
use crate::{
    api::{
        Key, Kind, Name, Problem, Query, Record, RolloutRef, Write,
        karmada::{self, BINDING_KINDS, Binding, Cluster, Division, Share, Work},
        time,
    },
    rollout::{Evacuation, Eviction, EvictionStep, Maintenance, Moment, Replacement, Shares},
    state::{State, Table, karmada::Family},
};

const PRODUCER: &str = "rollscope";

pub struct GracefulEvictions;

fn all_bindings(state: &State) -> impl Iterator<Item = &Binding> {
    BINDING_KINDS.into_iter().flat_map(|kind| state.all::<Binding>(kind)).map(|binding| &**binding)
}

/// A patch replaces each list whole.
fn patch(binding: &Binding, clusters: Vec<Share>, tasks: Vec<Value>, reason: String) -> Write {
    let tasks = Some(tasks).filter(|tasks| !tasks.is_empty());
    Write::patch(
        binding.kind(),
        &binding.meta,
        json!({"spec": {"clusters": clusters, "gracefulEvictionTasks": tasks}}),
        reason,
    )
}

fn tasks_but(binding: &Binding, cluster: &Name) -> Vec<Value> {
    let others = binding.spec.graceful_eviction_tasks.iter().filter(|task| task.from_cluster != *cluster);
    others.map(|task| task.whole.clone()).collect()
}

fn begin(binding: &Binding, share: &Share) -> Write {
    let cluster = &share.name;
    let mut task = json!({"fromCluster": cluster, "producer": PRODUCER, "reason": "Drain", "purgeMode": "Gracefully", "suppressDeletion": true});
    task["clustersBeforeFailover"] = binding.spec.clusters.iter().map(|share| share.name.as_str()).collect();
    if share.replicas > 0 {
        task["replicas"] = share.replicas.into();
    }
    let others = binding.spec.clusters.iter().filter(|other| other.name != *cluster).cloned().collect();
    let tasks = tasks_but(binding, cluster).into_iter().chain([task]).collect();
    patch(binding, others, tasks, format!("move it off {cluster}, and keep that copy for now"))
}

fn let_go(binding: &Binding, task: &karmada::Eviction) -> Write {
    let mut lifted = task.whole.clone();
    lifted["suppressDeletion"] = false.into();
    let tasks = tasks_but(binding, &task.from_cluster).into_iter().chain([lifted]).collect();
    patch(binding, binding.spec.clusters.to_vec(), tasks, format!("remove its copy on {}", task.from_cluster))
}

/// Puts the binding back as it was. The scheduler runs at once, and must find no reason to choose the replacement.
fn cancel(state: &State, binding: &Binding, task: &karmada::Eviction) -> Vec<Write> {
    let cluster = &task.from_cluster;
    let earlier = task.whole["clustersBeforeFailover"].as_array();
    let was_there = |share: &&Share| {
        share.name != *cluster && earlier.is_none_or(|names| names.iter().any(|name| *name == *share.name))
    };
    let own = Share { name: cluster.clone(), replicas: task.replicas.unwrap_or(0), ..Share::default() };
    let clusters = binding.spec.clusters.iter().filter(was_there).cloned().chain([own]).collect();
    let restore = patch(
        binding,
        clusters,
        tasks_but(binding, cluster),
        format!("keep {} there", binding.spec.resource.identity().short()),
    );
    // It starts at the entry of `clusterAffinities` that it took last, which is the replacement's.
    let registered = state.get::<Cluster>(Kind::KarmadaCluster, &Key::global(cluster)).map(|registered| &**registered);
    let mut groups = binding.spec.placement.iter().flat_map(|placement| &placement.groups);
    let group = groups
        .find(|group| group.affinity.matches(cluster, registered) != Some(false))
        .map(|group| &group.affinity_name);
    match group.filter(|group| **group != binding.status.scheduler_observing_affinity_name) {
        None => vec![restore],
        Some(group) => {
            let status = json!({"schedulerObservingAffinityName": group});
            vec![
                Write::patch_status(binding.kind(), &binding.meta, status, format!("go back to the affinity {group}")),
                restore.after_previous(),
            ]
        }
    }
}

fn is_scheduled(binding: &Binding) -> bool {
    binding.status.scheduler_observed_generation.is_some_and(|seen| seen >= binding.meta.generation)
}

/// Whether a cluster that takes over has yet to run its share. Just after the scheduler has spoken, it can still be
/// ready with the replicas that it had before.
fn lacks_its_share(moment: Moment, binding: &Binding) -> bool {
    let Ok(family) = Family::of(moment.state, &binding.meta.key()) else { return true };
    let takes_over =
        binding.spec.placement.as_ref().is_some_and(|one| one.division != Division::Duplicated || one.is_selective);
    let sets_replicas = |work: &Work| {
        let applied = [true, false].into_iter().flat_map(|cluster_wide| work.applied_overrides(cluster_wide));
        applied.flat_map(|one| one.overriders.paths).any(|path| path == "/spec/replicas")
    };
    let lacks = |copy: &ClusterCopy| {
        let Some(work) = copy.work else { return true };
        let carried = if binding.spec.resource.keeps_running() && !sets_replicas(work) {
            work.spec.carried.wanted.replicas
        } else {
            None
        };
        let is_up = if copy.held { !copy.lacks_replicas() } else { copy.is_settled() };
        !is_up || carried.is_some_and(|replicas| replicas != copy.share)
    };
    takes_over && ClusterCopy::all(&family, &Latest::of(&family), moment.now).iter().any(lacks)
}

impl Maintenance for GracefulEvictions {
    fn cordon_taint(&self) -> Value {
        json!(Cluster::cordon())
    }

    fn evict(&self, moment: Moment, Evacuation { rollout, cluster, replacement, .. }: &Evacuation) -> EvictionStep {
        let state = moment.state;
        let bindings = bindings_of(state, rollout);
        let starts: Vec<_> =
            bindings.iter().filter_map(|binding| Some(begin(binding, binding.share(cluster)?))).collect();
        if !starts.is_empty() {
            return EvictionStep::Send(starts);
        }
        let tasks: Vec<_> =
            bindings.iter().filter_map(|binding| Some((*binding, binding.eviction_from(cluster)?))).collect();
        let kept: Vec<_> = tasks.iter().filter(|(_, task)| task.suppress_deletion == Some(true)).collect();
        if let Some((binding, task)) = kept.iter().find(|(_, task)| task.producer != PRODUCER) {
            let who = &task.producer;
            return EvictionStep::Refused(format!(
                "{who} is evicting {}, and has asked to keep the old copy",
                binding.spec.resource
            ));
        }
        if !kept.is_empty() {
            let refusal = |binding: &Binding| {
                binding
                    .status
                    .conditions
                    .get("Scheduled")
                    .filter(|one| one.is_false())
                    .map(|one| one.explanation().to_string())
            };
            let unanswered = kept.iter().find(|(binding, _)| !is_scheduled(binding) && refusal(binding).is_none());
            let refused = kept.iter().find_map(|(binding, _)| refusal(binding));
            return match (unanswered, refused) {
                _ if *replacement == Replacement::Waived => {
                    EvictionStep::Send(kept.iter().map(|(binding, task)| let_go(binding, task)).collect())
                }
                (Some((binding, _)), _) => EvictionStep::AwaitController(format!(
                    "the scheduler has not placed {} again",
                    binding.spec.resource
                )),
                (_, Some(refusal)) => {
                    EvictionStep::AwaitController(format!("the scheduler cannot place it elsewhere: {refusal}"))
                }
                _ if *replacement == Replacement::Awaited
                    || bindings.iter().any(|one| lacks_its_share(moment, one)) =>
                {
                    EvictionStep::AwaitReplacement
                }
                _ => EvictionStep::Send(kept.iter().map(|(binding, task)| let_go(binding, task)).collect()),
            };
        }
        if !tasks.is_empty() {
            return EvictionStep::AwaitController(
                "Karmada does not end the eviction, so its gracefulEviction controller may be off".to_owned(),
            );
        }
        // A Work is filed under its binding even after the cluster has left that.
        let is_left = |binding: &Binding| !binding.targets().contains(cluster);
        let is_own = |binding: &Binding| bindings.iter().any(|own| own.meta.key() == binding.meta.key());
        let mut works = state.answer(&self.works_on(cluster)).records().filter_map(|work| work.parent());
        // What it has brought along has no dependents here any more, and its Work is being deleted too.
        let is_awaited = |key: Key| {
            let binding = state.get::<Binding>(karmada::binding_kind(&key), &key);
            binding.is_some_and(|binding| is_left(binding) && (is_own(binding) || binding.policy().is_none()))
        };
        if works.any(is_awaited) { EvictionStep::AwaitMember } else { EvictionStep::Gone }
    }

    fn works_on(&self, cluster: &Name) -> Query {
        Query::all(Kind::KarmadaWork).within(&karmada::execution_namespace(cluster))
    }

    fn rollout_of(&self, work: &Record) -> Option<RolloutRef> {
        let policy = work.as_model::<Work>()?.spec.carried.policy.clone();
        policy.map(RolloutRef::karmada_policy).or_else(|| work.parent().map(karmada::rollout))
    }

    fn eviction_needs(&self) -> Vec<Query> {
        BINDING_KINDS.into_iter().chain([Kind::KarmadaCluster]).map(Query::all).collect()
    }

    /// Tolerating the taint cancels nothing. Taking the task out and giving the cluster its share back does.
    fn cancel_evictions(&self, state: &State, cluster: &Name) -> Vec<Write> {
        all_bindings(state)
            .filter_map(|binding| Some(cancel(state, binding, binding.eviction_from(cluster)?)))
            .flatten()
            .collect()
    }

    fn screen_needs(&self, state: &State) -> Vec<Query> {
        let has_pull_members = state.all::<Cluster>(Kind::KarmadaCluster).any(|cluster| cluster.lease().is_some());
        Vec::from_iter(has_pull_members.then(|| Query::all(Kind::Lease).within(Cluster::LEASES).full()))
    }

    fn evictions(&self, state: &State, _: &[&Table]) -> Vec<Eviction> {
        let mut found = Vec::new();
        for binding in all_bindings(state) {
            for task in &binding.spec.graceful_eviction_tasks {
                let rollout =
                    binding.policy().map_or_else(|| karmada::rollout(binding.meta.key()), RolloutRef::karmada_policy);
                let refusal = binding.status.conditions.get("Scheduled").filter(|scheduled| scheduled.is_false());
                found.push(Eviction {
                    cluster: task.from_cluster.clone(),
                    rollout,
                    refusal: refusal.map(|one| one.explanation().to_string()),
                });
            }
        }
        found.sort_by_key(|eviction| (eviction.cluster.clone(), eviction.rollout.clone(), eviction.refusal.is_none()));
        found.dedup_by(|one, other| (&one.cluster, &one.rollout) == (&other.cluster, &other.rollout));
        found
    }

    fn can_reschedule(&self) -> Result<(), Problem> {
        Ok(())
    }

    /// It is what a WorkloadRebalancer writes. The time is taken from the hub, so that our own clock does not matter.
    fn reschedule(&self, state: &State, rollout: &RolloutRef) -> Vec<Write> {
        let ask = |binding: &Binding| {
            let after_last = time::stamp(time::after(binding.status.last_scheduled_time?, 1));
            let patch = json!({"spec": {"rescheduleTriggeredAt": after_last}});
            Some(Write::patch(binding.kind(), &binding.meta, patch, "have it scheduled afresh"))
        };
        bindings_of(state, rollout)
            .into_iter()
            .filter(|binding| binding.can_be_rebalanced() && !binding.awaits_rescheduling())
            .filter_map(ask)
            .collect()
    }

    fn shares(&self, state: &State, rollout: &RolloutRef) -> Shares {
        let bindings = bindings_of(state, rollout);
        // What has no replicas counts as one copy.
        let replicas = bindings.iter().flat_map(|binding| {
            let template = binding.spec.resource.identity().short();
            binding
                .spec
                .clusters
                .iter()
                .map(move |share| ((template.clone(), share.name.clone()), share.replicas.max(1)))
        });
        Shares {
            replicas: replicas.collect(),
            is_awaited: bindings.iter().any(|binding| binding.awaits_rescheduling()),
        }
    }
}

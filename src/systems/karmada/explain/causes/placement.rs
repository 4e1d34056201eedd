//! Clusters that a binding is leaving, or is about to.

use serde_json::json;

use super::{
    Analysis,
    parts::{check_running, show_policy, slow},
};
use crate::{
    api::{
        command,
        karmada::{Eviction, Share},
        next_step, text, time,
    },
    rollout::{Cause, Code, Severity},
};

/// karmada-controller-manager's `--graceful-eviction-timeout`, unless it was changed.
const DEFAULT_GRACE_SECONDS: i64 = 600;

/// The evictions that will leave it running nowhere.
fn last_copies<'a>(analysis: &Analysis<'a>) -> &'a [Eviction] {
    let has_no_replacement = analysis.copies.is_empty() && analysis.refusal().is_some();
    if has_no_replacement { &analysis.binding.spec.graceful_eviction_tasks } else { &[] }
}

/// The entry of `spec.clusters` that an eviction has taken out.
fn kept_share(analysis: &Analysis, eviction: &Eviction) -> Share {
    let replicas = eviction.replicas.unwrap_or(analysis.binding.spec.replicas);
    Share { name: eviction.from_cluster.clone(), replicas, ..Share::default() }
}

pub fn last_copy(analysis: &Analysis) -> Vec<Cause> {
    let evictions = last_copies(analysis);
    let Some(last) = evictions.iter().max_by_key(|eviction| eviction.creation_timestamp) else { return Vec::new() };
    let clusters: Vec<_> = evictions.iter().map(|eviction| eviction.from_cluster.clone()).collect();
    let place = text::some_of(&clusters, 3);
    let ends =
        last.creation_timestamp.map(|at| time::after(at, last.grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS)));
    let (title, when) = if last.suppress_deletion == Some(true) {
        (
            format!("the last copy, on {place}, is evicted and no cluster can take it"),
            "It stays until someone clears suppressDeletion.".to_owned(),
        )
    } else {
        let by_default = if last.grace_period_seconds.is_none() { " by default" } else { "" };
        let when = ends.map(|at| format!("The grace period ends at {}{by_default}.", time::stamp(at)));
        (
            format!("the last copy, on {place}, goes when the grace period ends, and no cluster can take it"),
            when.unwrap_or_default(),
        )
    };
    let kept: Vec<_> = evictions.iter().map(|eviction| kept_share(analysis, eviction)).collect();
    let patch = json!({"spec": {"gracefulEvictionTasks": null, "clusters": kept}});
    let kind = analysis.binding.kind();
    let key = &analysis.rollout.key;
    let cancel = command!("kubectl patch {} {}", kind.qualified(), key.name).in_namespace(&key.namespace);
    let next = next_step![
        "before then, let another cluster fit in ",
        show_policy(analysis),
        ". Tolerating the taint does not stop an eviction that has begun; to keep the copy, tolerate it and then run ",
        cancel.and(command!("--type merge -p {}", patch))
    ];
    let cause = Cause::new(Code::LastCopyEvicting, Severity::Blocking, title, next);
    vec![cause.saying(format!("It is evicted for {}. {when}", last.reason)).on(clusters).since(last.creation_timestamp)]
}

pub fn evictions(analysis: &Analysis) -> Vec<Cause> {
    let cause = |eviction: &Eviction| {
        let title = format!("leaving {}: {}", eviction.from_cluster, eviction.reason);
        let next = if last_copies(analysis).is_empty() {
            "the old copy goes once its replacement is healthy or its grace period ends"
        } else {
            "it has no replacement, so find it one before its grace period ends"
        };
        slow(analysis, Code::Evicting, title, next)
            .saying(eviction.message.as_str())
            .on(vec![eviction.from_cluster.clone()])
            .since(eviction.creation_timestamp)
    };
    analysis.binding.spec.graceful_eviction_tasks.iter().map(cause).collect()
}

pub fn pending_policy(analysis: &Analysis) -> Vec<Cause> {
    if !analysis.policy_is_pending() {
        return Vec::new();
    }
    let Some(policy) = analysis.family.policy else { return Vec::new() };
    if !policy.is_lazy() {
        let title = "the policy's latest placement has not reached the binding".to_owned();
        return vec![slow(analysis, Code::PolicyPending, title, check_running("karmada-controller-manager"))];
    }
    let affinity = policy.spec.placement.as_ref().and_then(|placement| placement.affinity.as_ref());
    let leaving = analysis.names(|copy| {
        affinity.is_some_and(|affinity| affinity.matches(copy.name, analysis.family.cluster(copy.name)) == Some(false))
    });
    let title = match &leaving[..] {
        [] => "the next template edit will apply the Lazy policy's new placement".to_owned(),
        _ => format!(
            "the next template edit will remove it from {}, as its Lazy policy has changed",
            text::some_of(&leaving, 4)
        ),
    };
    let next = next_step!["if that is not meant, change the policy back before the next edit: ", show_policy(analysis)];
    vec![Cause::new(Code::PolicyPending, Severity::Warning, title, next).on(leaving).since(policy.meta.last_change())]
}

pub fn cordons(analysis: &Analysis) -> Vec<Cause> {
    let cordoned =
        analysis.names(|copy| analysis.family.cluster(copy.name).is_some_and(|cluster| cluster.is_cordoned()));
    Cause::cordoned(cordoned).into_iter().collect()
}

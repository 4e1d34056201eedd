//! Why a placement has fewer clusters than it wants.

use std::collections::{BTreeMap, BTreeSet};

use super::Analysis;
use crate::{
    api::{ConditionStatus, Kind, command, kubefleet::*, next_step, text},
    rollout::{Cause, Code, Severity::*},
    systems::kubefleet::decide::rolling_update::Category,
};

pub fn of(analysis: &Analysis) -> Vec<Cause> {
    let family = &analysis.family;
    let placement = &analysis.family.placement;
    let refusal = placement.fresh(condition::SCHEDULED).filter(|scheduled| scheduled.is_false());
    let since = refusal.and_then(|refusal| refusal.last_transition_time);
    if let Some(refusal) = refusal.filter(|refusal| refusal.reason == "InvalidResourceSelectors") {
        let next =
            "fix spec.resourceSelectors: kube-* and fleet-* namespaces are reserved, and nothing may be selected twice";
        return vec![
            Cause::new(Code::InvalidSelectors, Blocking, "its resource selectors are refused", next)
                .saying(refusal.explanation())
                .since(since),
        ];
    }
    let passed_over = || {
        let passed_over = family.latest_policy().into_iter().flat_map(|policy| &policy.status.passed_over);
        let mut reasons: BTreeMap<_, _> = passed_over
            .map(|cluster| (&cluster.cluster_name, format!("{}: {}", cluster.cluster_name, cluster.reason)))
            .collect();
        // The scheduler does not say which label is amiss, and for PickAll it records nothing.
        let members = analysis.moment.state.all::<MemberCluster>(Kind::MemberCluster);
        reasons.extend(members.filter_map(|member| {
            let name = &member.meta.name;
            Some((name, format!("{name} {}", missing_label(placement.policy(), member)?)))
        }));
        text::some_of(reasons.into_values(), 6)
    };
    let found = analysis.decision.count(Category::Targeted);
    let wanted = analysis.decision.target;
    let lacks = |method: &str, field: &str| {
        let title = format!("its {method} policy has no {field}");
        vec![Cause::new(Code::InvalidPolicy, Blocking, title, format!("set spec.policy.{field}"))]
    };
    match placement.policy().method() {
        PlacementType::N if placement.policy().number_of_clusters.is_none() => lacks("PickN", "numberOfClusters"),
        PlacementType::Fixed if placement.policy().cluster_names.is_empty() => lacks("PickFixed", "clusterNames"),
        PlacementType::All if found == 0 && analysis.shortfall() == 0 => vec![
            Cause::new(
                Code::NoClusters,
                if analysis.decision.slots.is_empty() && !placement.meta.is_deleting() { Blocking } else { Warning },
                "no cluster matches its policy",
                "join a cluster, or loosen the affinity",
            )
            .saying(passed_over()),
        ],
        PlacementType::N if analysis.shortfall() > 0 && refusal.is_some() => {
            let title = format!("only {found} of {wanted} clusters match its policy");
            vec![
                Cause::new(
                    Code::TooFewClusters,
                    Blocking,
                    title,
                    "lower numberOfClusters, loosen the affinity or tolerations, or join more clusters",
                )
                .saying(passed_over())
                .since(since),
            ]
        }
        PlacementType::Fixed if analysis.shortfall() > 0 => {
            let known = analysis.moment.state.feed(Kind::MemberCluster).has_data();
            let missing = placement
                .policy()
                .cluster_names
                .iter()
                .filter(|name| analysis.decision.members(Category::Targeted).all(|slot| slot.cluster() != *name));
            missing
                .filter_map(|name| {
                    let member = family.cluster(name);
                    let cause = match member.map(|member| {
                        (
                            member.agent_condition("Joined"),
                            member.heartbeat(analysis.moment.now),
                            member.agent_condition("Healthy"),
                        )
                    }) {
                        Some(
                            (Some(ConditionStatus::True), Heartbeat::Stale(_), _)
                            | (Some(ConditionStatus::True), _, Some(ConditionStatus::False)),
                        ) => Cause::new(
                            Code::ClusterDisconnected,
                            Blocking,
                            format!("{name} is named by the policy and is disconnected"),
                            format!("check the member agent on {name}, and its way to the hub"),
                        ),
                        Some((Some(ConditionStatus::True), ..)) if refusal.is_none() => return None,
                        None if !known && refusal.is_none() => return None,
                        _ => Cause::new(
                            Code::ClusterNotJoined,
                            Blocking,
                            format!("{name} is named by the policy and has not joined"),
                            next_step![
                                "check the spelling against ",
                                command!("kubectl get memberclusters"),
                                ", or join it"
                            ],
                        ),
                    };
                    Some(cause.saying(passed_over()).on(vec![name.clone()]).since(since))
                })
                .collect()
        }
        _ => Vec::new(),
    }
}

/// How a cluster's labels fall short of the required affinity, if they meet none of its terms.
fn missing_label(policy: &Policy, member: &MemberCluster) -> Option<String> {
    let terms = policy.affinity.as_ref()?.cluster_affinity.as_ref()?.required.as_ref()?.terms.as_ref()?;
    let shortfalls: Option<Vec<_>> =
        terms.iter().map(|term| term.label_selector.as_ref()?.shortfall(&member.meta.labels)).collect();
    shortfalls?.into_iter().next()
}

pub fn cordons(analysis: &Analysis) -> Option<Cause> {
    let family = &analysis.family;
    let passed_over = family.latest_policy().into_iter().flat_map(|policy| &policy.status.passed_over);
    let for_taint = passed_over.filter(|cluster| cluster.reason.contains("taint")).map(|cluster| &cluster.cluster_name);
    let placed = analysis.slots().filter_map(|(_, health)| health.member.as_ref()?.as_model::<MemberCluster>());
    let clusters = placed.chain(for_taint.filter_map(|name| family.cluster(name)));
    let cordoned: BTreeSet<_> =
        clusters.filter(|cluster| cluster.is_cordoned()).map(|cluster| cluster.meta.name.clone()).collect();
    Cause::cordoned(cordoned.into_iter().collect())
}

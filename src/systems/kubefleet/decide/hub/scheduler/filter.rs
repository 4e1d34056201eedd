//! Why a cluster may not be picked. No reason includes an age, so the status does not change as time passes.

use crate::{
    api::{Time, kubefleet::*, time},
    systems::kubefleet::decide::hub::validation,
};

const UNHEALTHY_SECONDS: i64 = 300;

/// Whether the cluster is ineligible because its agent, which did report once, has stopped sending heartbeats.
pub fn has_stale_heartbeat(cluster: &MemberCluster, now: Time) -> bool {
    let is_member = !cluster.meta.is_deleting() && cluster.agent().is_some();
    is_member && matches!(cluster.heartbeat(now), Heartbeat::Never | Heartbeat::Stale(_))
}

pub fn ineligible(cluster: &MemberCluster, now: Time) -> Option<&'static str> {
    if cluster.meta.is_deleting() {
        return Some("It is leaving the fleet");
    }
    let Some(agent) = cluster.agent() else { return Some("Its agent has never reported") };
    if has_stale_heartbeat(cluster, now) {
        return Some("Its agent has sent no heartbeat for over 5 minutes");
    }
    if !agent.conditions.get("Joined").is_some_and(|joined| joined.is_true()) {
        return Some("Its agent has not joined");
    }
    let Some(healthy) = agent.conditions.get("Healthy") else { return Some("Its agent has not reported its health") };
    let recently = healthy.last_transition_time.is_some_and(|since| now <= time::after(since, UNHEALTHY_SECONDS));
    (!healthy.is_true() && !recently).then_some("It has been unhealthy for over 5 minutes")
}

/// Why a PickAll or PickN policy rejects the cluster. `namespace` is the placement's namespace.
pub fn rejection_reason(cluster: &MemberCluster, policy: &Policy, namespace: &str, now: Time) -> Option<String> {
    if let Some(reason) = ineligible(cluster, now) {
        return Some(reason.to_owned());
    }
    let required = affinity(policy).and_then(|affinity| affinity.required.as_ref());
    if required
        .is_some_and(|required| !required.admits(|term| has_labels(cluster, term) && has_properties(cluster, term)))
    {
        return Some("It matches none of the required affinity terms".to_owned());
    }
    if let Some(taint) = cluster.spec.taints.iter().find(|taint| !is_tolerated(policy, taint)) {
        return Some(format!("Its taint {} is not tolerated", taint.key));
    }
    // Only an agent that collects namespaces sets this condition. If it is false, the list is merely incomplete.
    let is_collected = cluster.status.conditions.get("NamespaceCollectionSucceeded").is_some();
    let has_namespace = cluster.status.namespaces.as_ref().is_some_and(|all| all.get(namespace).is_some());
    let lacks = !namespace.is_empty() && is_collected && !has_namespace;
    lacks.then(|| format!("It has no namespace {namespace}"))
}

pub fn affinity(policy: &Policy) -> Option<&ClusterAffinity> {
    policy.affinity.as_ref()?.cluster_affinity.as_ref()
}

pub fn reads_properties(policy: &Policy) -> bool {
    affinity(policy).is_some_and(|affinity| {
        let required = affinity.required.iter().flat_map(|selector| selector.terms.iter().flatten());
        let mut terms = required.chain(affinity.preferred.iter().map(|preferred| &preferred.preference));
        terms.any(|term| term.property_selector.is_some() || term.property_sorter.is_some())
    })
}

pub fn has_labels(cluster: &MemberCluster, term: &Term) -> bool {
    term.label_selector.as_ref().is_none_or(|selector| selector.matches(&cluster.meta.labels))
}

fn has_properties(cluster: &MemberCluster, term: &Term) -> bool {
    requirements(term).all(|requirement| {
        let found = cluster.property(&requirement.name);
        found.zip(bound(requirement)).and_then(|(found, bound)| holds(&requirement.operator, found, bound))
            == Some(true)
    })
}

fn requirements(term: &Term) -> impl Iterator<Item = &PropertyRequirement> {
    term.property_selector.iter().flat_map(|selector| selector.match_expressions.iter().flatten())
}

fn bound(requirement: &PropertyRequirement) -> Option<Quantity> {
    match requirement.values.as_deref()? {
        [only] => Quantity::parse(only),
        _ => None,
    }
}

fn holds(operator: &str, found: Quantity, bound: Quantity) -> Option<bool> {
    Some(match operator {
        "Gt" => found > bound,
        "Ge" => found >= bound,
        "Eq" => found == bound,
        "Ne" => found != bound,
        "Lt" => found < bound,
        "Le" => found <= bound,
        _ => return None,
    })
}

/// What the stock webhook would have refused. Acting on it would take the workload off every cluster.
pub fn validation_error(policy: &Policy) -> Option<String> {
    match policy.method() {
        PlacementType::N if policy.number_of_clusters.is_none_or(|count| count < 0) => {
            return Some("PickN needs a numberOfClusters of 0 or more".to_owned());
        }
        PlacementType::Fixed if policy.cluster_names.is_empty() => {
            return Some("PickFixed needs clusterNames".to_owned());
        }
        _ => {}
    }
    if let Some(invalid) = validation::cluster_selector_error(affinity(policy)?.required.as_ref()) {
        return Some(invalid);
    }
    let mut required = affinity(policy)?.required.as_ref()?.terms.iter().flatten().flat_map(requirements);
    let wrong = required.find(|one| bound(one).and_then(|bound| holds(&one.operator, bound, bound)).is_none())?;
    Some(format!("The requirement on {} needs one quantity, and one of Gt, Ge, Eq, Ne, Lt and Le", wrong.name))
}

pub fn is_tolerated(policy: &Policy, taint: &Taint) -> bool {
    policy.tolerations.iter().any(|toleration| tolerates(toleration, taint))
}

fn tolerates(toleration: &Toleration, taint: &Taint) -> bool {
    let subject = match toleration.operator.as_str() {
        "Exists" => toleration.key.is_empty() || toleration.key == taint.key,
        _ => toleration.key == taint.key && toleration.value == taint.value,
    };
    subject && (toleration.effect.is_empty() || toleration.effect == taint.effect)
}

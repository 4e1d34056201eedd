//! A PodUnavailableBudget that lets no pod go. Kruise then tries again every second, and reports nothing.

use std::collections::BTreeSet;

use super::analysis::Analysis;
use crate::{
    api::{Key, Kind, Query, Record, kruise::Pod, next_step, whole_number},
    rollout::{Cause, Code, Severity, kubectl_get},
    state::kruise::Family,
    systems::kruise::decide::Step,
};

/// Kruise annotates each pod with the budget that covers it, under an older key up to v1.8.
fn budget_of(pod: &Pod) -> Option<Key> {
    let keys = ["pub.kruise.io/related-pub", "kruise.io/related-pub"];
    keys.iter().find_map(|key| pod.meta.annotations.get(key)).map(|name| pod.meta.key().sibling(name))
}

fn query(budget: &Key) -> Query {
    Query::one(Kind::UnavailableBudget, budget).full()
}

pub fn needs(family: &Family) -> Vec<Query> {
    family.active.iter().filter_map(|pod| budget_of(pod)).collect::<BTreeSet<_>>().iter().map(query).collect()
}

/// `idle` is what would be said if nothing explained the standstill.
pub fn blocking(analysis: &Analysis, idle: &Cause) -> Option<Cause> {
    let disrupts = |step: &&Step| matches!(step, Step::UpdateInPlace(_) | Step::Recreate(..) | Step::Delete(..));
    let pod = analysis.decision.steps.iter().filter(disrupts).filter_map(Step::pod).find(|pod| pod.is_ready())?;
    let key = budget_of(pod)?;
    let budget = analysis.family.state.answer(&query(&key)).get(&key).and_then(Record::body)?;
    let count = |field: &str| whole_number::of::<i64>(&budget["status"][field]).unwrap_or(0);
    // Kruise lets every pod go while a budget wants none.
    if count("unavailableAllowed") > 0 || count("desiredAvailable") == 0 {
        return None;
    }
    let title = format!("PodUnavailableBudget {} allows no pod to become unavailable", key.name);
    let message =
        format!("It wants {} pods available, and counts {}.", count("desiredAvailable"), count("currentAvailable"));
    let next = next_step![
        "add a replica or a maxSurge, or loosen minAvailable or maxUnavailable in ",
        kubectl_get(Kind::UnavailableBudget, &key)
    ];
    let cause = Cause::new(Code::DisruptionBudget, Severity::Blocking, title, next).saying(message);
    Some(cause.on(vec![pod.meta.name.clone()]).since(idle.since))
}

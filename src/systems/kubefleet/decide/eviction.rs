//! Whether the hub lets a placement be evicted from a cluster.

use serde::Deserialize;

use crate::{
    api::{
        IntOrPercent, Kind, Name, Record,
        kubefleet::{Binding, BindingState, PlacementType, annotation, condition},
    },
    state::kubefleet::Family,
    systems::kubefleet::decide::readiness::failing_condition,
};

/// Each has a whole sentence.
#[derive(Debug, Clone, PartialEq)]
pub enum Refusal {
    Invalid(String),
    NotExecuted(String),
}

impl Refusal {
    pub fn words(&self) -> &str {
        match self {
            Self::Invalid(words) | Self::NotExecuted(words) => words,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DisruptionBudget {
    max_unavailable: Option<IntOrPercent>,
    min_available: Option<IntOrPercent>,
}

/// The binding that an eviction deletes.
pub fn decide<'a>(family: &'a Family, cluster: &Name) -> Result<&'a Binding, Refusal> {
    let invalid = |words: &str| Err(Refusal::Invalid(words.to_owned()));
    let placement = &family.placement;
    if placement.meta.key().is_namespaced() {
        return invalid("KubeFleet cannot evict a ResourcePlacement. Change its policy to leave the cluster out.");
    }
    if placement.meta.is_deleting() {
        return invalid("The placement is being deleted.");
    }
    if placement.policy().method() == PlacementType::Fixed {
        return invalid("A PickFixed placement cannot be evicted. Take the cluster out of its clusterNames.");
    }
    let here: Vec<_> = family.bindings.iter().filter(|binding| binding.cluster() == cluster).collect();
    let [binding] = here[..] else { return invalid("The placement does not have exactly one binding there.") };
    if binding.meta.is_deleting() {
        return Ok(binding);
    }
    if binding.spec.state != BindingState::Bound && !binding.meta.annotations.has(annotation::PREVIOUS_STATE, "Bound") {
        return Err(Refusal::NotExecuted("It has no copy there yet, and only a copy can be evicted.".to_owned()));
    }
    let serves = failing_condition(binding).is_none() && binding.fresh(condition::DIFF_REPORTED).is_none();
    match serves.then(|| budget_refusal(family)).flatten() {
        Some(words) => Err(Refusal::NotExecuted(words)),
        None => Ok(binding),
    }
}

fn budget_refusal(family: &Family) -> Option<String> {
    let placement = &family.placement;
    let kind = Kind::DisruptionBudget;
    let spec = family.state.record(kind, &placement.meta.key()).and_then(Record::body)?["spec"].take();
    let budget = DisruptionBudget::deserialize(spec).unwrap_or_default();
    let is_available = |binding: &Binding| {
        !binding.meta.is_deleting() && binding.fresh(condition::AVAILABLE).is_some_and(|available| available.is_true())
    };
    let available = family.bindings.iter().filter(|binding| is_available(binding)).count() as i64;
    let total = family.bindings.len() as i64;
    let why = match (placement.policy().wanted_clusters(), budget.max_unavailable, budget.min_available) {
        (None, Some(_), _) | (None, _, Some(IntOrPercent::Percent(_))) => {
            "PickAll accepts only a whole number as minAvailable".to_owned()
        }
        (Some(wanted), Some(most), _) if most.rounded_up(wanted) <= total - available => {
            format!("maxUnavailable is {most}, and {available} of {total} clusters are available")
        }
        (wanted, None, Some(least)) if available <= least.rounded_up(wanted.unwrap_or(total)) => {
            format!("minAvailable is {least}, and {available} of {total} clusters are available")
        }
        _ => return None,
    };
    Some(format!("The {kind} {} allows no eviction: {why}.", placement.meta.name))
}

//! What can be said when a placement or its bindings are missing, as in a paste of one object.

use serde_json::{Value, json};

use super::{causes, health::Health, staged};
use crate::{
    api::{
        Condition, Query, Record, RolloutRef,
        kubefleet::{
            staged::{UpdateRun, run_kind},
            *,
        },
        secrets,
    },
    rollout::{Cause, Code, Moment, Phase, Report, Severity, Summary, leftovers},
    state::{
        Gap,
        kubefleet::{Family, lone_works},
    },
    systems::kubefleet::decide::readiness::Readiness,
};

/// The whole placement, whose status repeats what its bindings say.
pub fn needs(family: &Family) -> Option<Query> {
    let kinds = family.placement.kinds();
    let lacks_bindings =
        family.gaps.iter().any(|gap| matches!(gap, Gap::Unavailable(kind, _) if *kind == kinds.binding));
    lacks_bindings.then(|| Query::one(kinds.placement, &family.placement.meta.key()).full())
}

/// A binding that has the given status, so that the usual rules can read it.
fn binding_with(cluster: &Value, generation: i64, status: &Value) -> Option<Binding> {
    let spec = json!({"state": "Bound", "targetCluster": cluster});
    serde_json::from_value(json!({"metadata": {"generation": generation}, "spec": spec, "status": status})).ok()
}

pub fn health(binding: &Binding, moment: Moment) -> Health {
    Health::of(binding, Readiness::of(binding, Budget::DEFAULT.unavailable_period, moment.now), moment)
}

fn failures(bindings: &[Binding], moment: Moment, rollout: &RolloutRef) -> Vec<Cause> {
    let healths: Vec<_> = bindings.iter().map(|binding| (binding.cluster(), health(binding, moment))).collect();
    let faulty = healths.iter().filter(|(_, health)| !health.faults.is_empty());
    causes::failures(faulty.map(|(cluster, health)| (*cluster, health)), rollout, true)
}

/// The failures that a placement's own status names.
pub fn failures_in_status(family: &Family, moment: Moment) -> Vec<Cause> {
    let whole = needs(family).and_then(|query| family.state.evidence.get(&query)?.records().next()?.body());
    let whole = whole.unwrap_or_default();
    let entries = whole["status"]["placementStatuses"].as_array().into_iter().flatten();
    let bindings =
        entries.filter_map(|entry| binding_with(&entry["clusterName"], family.placement.meta.generation, entry));
    failures(&bindings.collect::<Vec<_>>(), moment, &family.reference())
}

/// Without its bindings, a placement's own conditions are the best that is known.
pub fn lead_with_own_status(family: &Family, summary: &mut Summary) {
    let placement = &family.placement;
    let is_own =
        |condition: &&Condition| condition.is_false() && condition.observed_generation == placement.meta.generation;
    let is_loading = family.gaps.iter().any(|gap| matches!(gap, Gap::Loading(_)));
    if summary.phase != Phase::Unknown || is_loading || needs(family).is_none() {
        return;
    }
    let cause = |condition: &Condition| {
        let title = format!("its own status says: {}", secrets::shown_message("", condition.explanation()));
        let next = "this cannot be checked without its bindings, and the causes below say how to get them";
        Cause::new(Code::PlacementStatus, Severity::Warning, title, next).since(condition.last_transition_time)
    };
    let said: Vec<_> = placement.status.conditions.iter().filter(is_own).map(cause).collect();
    if let Some(first) = said.first() {
        summary.reason = format!("{}; {}", first.title, summary.reason);
    }
    summary.causes.splice(..0, said);
}

fn binding_for(work: &Work) -> Option<Binding> {
    let failed = work.status.manifest_conditions.iter().filter_map(|manifest| {
        let mut entry = json!(manifest.identifier.identity);
        entry["condition"] = json!(manifest.conditions.iter().find(|condition| condition.is_false())?);
        Some(entry)
    });
    let status = json!({"conditions": work.status.conditions, "failedPlacements": failed.collect::<Vec<_>>()});
    binding_with(&work.meta.namespace.strip_prefix("fleet-member-")?.into(), work.meta.generation, &status)
}

/// A summary that leads with the failures that are known, and then says what is missing.
pub fn leading_with(rollout: &RolloutRef, known: Vec<Cause>, gaps: &[Gap]) -> Report {
    let unknown = Report::unknown(rollout, gaps);
    let is_loading = gaps.iter().any(|gap| matches!(gap, Gap::Loading(_)));
    let (blocking, rest): (Vec<_>, Vec<_>) =
        known.into_iter().partition(|cause| cause.severity == Severity::Blocking && !is_loading);
    let mut report = if blocking.is_empty() {
        unknown
    } else {
        Report::of_causes(rollout, Phase::Stuck, [blocking, unknown.summary.causes].concat())
    };
    report.summary.causes.extend(rest);
    report
}

pub fn without_placement(moment: Moment, rollout: &RolloutRef, gap: Gap) -> Report {
    let state = moment.state;
    let key = &rollout.key;
    let kind = Kinds::of(key).binding;
    let records = || state.table(kind).children(key).filter_map(|record| Some((record.as_model::<Binding>()?, record)));
    let left: Vec<(_, &Record)> = records().map(|(binding, record)| (binding.cluster().clone(), record)).collect();
    let mut report = leftovers::report(moment, rollout, &left).unwrap_or_else(|| {
        let mut bindings: Vec<_> = records().map(|(binding, _)| (**binding).clone()).collect();
        if bindings.is_empty() {
            let works = lone_works(state).filter(|(owner, _)| owner == rollout);
            bindings.extend(works.filter_map(|(_, work)| binding_for(work)));
        }
        let run = state.children::<UpdateRun>(run_kind(key), key).max_by_key(|run| run.meta.creation_timestamp);
        let of_run = run.into_iter().flat_map(|run| staged::of_run_alone(run, rollout));
        leading_with(rollout, failures(&bindings, moment, rollout).into_iter().chain(of_run).collect(), &[gap])
    });
    let deadlines = records().filter_map(|(binding, _)| health(binding, moment).deadline(moment));
    report.summary.review_at = deadlines.chain(report.summary.review_at).filter(|at| *at >= moment.now).min();
    report
}

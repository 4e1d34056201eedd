//! A placement's status, from its snapshots and its bindings.

use serde_json::{Value, json};

use super::{
    early_exit::{EarlyExit, retry_time},
    edits::{StoredStatus, keep_transition_time, plan_of},
    require, scheduler,
    selection::{SelectionError, select},
    unsupported,
    works::findings,
};
use crate::{
    api::{
        Condition, ConditionStatus, Conditions, Key, Name, Time,
        go_json::list_or_null,
        kubefleet::{condition::*, *},
        text,
    },
    rollout::{Context, Plan},
    state::{State, kubefleet::Family},
};

const SELECTION_COMPLETE: &str = "rollscope/SelectionComplete";

/// One of the conditions that a cluster passes in order, with its reasons for True, False and Unknown.
struct ConditionType(&'static str, [&'static str; 3]);

const STARTED: ConditionType =
    ConditionType(ROLLOUT_STARTED, ["RolloutStarted", "RolloutNotStartedYet", "RolloutStartedUnknown"]);
const OVERRIDE: ConditionType =
    ConditionType(OVERRIDDEN, ["OverriddenSucceeded", "OverriddenFailed", "OverriddenPending"]);
const SYNC: ConditionType =
    ConditionType(WORK_SYNCHRONIZED, ["WorkSynchronized", "WorkNotSynchronizedYet", "WorkSynchronizedUnknown"]);
const APPLY: ConditionType = ConditionType(APPLIED, ["ApplySucceeded", "ApplyFailed", "ApplyPending"]);
const AVAILABILITY: ConditionType =
    ConditionType(AVAILABLE, ["ResourceAvailable", "ResourceNotAvailableYet", "ResourceAvailableUnknown"]);
const DIFF: ConditionType =
    ConditionType(DIFF_REPORTED, ["DiffReportingCompleted", "DiffReportingIncompleteOrFailed", "DiffReportingPending"]);

pub fn plan(state: &State, key: &Key, context: Context) -> Result<Plan, EarlyExit> {
    plan_with(state, key, context, false)
}

/// Does not call an `External` placement unsupported, because another controller executes its runs.
pub fn plan_beside_runs(state: &State, key: &Key, context: Context) -> Result<Plan, EarlyExit> {
    plan_with(state, key, context, true)
}

fn plan_with(state: &State, key: &Key, context: Context, has_run_controller: bool) -> Result<Plan, EarlyExit> {
    let Context { now, discovery, .. } = context;
    let family = require::family(state, key)?;
    let placement = &*family.placement;
    if placement.meta.is_deleting() && !unsupported::abandons(placement) {
        return Err(EarlyExit::Idle);
    }
    let summary = Summary { family: &family, now };
    let refusal = select(state, placement, discovery).err();
    let (mut conditions, mut status) = match &refusal {
        Some(SelectionError::Incomplete(EarlyExit::Idle)) => return Err(EarlyExit::Idle),
        Some(SelectionError::Invalid(why)) => (
            vec![Condition::new(SCHEDULED, false, "InvalidResourceSelectors", why.as_str())],
            json!({ "placementStatuses": null }),
        ),
        _ => summary.progress()?,
    };
    for condition in &mut conditions {
        condition.name = placement.condition_type(&condition.name);
    }
    if let Some(SelectionError::Incomplete(EarlyExit::Blocked(why))) = &refusal {
        conditions.push(Condition::new(
            SELECTION_COMPLETE,
            false,
            "SelectionIncomplete",
            format!("No new resource snapshot is taken: {why}"),
        ));
    }
    conditions.extend(unsupported::condition(placement, has_run_controller));
    let old = &placement.status.conditions;
    let is_ours = |name: &Name| name.starts_with(placement.kinds().placement.name()) || name.starts_with("rollscope/");
    let others = old.iter().filter(|one| !is_ours(&one.name)).cloned();
    let conditions: Conditions =
        conditions.into_iter().map(|one| keep_transition_time(old, one, &placement.meta, now)).chain(others).collect();
    status["conditions"] = json!(conditions);
    let record = require::record(state, placement.kinds().placement, key)?;
    let plan = plan_of(StoredStatus::of(record)?.write(record, &status, "sum up its clusters"));
    // No event announces that discovery has changed or a watch has recovered, so a failed selection is retried.
    Ok(Plan { recheck: refusal.map(|_| retry_time(now)), ..plan })
}

struct Summary<'a> {
    family: &'a Family<'a>,
    now: Time,
}

impl Summary<'_> {
    /// Returns the conditions, without the placement's kind as a prefix, and the other fields of the status.
    fn progress(&self) -> Result<(Vec<Condition>, Value), EarlyExit> {
        let family = self.family;
        let placement = &self.family.placement;
        let policy = scheduler::current_policy(family)
            .filter(|policy| policy.status.placement_generation == placement.meta.generation);
        let Some((policy, scheduled)) =
            policy.and_then(|policy| Some((policy, policy.status.conditions.get(SCHEDULED)?)))
        else {
            let pending = Condition::new(
                SCHEDULED,
                ConditionStatus::Unknown,
                "SchedulePending",
                "The scheduler has yet to see this generation",
            );
            return Ok((vec![pending], json!({ "placementStatuses": null })));
        };
        // The old snapshot has lost its label and the new one does not exist yet, so keep the previous status.
        if family.latest.is_none() && family.resource_snapshots().next().is_some() && !placement.is_external() {
            return Err(EarlyExit::Idle);
        }
        let mut bindings: Vec<_> = family
            .bindings
            .iter()
            .map(|binding| &**binding)
            .filter(|binding| scheduler::is_targeted(binding))
            .collect();
        bindings.sort_by_key(|binding| binding.cluster());
        let chains: Vec<_> = bindings.iter().map(|binding| self.chain(binding)).collect();
        let mut entries: Vec<_> =
            bindings.iter().zip(&chains).map(|(binding, chain)| self.entry(binding, chain)).collect();
        entries.extend(self.unscheduled(policy, scheduled, bindings.len()));
        let mut indexes = bindings.iter().map(|binding| self.index_of(binding));
        let agreed = indexes.next().flatten().filter(|first| indexes.all(|index| index == Some(first)));
        let index = if placement.is_external() { agreed } else { self.latest_index() };
        let status = json!({ "placementStatuses": list_or_null(&entries), "observedResourceIndex": index, "selectedResources": self.selected(index) });
        Ok(([scheduled.clone()].into_iter().chain(self.overall(&chains)).collect(), status))
    }

    fn condition_types(&self) -> &'static [ConditionType] {
        match self.family.placement.apply_strategy().method {
            ApplyMethod::ReportDiff => &[STARTED, OVERRIDE, SYNC, DIFF],
            _ => &[STARTED, OVERRIDE, SYNC, APPLY, AVAILABILITY],
        }
    }

    fn latest_index(&self) -> Option<&str> {
        index_in_name(&self.family.latest?.meta.name)
    }

    /// Under a rolling update the stock hub gives the latest index, even for a cluster that is held back.
    fn index_of<'b>(&'b self, binding: &'b Binding) -> Option<&'b str> {
        if self.family.placement.is_external() {
            index_in_name(&binding.spec.resource_snapshot_name)
        } else {
            self.latest_index()
        }
    }

    fn selected(&self, index: Option<&str>) -> Value {
        let mut parts: Vec<_> = self
            .family
            .resource_snapshots()
            .filter(|part| index.is_some_and(|index| part.meta.labels.has(label::RESOURCE_INDEX, index)))
            .collect();
        parts.sort_by_key(|part| {
            part.meta.annotations.get(annotation::SUBINDEX).and_then(|place| place.parse::<u64>().ok())
        });
        list_or_null(&parts.iter().flat_map(|part| part.selected()).collect::<Vec<_>>())
    }

    /// One cluster's conditions, as far as the first that is not True.
    fn chain(&self, binding: &Binding) -> Vec<Condition> {
        let outdated = index_in_name(&binding.spec.resource_snapshot_name) != self.index_of(binding);
        let mut chain = Vec::new();
        for ConditionType(name, [.., unknown]) in self.condition_types() {
            let known = binding.fresh(name).filter(|found| !outdated || found.is_false()).cloned();
            let since = binding.status.conditions.last_transition().or(binding.meta.creation_timestamp);
            let pending = || Condition {
                last_transition_time: since,
                ..Condition::new(*name, ConditionStatus::Unknown, *unknown, "Not reported yet")
            };
            chain.push(known.unwrap_or_else(pending));
            if chain.last().is_some_and(|last| !last.is_true()) {
                break;
            }
        }
        chain
    }

    fn observed(&self, condition: Condition) -> Condition {
        let since = condition.last_transition_time.unwrap_or(self.now);
        condition.observed(self.family.placement.meta.generation, since)
    }

    fn entry(&self, binding: &Binding, chain: &[Condition]) -> Value {
        let picked = Condition::new(SCHEDULED, true, "Scheduled", &binding.spec.decision.reason);
        let picked = Condition { last_transition_time: binding.meta.creation_timestamp, ..picked };
        let conditions: Vec<_> =
            [picked].into_iter().chain(chain.iter().cloned()).map(|one| self.observed(one)).collect();
        let mut entry = json!({ "clusterName": binding.cluster(), "conditions": conditions, "observedResourceIndex": self.index_of(binding) });
        if chain.len() > 1 {
            entry["applicableClusterResourceOverrides"] =
                list_or_null(&binding.spec.cluster_resource_override_snapshots);
            entry["applicableResourceOverrides"] = list_or_null(&binding.spec.resource_override_snapshots);
            for (field, found) in findings::LISTS.into_iter().zip(findings::to_json_lists(&binding.status)) {
                entry[field] = list_or_null(&found);
            }
        }
        entry.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        entry
    }

    /// An entry without a name for each cluster that was passed over while more are wanted.
    fn unscheduled(&self, policy: &PolicySnapshot, scheduled: &Condition, found: usize) -> Vec<Value> {
        let wanted =
            self.family.placement.policy().wanted_clusters().filter(|_| scheduled.is_false()).unwrap_or(0) as usize;
        let reasons = policy.status.passed_over.iter().map(|one| format!("{}: {}", one.cluster_name, one.reason));

        let failed =
            |why: String| Condition { reason: "ScheduleFailed".into(), message: why.into(), ..scheduled.clone() };
        reasons
            .take(wanted.saturating_sub(found))
            .map(|why| json!({ "conditions": [self.observed(failed(why))] }))
            .collect()
    }

    fn overall(&self, chains: &[Vec<Condition>]) -> Vec<Condition> {
        let mut overall = Vec::new();
        for (place, ConditionType(name, [holds, fails, unknown])) in
            self.condition_types().iter().enumerate().filter(|_| !chains.is_empty())
        {
            let all = || chains.iter().filter_map(|chain| chain.get(place));
            let count = |status| all().filter(|one| one.status == status).count();
            let status = [ConditionStatus::Unknown, ConditionStatus::False]
                .into_iter()
                .find(|status| count(*status) > 0)
                .unwrap_or(ConditionStatus::True);
            let reason = match status {
                ConditionStatus::Unknown if place == 0 && self.family.placement.is_external() => {
                    "RolloutControlledByExternalController"
                }
                ConditionStatus::True if all().all(|one| one.reason == "NoOverrideSpecified") => "NoOverrideSpecified",
                ConditionStatus::True => holds,
                ConditionStatus::False => fails,
                ConditionStatus::Unknown => unknown,
            };
            let message =
                format!("{name} is {status} on {} of {}", count(status), text::count(chains.len(), "cluster"));
            overall.push(Condition::new(*name, status, reason, message));
            if status != ConditionStatus::True {
                break;
            }
        }
        overall
    }
}

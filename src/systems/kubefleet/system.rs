//! KubeFleet in the shared vocabulary.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{
    act::{
        limits::tried,
        pause::{self, PauseState},
    },
    clusters::MemberClusters,
    control::Placements,
    decide::{
        policy_snapshot,
        rolling_update::{Category, ClassifiedBinding, Decision, Gate},
        rollout_writes,
    },
    explain::{
        self, analysis::Analysis, causes, edits, examiner, forecast, partial, revisions, run_forecast, targets, works,
    },
    releases::Snapshots,
    staged_runs::UpdateRuns,
};
use crate::{
    api::{Name, Query, RolloutRef, Write, kubefleet::Placement},
    page::Page,
    rollout::{
        Clusters, Control, Forecast, Moment, OwnLoop, Part, PlanReport, Rehearsals, Releases, Report, RolloutCount,
        StagedRuns, Summary, System, TargetDetail, Versions, WhatIf, WorkDetail, wording,
    },
    state::{Gap, State, Table, kubefleet::Family},
};

pub struct KubeFleet;

impl System for KubeFleet {
    fn assess(&self, moment: Moment, rollout: &RolloutRef) -> Report {
        targets::report(moment, rollout)
    }

    fn own_evidence(&self, moment: Moment, summary: &Summary, rollout_count: RolloutCount) -> Vec<Query> {
        let Ok(family) = Family::of(moment.state, &summary.rollout.key).map(Family::after_undo) else {
            return Vec::new();
        };
        // Only the objects can tell an edit that waits for its snapshot from one that was undone.
        let marked = family.latest.and_then(|latest| latest.change_detected());
        let may_be_undone = marked.is_some_and(|at| moment.now < explain::analysis::mark_expiry(at, moment));
        // Under the External strategy the hub leaves no mark at all.
        let may_hide_edit = may_be_undone || family.placement.is_external();
        let objects = (rollout_count != RolloutCount::Many || may_hide_edit).then(|| edits::needs(&family));
        let others = causes::removal::needs(&family).into_iter().chain(partial::needs(&family));
        let others =
            others.chain(causes::overrides::needs(&family)).chain(causes::evictions::needs(&family, rollout_count));
        objects.into_iter().flatten().chain(examiner::needs(&family)).chain(others).collect()
    }

    fn plan(&self, moment: Moment, rollout: &RolloutRef, what_if: WhatIf) -> PlanReport {
        let mut plan = PlanReport {
            writes: Vec::new(),
            fields: Map::from_iter(["rollout", "policySnapshot"].map(|key| (key.to_owned(), Value::Null))),
        };
        let Ok(family) = Family::of(moment.state, &rollout.key) else { return plan };
        let snapshots = moment.state.table(family.placement.kinds().policy_snapshot);
        if snapshots.feed.has_data() && snapshots.children(&rollout.key).all(|record| Gap::in_record(record).is_none())
        {
            match policy_snapshot::decide(&family) {
                Ok(policy) => {
                    plan.fields["policySnapshot"] = json!(policy);
                    if !family.placement.meta.is_deleting() {
                        plan.writes = policy.writes;
                    }
                }
                Err(why) => drop(plan.fields.insert("policySnapshotError".to_owned(), why.into())),
            }
        }
        if family.gaps.is_empty() {
            let decision = Decision::of(&family, tried(family.placement.budget(), what_if), moment.now);
            plan.fields["rollout"] = figures(&decision);
            plan.writes.extend(rollout_writes::for_pass(&family.placement, &decision, moment.now));
        }
        plan
    }

    fn forecast(&self, moment: Moment, rollout: &RolloutRef, what_if: WhatIf) -> Option<Forecast> {
        let analysis = Analysis::of(moment, rollout).ok().filter(|analysis| analysis.family.gaps.is_empty())?;
        if analysis.family.placement.is_external() {
            run_forecast::of(&analysis)
        } else {
            Some(forecast::run(&analysis, tried(analysis.own_budget(), what_if)))
        }
    }

    fn settings(&self, state: &State, rollout: &RolloutRef) -> WhatIf {
        let Some(family) = Family::of(state, &rollout.key).ok().filter(|family| !family.placement.is_external()) else {
            return WhatIf::default();
        };
        let budget = match pause::pause_state(&family.placement) {
            Ok(PauseState::Paused { budget, .. }) => budget,
            _ => family.placement.budget(),
        };
        WhatIf {
            max_unavailable: Some(budget.max_unavailable),
            max_surge: Some(budget.max_surge),
            wait_seconds: Some(budget.unavailable_period),
            partition: None,
        }
    }

    fn needs(&self, moment: Moment, rollout: &RolloutRef, part: &Part) -> Vec<Query> {
        match part {
            Part::Work(binding) => works::needs(moment.state, rollout, binding).into_iter().collect(),
            Part::Versions | Part::Changes(_) => revisions::comparison_needs(moment.state, rollout),
            Part::History => vec![revisions::policies(rollout)],
        }
    }

    fn versions(&self, moment: Moment, rollout: &RolloutRef, opened: &[&Table]) -> Versions {
        Family::of(moment.state, &rollout.key)
            .map_or(Versions::new("snapshot", &[]), |family| revisions::versions(&family, opened, moment.now))
    }

    fn work(&self, moment: Moment, rollout: &RolloutRef, binding: &Name, opened: &[&Table]) -> WorkDetail {
        works::detail(moment, rollout, binding, Table::first(opened))
    }

    fn changes(&self, moment: Moment, rollout: &RolloutRef, from: Option<&Name>, opened: &[&Table]) -> Page {
        let page =
            Family::of(moment.state, &rollout.key).map(|family| revisions::changes(&family, from, opened, moment.now));
        page.unwrap_or_else(|gap| wording::gap::page(&[gap]))
    }

    fn history(&self, moment: Moment, rollout: &RolloutRef, opened: &[&Table]) -> Page {
        let page = Family::of(moment.state, &rollout.key)
            .map(|family| revisions::history(&family, Table::first(opened), moment.now));
        page.unwrap_or_else(|gap| wording::gap::page(&[gap]))
    }

    fn target(&self, moment: Moment, rollout: &RolloutRef, binding: &Name) -> Option<TargetDetail> {
        explain::detail::of(moment, rollout, binding)
    }

    fn control(&self) -> &'static dyn Control {
        &Placements
    }

    fn rehearsals(&self) -> &'static dyn Rehearsals {
        &super::rehearse::Placements
    }

    fn releases(&self) -> &'static dyn Releases {
        &Snapshots
    }

    fn clusters(&self) -> Option<&'static dyn Clusters> {
        Some(&MemberClusters)
    }

    fn staged_runs(&self, state: &State, rollout: &RolloutRef) -> Option<&'static dyn StagedRuns> {
        let placement = state.get::<Placement>(rollout.kind.kind(), &rollout.key)?;
        placement.is_external().then_some(&UpdateRuns)
    }

    fn own_loop(&self) -> Option<&'static dyn OwnLoop> {
        Some(&KubeFleet)
    }
}

impl OwnLoop for KubeFleet {
    fn name(&self) -> &'static str {
        "kubefleet"
    }

    fn changes_what_runs(&self, write: &Write) -> Option<bool> {
        super::decide::effect::changes_what_runs(write)
    }
}

/// The `rollout` key of `plan`.
fn figures(decision: &Decision) -> Value {
    let categories: BTreeMap<_, Vec<_>> = Category::ALL
        .into_iter()
        .map(|category| (category, decision.members(category).map(ClassifiedBinding::name).collect()))
        .collect();
    json!({
        "target": decision.target, "maxUnavailable": decision.max_unavailable, "maxSurge": decision.max_surge,
        "maxToRemove": decision.max_to_remove, "maxToAdd": decision.max_to_add, "waitSeconds": decision.wait_seconds,
        "gate": decision.gate.as_ref().map(Gate::code), "needRoll": decision.needs_roll(),
        "picked": decision.picked().map(ClassifiedBinding::name).collect::<Vec<_>>(), "stale": decision.stale().map(ClassifiedBinding::name).collect::<Vec<_>>(),
        "categories": categories,
    })
}

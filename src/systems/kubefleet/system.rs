//! KubeFleet in the shared vocabulary.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::explain::{causes, edits, jobs, partial};
use super::{
    act,
    act::{new_run, pause, pause::PauseState},
    decide::{
        policy_snapshot,
        rolling_update::{Category, ClassifiedBinding, Decision, Gate},
        rollout_writes,
    },
    explain,
    explain::{analysis::Analysis, forecast, revisions, run_forecast, targets, works},
};
use crate::rollout::Scrutiny;
use crate::rollout::Summary;
use crate::rollout::history::{History, KeptRevision, Undoing};
use crate::{
    api::{
        Kind, Name, Problem, Query, Record, RolloutRef, Time, Write,
        kubefleet::{Binding, Budget, Identity, Kinds, Placement, condition, staged::approval_kind},
        pause::Pause,
    },
    page::Page,
    rollout::{
        Action, ClusterStatus, DriftReport, Forecast, Moment, Part, Pick, PlanReport, PreviousManifests, Proposal,
        Report, Request, System, TargetDetail, Versions, WakeUp, WhatIf, WorkDetail, problem, wording,
    },
    state::{Gap, State, Table, kubefleet::Family},
};

pub struct KubeFleet;

fn tried(budget: Budget, what_if: WhatIf) -> Budget {
    Budget {
        max_unavailable: what_if.max_unavailable.unwrap_or(budget.max_unavailable),
        max_surge: what_if.max_surge.unwrap_or(budget.max_surge),
        unavailable_period: what_if.wait_seconds.unwrap_or(budget.unavailable_period),
    }
}

impl System for KubeFleet {
    fn assess(&self, moment: Moment, rollout: &RolloutRef) -> Report {
        targets::report(moment, rollout)
    }

    fn own_evidence(&self, moment: Moment, summary: &Summary, scrutiny: Scrutiny) -> Vec<Query> {
        let Ok(family) = Family::of(moment.state, &summary.rollout.key) else { return Vec::new() };
        // Only the objects can tell an edit that waits for its snapshot from one that was undone.
        let marked = family.latest.and_then(|latest| latest.change_detected());
        let may_be_undone = marked.is_some_and(|at| moment.now < explain::analysis::mark_expiry(at, moment));
        let objects = (scrutiny == Scrutiny::Close || may_be_undone).then(|| edits::needs(&family));
        let works = jobs::needs(&family).or_else(|| causes::removal::needs(&family));
        let others = works.into_iter().chain(partial::needs(&family)).chain(causes::overrides::needs(&family));
        objects.into_iter().flatten().chain(others).collect()
    }

    fn pause(&self, state: &State, rollout: &RolloutRef) -> Option<Pause> {
        let placement = state.get::<Placement>(rollout.kind.kind(), &rollout.key)?;
        let own = Pause::read(rollout.kind.kind(), &placement.meta).ok().flatten();
        if own.is_some() || !placement.is_external() {
            own
        } else {
            act::staged::pause_of(Family::of(state, &rollout.key).ok()?.run()?)
        }
    }

    fn can_be_held(&self, state: &State, rollout: &RolloutRef) -> bool {
        Family::of(state, &rollout.key).is_ok_and(|family| {
            !family.placement.is_external()
                || family.run_gap().is_some()
                || family.run().is_some_and(|run| !run.is_over())
        })
    }

    fn picks(&self, moment: Moment, rollout: &RolloutRef, clusters: &[Name]) -> Vec<Pick> {
        let Ok(family) = Family::of(moment.state, &rollout.key) else { return Vec::new() };
        explain::pick::of(&family, clusters, moment.now)
    }

    fn history_needs(&self, _: &State, rollout: &RolloutRef) -> Option<Query> {
        Some(revisions::snapshots(rollout))
    }

    fn kept_revisions(&self, moment: Moment, rollout: &RolloutRef, records: &[Record]) -> Vec<KeptRevision> {
        Analysis::of(moment, rollout).map(|analysis| revisions::kept(&analysis, records)).unwrap_or_default()
    }

    fn undo_needs(&self, _: &State, _: &RolloutRef, undoing: &Undoing) -> Vec<Query> {
        act::undo::needs(undoing)
    }

    fn undo(
        &self,
        state: &State,
        rollout: &RolloutRef,
        undoing: &Undoing,
        request: &Request,
    ) -> Result<Proposal, Problem> {
        act::undo::propose(&Family::of(state, &rollout.key).map_err(|gap| problem(&gap))?, undoing, request)
    }

    fn action_evidence(&self, state: &State, rollout: &RolloutRef, action: &Action) -> Vec<Query> {
        if !self.takes_runs(state, rollout) {
            return Vec::new();
        }
        let to_start = matches!(action, Action::Start { .. }).then(|| new_run::start_needs(&rollout.key));
        to_start.into_iter().flatten().chain([new_run::run_schema(&rollout.key)]).collect()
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

    fn own_loop(&self) -> Option<&'static str> {
        Some("kubefleet")
    }

    fn forecast(&self, moment: Moment, rollout: &RolloutRef, what_if: WhatIf) -> Option<Forecast> {
        let analysis = Analysis::of(moment, rollout).ok().filter(|analysis| analysis.family.gaps.is_empty())?;
        if analysis.family.placement.is_external() {
            run_forecast::of(&analysis)
        } else {
            Some(forecast::run(&analysis, tried(analysis.own_budget(), what_if)))
        }
    }

    fn changes_what_runs(&self, write: &Write) -> Option<bool> {
        super::decide::effect::changes_what_runs(write)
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
            Part::History => vec![revisions::policies(rollout), revisions::snapshots(rollout)],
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
        let snapshots = Table::first(opened.get(1..).unwrap_or_default());
        let records: Vec<_> = snapshots.records().cloned().collect();
        let kept = || History::new(&self.report(moment, rollout), self.kept_revisions(moment, rollout, &records));
        let kept = snapshots.feed.gap(revisions::snapshots(rollout).kind).map_or_else(|| Ok(kept()), Err);
        let page = Family::of(moment.state, &rollout.key)
            .map(|family| revisions::history(&family, kept, Table::first(opened), moment.now));
        page.unwrap_or_else(|gap| wording::gap::page(&[gap]))
    }

    fn target(&self, moment: Moment, rollout: &RolloutRef, binding: &Name) -> Option<TargetDetail> {
        explain::detail::of(moment, rollout, binding)
    }

    fn takes_runs(&self, state: &State, rollout: &RolloutRef) -> bool {
        state.get::<Placement>(rollout.kind.kind(), &rollout.key).is_some_and(|placement| placement.is_external())
    }

    fn run(&self, moment: Moment, rollout: &RolloutRef) -> Option<Page> {
        explain::stages::page(&Analysis::of(moment, rollout).ok()?)
    }

    fn latest_revision(&self, state: &State, rollout: &RolloutRef) -> Option<String> {
        let family = Family::of(state, &rollout.key).ok()?;
        Some(
            family
                .overrides()
                .iter()
                .fold(family.latest?.meta.name.to_string(), |all, snapshot| format!("{all} {}", snapshot.meta.key())),
        )
    }

    fn drift(&self, moment: Moment, rollout: &RolloutRef) -> Option<DriftReport> {
        Some(explain::drift::report(moment, rollout))
    }

    fn cluster_kind(&self) -> Option<Kind> {
        Some(Kind::MemberCluster)
    }

    fn cluster_status(&self, record: &Record, now: Time) -> ClusterStatus {
        explain::cluster::status(record, now)
    }

    fn clusters_gap(&self, state: &State) -> Option<Gap> {
        state
            .feed(Kind::MemberCluster)
            .gap(Kind::MemberCluster)
            .filter(|_| state.feed(Kind::ClusterPlacement).has_data())
    }

    fn unavailable_workloads(&self, state: &State, rollout: &RolloutRef, cluster: &Name) -> Vec<Identity> {
        let bindings = state
            .children::<Binding>(Kinds::of(&rollout.key).binding, &rollout.key)
            .filter(|binding| binding.cluster() == cluster);
        let failed = bindings.flat_map(|binding| &binding.status.failed_placements);
        failed
            .filter(|failed| failed.condition.name == condition::AVAILABLE)
            .map(|failed| failed.identity.clone())
            .collect()
    }

    fn revisions(&self, rollout: &RolloutRef) -> Option<Query> {
        Some(revisions::snapshots(rollout))
    }

    fn previous_manifests(&self, state: &State, rollout: &RolloutRef, records: &[Record]) -> Option<PreviousManifests> {
        revisions::previous_manifests(&Family::of(state, &rollout.key).ok()?, records)
    }

    fn writes_of_a_step(&self, state: &State, rollout: &RolloutRef) -> Vec<Write> {
        let Ok(family) = Family::of(state, &rollout.key) else { return Vec::new() };
        if family.placement.is_external() {
            // Rights are checked before existence, so any name will do.
            return vec![Write::patch_status(
                approval_kind(&rollout.key),
                &family.placement.meta,
                json!({}),
                "approve",
            )];
        }
        Vec::from_iter(
            family.bindings.first().map(|binding| Write::patch(binding.kind(), &binding.meta, json!({}), "step")),
        )
    }

    fn wake_up(&self, state: &State, rollout: &RolloutRef, cluster: &Name, overdue: bool, now: Time) -> WakeUp {
        Family::of(state, &rollout.key)
            .map_or(WakeUp::NotNeeded, |family| pause::wake_up(&family, cluster, overdue, now))
    }

    fn propose(&self, state: &State, rollout: &RolloutRef, request: &Request) -> Result<Proposal, Problem> {
        let family = Family::of(state, &rollout.key).map_err(|gap| problem(&gap))?;
        // A placement that was paused and then made External still has our annotation to clear.
        let leftover = request.action == Action::Resume
            && matches!(pause::pause_state(&family.placement), Ok(PauseState::Overridden(_)));
        if family.placement.is_external() && !leftover {
            return match (family.run_gap(), &request.action) {
                (Some(gap), _) => Err(problem(&gap)),
                (None, Action::Start { strategy, revision }) => new_run::start(&family, strategy, *revision, request),
                (None, _) => act::staged::propose(&family, request),
            };
        }
        let moves_clusters = matches!(request.action, Action::Step(_) | Action::Resume)
            && matches!(pause::pause_state(&family.placement), Ok(PauseState::Paused { .. }));
        let moment = Moment { state, now: request.now, stuck_after: 0 };
        // Until then, the latest snapshot can be the very release that someone has just taken back.
        if let Some(edit) =
            Analysis::of(moment, rollout).ok().filter(|_| moves_clusters).and_then(|analysis| analysis.pending_edit())
        {
            let summary = format!("Nothing can move in {rollout} yet: {edit}");
            let proposal = Proposal::new(family.placement.kinds().placement, &family.placement.meta, summary);
            return Ok(Proposal { waits_for: Some(edit), ..proposal });
        }
        // A write to a binding must name every override, so a guess will not do.
        let mut family = family;
        family.gaps.extend(
            state
                .feed(Kind::ClusterOverrideSnapshot)
                .gap(Kind::ClusterOverrideSnapshot)
                .filter(|_| family.shows_no_cluster_override()),
        );
        match family.gaps.first() {
            Some(gap) if matches!(request.action, Action::Step(_)) => Err(problem(gap)),
            _ => pause::propose(&family, request),
        }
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

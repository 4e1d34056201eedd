//! Karmada in the shared vocabulary.

use serde_json::{Map, Value, json};

use super::decide::delivery;
use super::{
    act::{pause, undo},
    decide::deschedule::{Decision, Ineligible},
    explain::{analysis::Analysis, history, override_edits, pages, pick, report, unbound, works},
};
use crate::rollout::{
    Phase, Pick, Summary,
    history::{KeptRevision, MemberHistory, Undoing},
};
use crate::{api::karmada::TEMPLATE_KINDS, rollout::Scrutiny};
use crate::{
    api::{
        ConditionStatus, Kind, Meta, Name, Problem, Query, Record, RolloutRef, Time,
        karmada::{BINDING_KINDS, Binding, Cluster},
    },
    page::Page,
    rollout::{
        ClusterHealth, ClusterStatus, Forecast, Moment, Part, PlanReport, Proposal, Report, Request, System,
        TargetDetail, Versions, Wave, WhatIf, WorkDetail, problem, wording,
    },
    state::{State, Table, karmada::Family},
};

pub struct Karmada;

impl System for Karmada {
    fn assess(&self, moment: Moment, rollout: &RolloutRef) -> Report {
        match Analysis::of(moment, rollout) {
            Ok(analysis) => report::report(&analysis),
            Err(gap) => unbound::report(moment, rollout, gap),
        }
    }

    fn own_evidence(&self, moment: Moment, summary: &Summary, scrutiny: Scrutiny) -> Vec<Query> {
        let rollout = &summary.rollout;
        if summary.phase == Phase::Complete && scrutiny == Scrutiny::Glance {
            return Vec::new();
        }
        let Ok(analysis) = Analysis::of(moment, rollout) else { return Vec::new() };
        let mut queries = Vec::from_iter(analysis.is_late().then(|| Query::events_about(&rollout.key)));
        let template = analysis.family.template_query();
        if scrutiny == Scrutiny::Close && !TEMPLATE_KINDS.contains(&template.kind) {
            queries.extend([template, delivery::whole_works(analysis.binding)]);
        }
        queries
    }

    fn plan(&self, moment: Moment, rollout: &RolloutRef, _: WhatIf) -> PlanReport {
        let fields = |deschedule| Map::from_iter([("deschedule".to_owned(), deschedule)]);
        let Ok(family) = Family::of(moment.state, &rollout.key) else {
            return PlanReport { writes: Vec::new(), fields: fields(Value::Null) };
        };
        let decision = Decision::of(&family, moment.now);
        let deschedule = json!({
            "eligible": decision.ineligible.is_none(),
            "whyNot": decision.ineligible.map(Ineligible::words),
            "suspended": decision.suspended,
            "clusters": decision.rows,
        });
        PlanReport { writes: decision.write(family.binding).into_iter().collect(), fields: fields(deschedule) }
    }

    fn forecast(&self, moment: Moment, rollout: &RolloutRef, _: WhatIf) -> Option<Forecast> {
        let order = Analysis::of(moment, rollout).ok()?.step_order;
        let waves: Vec<_> = order.into_iter().map(|name| Wave { starts: None, targets: vec![name.clone()] }).collect();
        (!waves.is_empty()).then(|| Forecast {
            waves,
            eta: None,
            basis: "paused: each step releases one cluster".to_owned(),
        })
    }

    fn needs(&self, moment: Moment, rollout: &RolloutRef, part: &Part) -> Vec<Query> {
        match part {
            Part::Work(cluster) => vec![works::needs(moment.state, rollout, cluster)],
            Part::Versions => {
                Analysis::of(moment, rollout).map(|analysis| pages::version_needs(&analysis)).unwrap_or_default()
            }
            Part::Changes(_) => {
                Analysis::of(moment, rollout).map(|analysis| override_edits::needs(&[&analysis])).unwrap_or_default()
            }
            Part::History => Vec::new(),
        }
    }

    fn versions(&self, moment: Moment, rollout: &RolloutRef, opened: &[&Table]) -> Versions {
        Analysis::of(moment, rollout).map(|analysis| pages::versions(&analysis, opened)).unwrap_or_default()
    }

    fn work(&self, moment: Moment, rollout: &RolloutRef, cluster: &Name, opened: &[&Table]) -> WorkDetail {
        match Analysis::of(moment, rollout) {
            Ok(analysis) => works::detail(&analysis, cluster, Table::first(opened)),
            Err(gap) => WorkDetail { gaps: vec![gap], ..WorkDetail::default() },
        }
    }

    fn changes(&self, moment: Moment, rollout: &RolloutRef, from: Option<&Name>, opened: &[&Table]) -> Page {
        Analysis::of(moment, rollout)
            .map_or_else(|gap| wording::gap::page(&[gap]), |analysis| pages::changes(&analysis, from, opened))
    }

    fn history(&self, moment: Moment, rollout: &RolloutRef, _: &[&Table]) -> Page {
        Analysis::of(moment, rollout)
            .map_or_else(|gap| wording::gap::page(&[gap]), |analysis| pages::history(&analysis))
    }

    fn target(&self, moment: Moment, rollout: &RolloutRef, cluster: &Name) -> Option<TargetDetail> {
        works::target(&Analysis::of(moment, rollout).ok()?, cluster)
    }

    fn cluster_kind(&self) -> Option<Kind> {
        Some(Kind::KarmadaCluster)
    }

    fn cluster_status(&self, record: &Record, _: Time) -> ClusterStatus {
        let health = match record
            .as_model::<Cluster>()
            .map(|cluster| cluster.status.conditions.get("Ready").map(|ready| ready.status))
        {
            Some(Some(ConditionStatus::True)) => ClusterHealth::Ready,
            Some(Some(ConditionStatus::False)) => ClusterHealth::NotReady,
            Some(_) => ClusterHealth::Unknown,
            None => ClusterHealth::Unreadable,
        };
        let labels = record.meta().labels.iter().map(|(key, value)| (key.clone(), value.clone())).collect();
        ClusterStatus { health, labels, ..ClusterStatus::default() }
    }

    fn holder<'a>(&self, state: &'a State, rollout: &RolloutRef) -> Option<(Kind, &'a Meta)> {
        Family::of(state, &rollout.key).ok()?.policy.map(|policy| (policy.kind(), &policy.meta))
    }

    fn can_be_held(&self, state: &State, rollout: &RolloutRef) -> bool {
        Family::of(state, &rollout.key).is_ok_and(|family| family.binding.policy().is_some())
    }

    fn picks(&self, moment: Moment, rollout: &RolloutRef, clusters: &[Name]) -> Vec<Pick> {
        let Ok(analysis) = Analysis::of(moment, rollout) else { return Vec::new() };
        clusters.iter().map(|cluster| pick::of(&analysis, cluster)).collect()
    }

    fn history_needs(&self, state: &State, rollout: &RolloutRef) -> Option<Query> {
        pages::template(&Family::of(state, &rollout.key).ok()?)
    }

    fn kept_revisions(&self, _: Moment, _: &RolloutRef, records: &[Record]) -> Vec<KeptRevision> {
        records.iter().filter_map(history::of_template).collect()
    }

    fn keeps_revisions(&self) -> bool {
        false
    }

    fn member_history(&self, moment: Moment, rollout: &RolloutRef) -> Result<Option<MemberHistory>, Problem> {
        history::whereabouts(&Analysis::of(moment, rollout).map_err(|gap| problem(&gap))?).map(Some)
    }

    fn member_revisions(&self, moment: Moment, rollout: &RolloutRef, records: &[Record]) -> Vec<KeptRevision> {
        Family::of(moment.state, &rollout.key).map(|family| history::of_member(&family, records)).unwrap_or_default()
    }

    fn undo_needs(&self, state: &State, rollout: &RolloutRef, _: &Undoing) -> Vec<Query> {
        self.history_needs(state, rollout).into_iter().collect()
    }

    fn undo(&self, state: &State, rollout: &RolloutRef, undoing: &Undoing, _: &Request) -> Result<Proposal, Problem> {
        undo::propose(&Family::of(state, &rollout.key).map_err(|gap| problem(&gap))?, undoing)
    }

    /// A cluster-wide policy holds bindings in every namespace.
    fn action_needs(&self, state: &State, rollout: &RolloutRef) -> Vec<Query> {
        let policy = state.get::<Binding>(rollout.kind.kind(), &rollout.key).and_then(|binding| binding.policy());
        if policy.is_some_and(|policy| !policy.is_namespaced()) {
            BINDING_KINDS.map(Query::all).to_vec()
        } else {
            Vec::new()
        }
    }

    fn propose(&self, state: &State, rollout: &RolloutRef, request: &Request) -> Result<Proposal, Problem> {
        pause::propose(&Family::of(state, &rollout.key).map_err(|gap| problem(&gap))?, request)
    }
}

//! Karmada in the shared vocabulary.

use serde_json::{Map, Value, json};

use super::{
    act::pause,
    decide::deschedule::{Decision, Ineligible},
    explain::{analysis::Analysis, pages, report},
};
use crate::{
    api::{
        ConditionStatus, Kind, Name, Problem, Query, Record, RolloutRef, Time,
        karmada::{BINDING_KINDS, Binding, Cluster, rollout},
    },
    page::{Page, Part},
    rollout::{
        ClusterHealth, ClusterStatus, Forecast, Moment, PlanReport, Proposal, Report, Request, System, Wave, WhatIf,
        problem,
    },
    state::{State, Table, karmada::Family},
};

pub struct Karmada;

impl System for Karmada {
    fn report(&self, moment: Moment, rollout: &RolloutRef) -> Report {
        match Analysis::of(moment, rollout) {
            Ok(analysis) => report::report(&analysis),
            Err(gap) => Report::unknown(rollout, &[gap]),
        }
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

    fn needs(&self, state: &State, rollout: &RolloutRef, part: &Part) -> Vec<Query> {
        pages::needs(state, rollout, part)
    }

    fn page(&self, moment: Moment, rollout: &RolloutRef, part: &Part, opened: &[&Table]) -> Page {
        pages::page(moment, rollout, part, opened)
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

    fn placements<'a>(&self, state: &'a State) -> Box<dyn Iterator<Item = (&'a Name, RolloutRef)> + 'a> {
        let bindings = BINDING_KINDS.into_iter().flat_map(|kind| state.all::<Binding>(kind));
        Box::new(
            bindings.flat_map(|binding| {
                binding.spec.clusters.iter().map(|share| (&share.name, rollout(binding.meta.key())))
            }),
        )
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

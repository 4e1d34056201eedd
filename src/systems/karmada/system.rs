//! Karmada in the shared vocabulary.

use serde_json::{Map, Value, json};

use super::{
    act::pause,
    decide::deschedule::{Decision, Ineligible},
    explain::{analysis::Analysis, pages, report},
};
use crate::{
    api::{Problem, Query, RolloutRef},
    page::{Page, Part},
    rollout::{Forecast, Moment, PlanReport, Proposal, Report, Request, System, Wave, WhatIf, problem},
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

    /// Karmada dispatches to every cluster at once, so there is no budget to vary.
    fn settings(&self, _: &State, _: &RolloutRef) -> WhatIf {
        WhatIf::default()
    }

    fn needs(&self, state: &State, rollout: &RolloutRef, part: &Part) -> Vec<Query> {
        pages::needs(state, rollout, part)
    }

    fn page(&self, moment: Moment, rollout: &RolloutRef, part: &Part, opened: &[&Table]) -> Page {
        pages::page(moment, rollout, part, opened)
    }

    fn propose(&self, state: &State, rollout: &RolloutRef, request: &Request) -> Result<Proposal, Problem> {
        pause::propose(&Family::of(state, &rollout.key).map_err(|gap| problem(&gap))?, request)
    }
}

//! Kruise in the shared vocabulary.

use super::{
    Moment, PlanReport, System, WhatIf,
    page::{Page, Part},
    report::{Forecast, Report},
};
use crate::{
    api::{Problem, Query, RolloutRef},
    reconcile::action::{Proposal, Request},
    state::{State, Table},
};

pub struct Kruise;

impl System for Kruise {
    fn report(&self, _: Moment, rollout: &RolloutRef) -> Report {
        Report::unknown(rollout, &[])
    }
    fn plan(&self, _: Moment, _: &RolloutRef, _: WhatIf) -> PlanReport {
        PlanReport::default()
    }
    fn forecast(&self, _: Moment, _: &RolloutRef, _: WhatIf) -> Option<Forecast> {
        None
    }
    fn settings(&self, _: &State, _: &RolloutRef) -> WhatIf {
        WhatIf::default()
    }
    fn needs(&self, _: &State, _: &RolloutRef, _: &Part) -> Vec<Query> {
        Vec::new()
    }
    fn page(&self, _: Moment, _: &RolloutRef, _: &Part, _: &[&Table]) -> Page {
        Page::default()
    }
    fn propose(&self, _: &State, _: &RolloutRef, _: &Request) -> Result<Proposal, Problem> {
        Err(Problem::new("not supported yet", ""))
    }
}

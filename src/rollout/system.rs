//! What the decisions mean to a person. The screens and the commands render the same reports.

use serde_json::{Map, Value};

use super::{Forecast, Proposal, Report, Request};
use crate::{
    api::{Amount, Problem, Query, RolloutRef, Time, Write},
    page::{Line, Page, Part},
    state::{State, Table},
};

/// The state at one moment, with what a reading of it depends on.
#[derive(Debug, Clone, Copy)]
pub struct Moment<'a> {
    pub state: &'a State,
    pub now: Time,
    /// Seconds without progress after which a rollout counts as stuck.
    pub stuck_after: i64,
}

/// Settings to try in place of a rollout's own. Nothing is written.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct WhatIf {
    pub max_unavailable: Option<Amount>,
    pub max_surge: Option<Amount>,
    /// KubeFleet's `unavailablePeriodSeconds`, or a CloneSet's `minReadySeconds`.
    pub wait_seconds: Option<i64>,
    pub partition: Option<Amount>,
}

/// An item of `rollscope plan`.
#[derive(Debug, Clone, Default)]
pub struct PlanReport {
    pub writes: Vec<Write>,
    /// The system's own keys, such as `rollout`. A key whose data is missing is `null`.
    pub fields: Map<String, Value>,
}

/// What each of KubeFleet, Karmada and OpenKruise answers, so that nothing above branches by system.
pub trait System: Sync {
    fn report(&self, moment: Moment, rollout: &RolloutRef) -> Report;

    fn plan(&self, moment: Moment, rollout: &RolloutRef, what_if: WhatIf) -> PlanReport;

    /// Runs the real decision forward on a copy. `None` where the system has no waves to show.
    fn forecast(&self, moment: Moment, rollout: &RolloutRef, what_if: WhatIf) -> Option<Forecast>;

    /// The settings that a what-if can change, with their present values.
    fn settings(&self, state: &State, rollout: &RolloutRef) -> WhatIf;

    /// The full objects that a page needs. They are watched only while it is open.
    fn needs(&self, state: &State, rollout: &RolloutRef, part: &Part) -> Vec<Query>;

    /// `opened` has one table for each query of `needs`, in that order.
    fn page(&self, moment: Moment, rollout: &RolloutRef, part: &Part, opened: &[&Table]) -> Page;

    fn propose(&self, state: &State, rollout: &RolloutRef, request: &Request) -> Result<Proposal, Problem>;

    /// Changes whenever a step would ship something else. `None` where only the targets can tell.
    fn latest_revision(&self, _state: &State, _rollout: &RolloutRef) -> Option<String> {
        None
    }

    /// The staged run that drives it.
    fn run_page(&self, _moment: Moment, rollout: &RolloutRef) -> Page {
        Page::titled(Line::faint(format!("{rollout} is not driven by staged runs")))
    }
}

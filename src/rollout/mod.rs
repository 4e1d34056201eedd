//! What the three systems share: reports, causes, proposals and plans, and the words for them.

mod action;
pub mod clusters;
mod controller;
pub mod drift;
mod report;
pub mod shared_causes;
mod system;
pub mod timeline;
mod what_if;
pub mod wording;

pub use action::{Action, Proposal, Request, StepSize};
pub use controller::{Context, Controller, Plan, Task};
pub use report::{
    Cause, Counts, Forecast, Group, Mark, Next, Phase, Report, Severity, Summary, Target, TargetState, Wave,
    kubectl_get, problem,
};
pub use system::{Moment, PlanReport, System, WhatIf};

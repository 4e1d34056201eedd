//! What the three systems share: reports, causes, proposals and plans, and the words for them.

mod action;
pub mod budget;
mod cause;
mod cluster;
mod code;
mod controller;
mod drift;
pub mod member_pods;
pub mod pod_trouble;
mod report;
mod shared_causes;
mod system;
pub mod timeline;
mod what_if;
pub mod wording;

pub use action::{Action, Proposal, Request, StepSize};
pub use cause::{Cause, Severity, kubectl_get, problem};
pub use cluster::{ClusterHealth, ClusterStatus};
pub use code::{About, Code, Topic};
pub use controller::{Context, Controller, Plan, Task};
pub use drift::{DriftGroup, DriftReport, Drifted, Finding};
pub use report::{Counts, Forecast, Group, Mark, Next, Phase, Report, Summary, Target, TargetState, Verdict, Wave};
pub use shared_causes::{SharedCause, shared_causes};
pub use system::{Moment, PlanReport, PreviousManifests, System, WakeUp};
pub use what_if::WhatIf;

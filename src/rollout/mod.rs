//! What the three systems share: reports, causes, proposals and plans, and the words for them.

mod action;
pub mod activity;
pub mod budget;
mod cause;
pub mod cell;
mod cluster;
mod code;
pub mod content;
mod controller;
mod detail;
pub mod diagnosis;
mod drift;
pub mod history;
pub mod incident;
mod ledger_causes;
pub mod leftovers;
pub mod member_causes;
mod moment;
pub mod opening;
pub mod pod_tally;
pub mod pods;
pub mod promotion;
pub mod refusal;
pub mod rehearsal;
pub mod release;
mod report;
pub mod restore;
pub mod review;
mod shared_causes;
mod shipment;
mod system;
pub mod timeline;
pub mod versions;
mod what_if;
pub mod wording;

pub use action::{Action, Destination, FieldChange, Objection, Proposal, Request, StepSize, Subject, Wait};
pub use cause::{Cause, Severity, kubectl_events, kubectl_get, problem};
pub use cell::Cell;
pub use cluster::{ClusterHealth, ClusterStatus, Eviction, Pick};
pub use code::{About, Code, Topic};
pub use controller::{Context, Controller, Plan, Task};
pub use detail::{Check, FieldValues, Manifest, ManifestDrift, Outcome, TargetDetail, Trouble, WorkDetail};
pub use drift::{DriftGroup, DriftReport, Drifted, Finding};
pub use moment::Moment;
pub use report::{
    Awaited, Caveat, Counted, Counts, Forecast, Gate, GateState, Group, Mark, Next, Phase, Report, Stage, Summary,
    Target, TargetState, Verdict, Wave,
};
pub use shared_causes::{SharedCause, shared_causes};
pub use shipment::{Edits, Ingredient, Shipment, Source};
pub use system::{
    Clusters, Control, Escape, Evacuation, EvictionStep, Maintenance, MemberAnswer, MemberQuestion, OwnLoop, Part,
    PlanReport, Rehearsals, Releases, Replacement, RolloutCount, Shares, StagedRuns, System, UndoHold, Uptake, WakeUp,
};
pub use versions::{ManifestChange, RevisionContents, Version, Versions};
pub use what_if::WhatIf;

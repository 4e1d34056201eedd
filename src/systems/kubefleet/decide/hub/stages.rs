//! The stages of the hub. Each does the job of one controller of the stock hub agent.

use super::{
    early_exit::EarlyExit,
    kinds::{BINDINGS, OVERRIDES, PLACEMENTS},
    membership, overrides, placement_status, rollout, scheduler, snapshots, unsupported, works,
};
use crate::{
    api::{Key, Kind},
    rollout::{Context, Plan, Task},
    state::State,
};

pub struct Stage {
    pub name: &'static str,
    /// The kinds whose objects each have a task of this stage.
    pub subjects: &'static [Kind],
    pub plan: fn(&State, &Key, Context) -> Result<Plan, EarlyExit>,
}

impl Stage {
    pub fn task(&self, key: Key) -> Task {
        Task { stage: self.name, key }
    }
}

pub const JOIN: Stage = Stage { name: "join", subjects: &[Kind::MemberCluster], plan: membership::plan };
pub const OVERRIDE: Stage = Stage { name: "override", subjects: OVERRIDES, plan: overrides::plan };
pub const SNAPSHOT: Stage = Stage { name: "snapshot", subjects: PLACEMENTS, plan: snapshots::plan };
pub const SCHEDULE: Stage = Stage { name: "schedule", subjects: PLACEMENTS, plan: scheduler::plan };
pub const ROLLOUT: Stage = Stage { name: "rollout", subjects: PLACEMENTS, plan: rollout::plan };
pub const WORK: Stage = Stage { name: "work", subjects: BINDINGS, plan: works::plan };
pub const STATUS: Stage = Stage { name: "status", subjects: PLACEMENTS, plan: placement_status::plan };
pub const EVICTION: Stage = Stage { name: "eviction", subjects: &[Kind::Eviction], plan: super::evictions::plan };
pub const RUN: Stage =
    Stage { name: "staged-run", subjects: &[Kind::ClusterUpdateRun, Kind::UpdateRun], plan: unsupported::decline_run };
pub const STAGES: [Stage; 9] = [JOIN, OVERRIDE, SNAPSHOT, SCHEDULE, ROLLOUT, WORK, STATUS, EVICTION, RUN];

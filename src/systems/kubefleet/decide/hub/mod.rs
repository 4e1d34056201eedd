//! The hub's loops: from a placement to the Works of each cluster, and from their status back.

mod catalog;
mod edits;
mod hashed;
pub mod history;
mod hold;
mod manifest;
mod membership;
mod mistakes;
mod overrides;
mod placement_status;
mod resource_snapshot;
mod rolling;
mod scheduler;
mod selection;
mod snapshots;
mod triggers;
mod unsupported;
mod works;

use hold::Hold;

use crate::{
    api::{Discovery, Failure, Key, Kind, Query, Record, Write, kubefleet::*},
    rollout::{Context, Controller, Plan, Task},
    state::State,
};

#[derive(Debug, Default)]
pub struct Hub {}

struct Stage {
    name: &'static str,
    /// The kinds whose objects each have a task of this stage.
    subjects: &'static [Kind],
    plan: fn(&State, &Key, Context) -> Result<Plan, Hold>,
}

impl Stage {
    fn task(&self, key: Key) -> Task {
        Task { stage: self.name, key }
    }
}

const PLACEMENTS: &[Kind] = &[Kind::ClusterPlacement, Kind::Placement];
const BINDINGS: &[Kind] = &[Kind::ClusterBinding, Kind::Binding];
const OVERRIDES: &[Kind] = &[Kind::ClusterOverride, Kind::Override];

const JOIN: Stage = Stage { name: "join", subjects: &[Kind::MemberCluster], plan: membership::plan };
const OVERRIDE: Stage = Stage { name: "override", subjects: OVERRIDES, plan: overrides::plan };
const SNAPSHOT: Stage = Stage { name: "snapshot", subjects: PLACEMENTS, plan: snapshots::plan };
const SCHEDULE: Stage = Stage { name: "schedule", subjects: PLACEMENTS, plan: scheduler::plan };
const ROLLOUT: Stage = Stage { name: "rollout", subjects: PLACEMENTS, plan: rolling::plan };
const WORK: Stage = Stage { name: "work", subjects: BINDINGS, plan: works::plan };
const STATUS: Stage = Stage { name: "status", subjects: PLACEMENTS, plan: placement_status::plan };
const EVICTION: Stage = Stage { name: "eviction", subjects: &[Kind::Eviction], plan: unsupported::decline_eviction };
const RUN: Stage =
    Stage { name: "staged-run", subjects: &[Kind::ClusterUpdateRun, Kind::UpdateRun], plan: unsupported::decline_run };
const STAGES: [Stage; 9] = [JOIN, OVERRIDE, SNAPSHOT, SCHEDULE, ROLLOUT, WORK, STATUS, EVICTION, RUN];

const READ_IN_FULL: [Kind; 18] = [
    Kind::ClusterPlacement,
    Kind::Placement,
    Kind::ClusterPolicySnapshot,
    Kind::PolicySnapshot,
    Kind::ClusterResourceSnapshot,
    Kind::ResourceSnapshot,
    Kind::ClusterOverride,
    Kind::Override,
    Kind::ClusterOverrideSnapshot,
    Kind::OverrideSnapshot,
    Kind::MemberCluster,
    Kind::InternalMemberCluster,
    Kind::Namespace,
    Kind::Role,
    Kind::RoleBinding,
    Kind::Eviction,
    Kind::ClusterUpdateRun,
    Kind::UpdateRun,
];

fn placements(state: &State) -> impl Iterator<Item = &Placement> {
    PLACEMENTS.iter().flat_map(|kind| state.all::<Placement>(*kind)).map(|placement| &**placement)
}

impl Controller for Hub {
    fn queries(&self, state: &State, discovery: &Discovery) -> Vec<Query> {
        let mut kinds = catalog::selected_kinds(placements(state), discovery);
        kinds.extend(READ_IN_FULL);
        // These are the most numerous, and their summaries hold all that is read of them.
        let summaries = BINDINGS.iter().copied().chain([Kind::Work]).map(Query::all);
        kinds.into_iter().map(|kind| Query::all(kind).full()).chain(summaries).collect()
    }

    fn tasks(&self, state: &State) -> Vec<Task> {
        let mut tasks = Vec::new();
        for stage in &STAGES {
            let keys = stage.subjects.iter().flat_map(|kind| state.table(*kind).keys());
            tasks.extend(keys.map(|key| stage.task(key.clone())));
        }
        tasks
    }

    fn touched(&self, state: &State, old: Option<&Record>, new: Option<&Record>) -> Vec<Task> {
        triggers::tasks_after(state, old, new)
    }

    fn plan(&self, state: &State, task: &Task, context: Context) -> Plan {
        let Some(stage) = STAGES.iter().find(|stage| stage.name == task.stage) else { return Plan::default() };
        (stage.plan)(state, &task.key, context).unwrap_or_else(|hold| hold.after(Vec::new(), context.now))
    }

    fn on_failure(&self, state: &State, task: &Task, write: &Write, failure: &Failure, context: Context) -> Vec<Write> {
        if task.stage != WORK.name {
            return Vec::new();
        }
        Vec::from_iter(works::report_refusal(state, &task.key, write, failure, context.now))
    }
}

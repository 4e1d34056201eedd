//! The loop of `--reconcile kubefleet`: what it watches, and which stage plans each task.

use super::{
    kinds::{BINDINGS, OVERRIDES, PLACEMENTS, placements},
    overrides, placeable, placement_status,
    resource_snapshot::Pacing,
    snapshots,
    stages::{RUN, SNAPSHOT, STAGES, STATUS, WORK},
    triggers, works,
};
use crate::{
    api::{Discovery, Failure, Kind, Query, Record, Write},
    rollout::{Context, Controller, Plan, Task},
    state::State,
};

#[derive(Debug, Default)]
pub struct Hub {
    /// Another controller executes staged update runs, from the snapshots that this one takes. Only the demo has one.
    pub has_run_controller: bool,
    /// It counts only beside a run controller.
    pub pacing: Pacing,
}

const READ_IN_FULL: [&[Kind]; 8] = [
    PLACEMENTS,
    OVERRIDES,
    &overrides::SNAPSHOT_KINDS,
    &[Kind::ClusterPolicySnapshot, Kind::PolicySnapshot],
    &[Kind::ClusterResourceSnapshot, Kind::ResourceSnapshot],
    &[Kind::MemberCluster, Kind::InternalMemberCluster],
    &[Kind::Namespace, Kind::Role, Kind::RoleBinding],
    &[Kind::Eviction, Kind::DisruptionBudget, Kind::ClusterUpdateRun, Kind::UpdateRun],
];

impl Controller for Hub {
    fn queries(&self, state: &State, discovery: &Discovery) -> Vec<Query> {
        let mut kinds = placeable::selected_kinds(placements(state), discovery);
        kinds.extend(READ_IN_FULL.concat());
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
        let plan = match stage.name {
            _ if !self.has_run_controller => (stage.plan)(state, &task.key, context),
            name if name == RUN.name => return Plan::default(),
            name if name == SNAPSHOT.name => snapshots::plan_beside_runs(state, &task.key, context, self.pacing),
            name if name == STATUS.name => placement_status::plan_beside_runs(state, &task.key, context),
            _ => (stage.plan)(state, &task.key, context),
        };
        plan.unwrap_or_else(|exit| exit.into_plan(Vec::new(), context.now))
    }

    fn on_failure(&self, state: &State, task: &Task, write: &Write, failure: &Failure, context: Context) -> Vec<Write> {
        if task.stage != WORK.name {
            return Vec::new();
        }
        Vec::from_iter(works::report_refusal(state, &task.key, write, failure, context.now))
    }
}

//! A stand-in for KubeFleet's controller of staged update runs. The hub must serve both kinds of strategy.

mod next_run;
mod pass;
mod status;

pub use next_run::NextRun;

use crate::api::kubefleet::staged::strategy_kind;
use crate::{
    api::{
        Discovery, Key, Kind, Query, Record,
        kubefleet::{Kinds, staged},
    },
    rollout::{Context, Controller, Plan, Task},
    state::State,
};

const RUNS: [Kind; 2] = [Kind::ClusterUpdateRun, Kind::UpdateRun];

pub struct Runs;

fn task(key: Key) -> Task {
    Task { stage: "run", key }
}

impl Controller for Runs {
    fn queries(&self, _: &State, _: &Discovery) -> Vec<Query> {
        let whole = RUNS.into_iter().chain([false, true].map(strategy_kind)).map(|kind| Query::all(kind).full());
        let families =
            [Kinds::GLOBAL, Kinds::NAMESPACED].map(|kinds| [kinds.placement, kinds.resource_snapshot, kinds.binding]);
        let others = [
            Kind::ClusterApproval,
            Kind::Approval,
            Kind::MemberCluster,
            Kind::ClusterOverrideSnapshot,
            Kind::OverrideSnapshot,
        ];
        whole.chain(families.into_iter().flatten().chain(others).map(Query::all)).collect()
    }

    fn tasks(&self, state: &State) -> Vec<Task> {
        let runs = RUNS.into_iter().flat_map(|kind| state.all::<staged::UpdateRun>(kind));
        runs.filter(|run| !run.is_over()).map(|run| task(run.meta.key())).collect()
    }

    fn touched(&self, state: &State, old: Option<&Record>, new: Option<&Record>) -> Vec<Task> {
        match new.or(old).and_then(Record::parent) {
            Some(placement) => {
                state.table(staged::run_kind(&placement)).children(&placement).map(|run| task(run.key())).collect()
            }
            None => self.tasks(state),
        }
    }

    fn plan(&self, state: &State, task: &Task, context: Context) -> Plan {
        pass::plan(state, &task.key, context.now).unwrap_or_default()
    }
}

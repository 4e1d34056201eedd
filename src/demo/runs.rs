//! A stand-in for KubeFleet's controller of staged update runs. The hub must serve both kinds of strategy.

mod next_run;
mod pass;
mod status;

use std::collections::BTreeMap;

pub use next_run::NextRun;

use crate::api::kubefleet::staged::strategy_kind;
use crate::{
    api::{
        Discovery, Key, Kind, Query, Record,
        kubefleet::{Kinds, staged},
    },
    rollout::{Context, Controller, Plan, Task},
    state::State,
    systems::kubefleet::decide::hub::{Hub, Pacing},
};

const RUNS: [Kind; 2] = [Kind::ClusterUpdateRun, Kind::UpdateRun];

pub struct Runs {
    pub pacing: Pacing,
}

fn task(key: Key) -> Task {
    Task { stage: "run", key }
}

impl Controller for Runs {
    fn queries(&self, state: &State, discovery: &Discovery) -> Vec<Query> {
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
        let own = whole.chain(families.into_iter().flatten().chain(others).map(Query::all));
        let mut queries: BTreeMap<_, _> = own.map(|query| (query.kind, query)).collect();
        if self.pacing == Pacing::Stock {
            // A run then takes its own snapshot, so it reads what the hub's loop reads.
            let for_snapshots = Hub::default().queries(state, discovery).into_iter();
            queries.extend(for_snapshots.filter(|query| query.kind != Kind::Work).map(|query| (query.kind, query)));
        }
        queries.into_values().collect()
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
        pass::plan(state, &task.key, self.pacing, context).unwrap_or_default()
    }
}

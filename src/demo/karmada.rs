//! Stand-ins for Karmada's controllers, members and estimators.
//!
//! They propagate the kinds that the demo's application has. The hub must serve `Kind::Estimate`.

mod deployment;
mod detector;
mod execution;
mod members;
mod pass;
mod scheduler;
mod status;
#[cfg(test)]
mod tests;
mod works;

pub use execution::execute;
pub use members::MemberServers;
use pass::Pass;

use super::application::Application;
use crate::{
    api::{Discovery, Key, Kind, Query, Record, Time, Write, karmada::*},
    rollout::{Context, Controller, Plan, Task},
    state::State,
};

const KINDS: [Kind; 7] = [
    Kind::KarmadaPolicy,
    Kind::KarmadaOverride,
    Kind::KarmadaBinding,
    Kind::KarmadaWork,
    Kind::KarmadaCluster,
    Kind::Estimate,
    Kind::Namespace,
];
/// From a template to its Works.
const PROPAGATE: &str = "propagate";
/// From the Works back to their binding.
const GATHER: &str = "gather";

/// The controllers that only read and write the hub. Each task's key is that of a binding.
#[derive(Debug, Default)]
pub struct StandIns;

fn both(binding: Key) -> [Task; 2] {
    [Task { stage: PROPAGATE, key: binding.clone() }, Task { stage: GATHER, key: binding }]
}

/// The bindings of a namespace, with those that its templates may be about to get.
fn bindings_in<'a>(state: &'a State, namespace: &'a str) -> impl Iterator<Item = Key> + 'a {
    let templates = Application::kinds().into_iter().flat_map(|kind| state.table(kind).within(namespace));
    let wanted = templates.map(|template| binding_of(template.kind.name(), &template.key()));
    wanted.chain(state.table(Kind::KarmadaBinding).within(namespace).map(Record::key))
}

/// That is written to the status alone, and the Works come after it.
fn was_just_scheduled(old: Option<&Record>, new: Option<&Record>) -> bool {
    let time = |record: Option<&Record>| record?.as_model::<Binding>()?.status.last_scheduled_time;
    time(old) != time(new)
}

impl Controller for StandIns {
    fn queries(&self, _: &State, _: &Discovery) -> Vec<Query> {
        KINDS.into_iter().chain(Application::kinds()).map(|kind| Query::all(kind).full()).collect()
    }

    fn tasks(&self, state: &State) -> Vec<Task> {
        let policies = state.table(Kind::KarmadaPolicy).keys();
        policies.flat_map(|policy| bindings_in(state, &policy.namespace)).flat_map(both).collect()
    }

    fn touched(&self, state: &State, old: Option<&Record>, new: Option<&Record>) -> Vec<Task> {
        let Some(record) = new.or(old) else { return Vec::new() };
        let is_same_spec = old.zip(new).is_some_and(|(old, new)| old.meta().generation == new.meta().generation);
        let gather = |key| Task { stage: GATHER, key };
        match record.kind {
            Kind::KarmadaBinding if is_same_spec && !was_just_scheduled(old, new) => vec![gather(record.key())],
            Kind::KarmadaBinding => both(record.key()).to_vec(),
            Kind::Estimate => vec![gather(record.key())],
            Kind::KarmadaWork if is_same_spec => record.parent().map(gather).into_iter().collect(),
            Kind::KarmadaWork => record.parent().into_iter().flat_map(both).collect(),
            Kind::KarmadaPolicy | Kind::KarmadaOverride => {
                bindings_in(state, &record.meta().namespace).flat_map(both).collect()
            }
            Kind::KarmadaCluster | Kind::Namespace => self.tasks(state),
            template => vec![Task { stage: PROPAGATE, key: binding_of(template.name(), &record.key()) }],
        }
    }

    fn plan(&self, state: &State, task: &Task, context: Context) -> Plan {
        if task.stage == GATHER {
            return status::gather(state, &task.key, context.now);
        }
        let writes = match Pass::of(state, &task.key) {
            Some(pass) => propagate(&pass, context.now),
            None => detector::give_up(state, &task.key),
        };
        Plan { writes, ..Plan::default() }
    }
}

/// Each pass takes one step, whose watch event brings the next pass.
fn propagate(pass: &Pass, now: Time) -> Vec<Write> {
    if let Some(write) = detector::next_write(pass) {
        return vec![write];
    }
    let Some(binding) = pass.state.get::<Binding>(Kind::KarmadaBinding, pass.binding) else { return Vec::new() };
    match scheduler::next_write(pass, binding, now) {
        Some(write) => vec![write],
        None => works::writes(pass, binding),
    }
}

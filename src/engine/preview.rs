//! Plans what the loops would write now, from one read of the cluster and without a writer.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};

use super::{Loop, cache::is_rollout};
use crate::{
    api::{Change, Failure, Kind, Problem, RolloutRef, Time, command, next_step},
    cluster::{Freshness, Reader},
    rollout::{Context, Controller, Plan, Task},
    state::State,
};

/// A controller's queries depend on what it has read so far, so loading takes several rounds.
const MAX_ROUNDS: usize = 8;
const LISTS_AT_ONCE: usize = 8;

#[derive(Debug)]
pub struct Planned {
    /// The name of the loop.
    pub name: &'static str,
    pub task: Task,
    /// `None` for a task that belongs to no rollout, such as joining a cluster.
    pub rollout: Option<RolloutRef>,
    pub plan: Plan,
}

/// The plans that would write something or are blocked, for one rollout or for everything.
pub async fn preview(
    reader: &dyn Reader,
    loops: &[Loop],
    only: Option<&RolloutRef>,
    now: Time,
) -> Result<Vec<Planned>, Problem> {
    let discovery = reader.discover().await.map_err(|failure| unreadable("the server's kinds", &failure))?;
    let context = Context { now, discovery: &discovery, seed: 0 };
    let mut planned = Vec::new();
    for Loop { name, controller, .. } in loops {
        let state = load(reader, &**controller, context).await?;
        let mut rollouts = rollouts_by_task(&**controller, &state);
        for task in controller.tasks(&state) {
            let rollout = rollouts.remove(&task);
            if only.is_some() && only != rollout.as_ref() {
                continue;
            }
            let plan = controller.plan(&state, &task, context);
            if !plan.writes.is_empty() || plan.blocked.is_some() {
                planned.push(Planned { name, task, rollout, plan });
            }
        }
    }
    Ok(planned)
}

/// A rollout's tasks are those that its own object, or one of its bindings, triggers under its own key.
fn rollouts_by_task(controller: &dyn Controller, state: &State) -> BTreeMap<Task, RolloutRef> {
    let mut found = BTreeMap::new();
    for rollout in state.rollouts() {
        let bindings =
            [Kind::ClusterBinding, Kind::Binding].into_iter().flat_map(|kind| state.table(kind).children(&rollout.key));
        for record in state.record(rollout.kind.kind(), &rollout.key).into_iter().chain(bindings) {
            let tasks =
                controller.touched(state, None, Some(record)).into_iter().filter(|task| task.key == record.key());
            found.extend(tasks.map(|task| (task, rollout.clone())));
        }
    }
    found
}

async fn load(reader: &dyn Reader, controller: &dyn Controller, context: Context<'_>) -> Result<State, Problem> {
    let (mut state, mut asked) = (State::default(), BTreeMap::new());
    for _ in 0..MAX_ROUNDS {
        let mut queries = controller.queries(&state, context.discovery);
        queries.retain(|query| asked.insert(query.kind, query.clone()).as_ref() != Some(query));
        if queries.is_empty() {
            break;
        }
        let lists = stream::iter(queries)
            .map(|query| async move { (query.kind, reader.list(&query, Freshness::Cached).await) });
        for (kind, list) in lists.buffered(LISTS_AT_ONCE).collect::<Vec<_>>().await {
            let change = match list {
                Ok(records) => Change::Listed(records),
                Err(failure) if can_be_planned_around(&state, kind, &failure) => Change::Interrupted(failure),
                Err(failure) => return Err(unreadable(&kind.qualified(), &failure)),
            };
            state.apply(kind, change, context.now);
        }
    }
    Ok(state)
}

/// Whether planning can go on without this kind, so that the plans that need it report it. It cannot if the kind is a
/// rollout, or if an earlier, narrower list would be mistaken for the whole.
fn can_be_planned_around(state: &State, kind: Kind, failure: &Failure) -> bool {
    match failure {
        Failure::NotServed | Failure::NotInDump => true,
        Failure::Forbidden(_) => !is_rollout(kind) && !state.feed(kind).has_data(),
        _ => false,
    }
}

fn unreadable(what: &str, failure: &Failure) -> Problem {
    Problem::new(
        format!("cannot read {what}: {failure}"),
        next_step!["check the context, the connection and your rights with ", command!("kubectl auth can-i --list")],
    )
}

//! Plans what the loops would write now, from one read of the cluster and without a writer.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};

use super::{Loop, cache::is_rollout, ownership::rollout_of};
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
        for task in controller.tasks(&state) {
            let rollout = rollout_of(&**controller, &state, &task);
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

async fn load(reader: &dyn Reader, controller: &dyn Controller, context: Context<'_>) -> Result<State, Problem> {
    let mut state = State::default();
    let mut asked = BTreeMap::new();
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

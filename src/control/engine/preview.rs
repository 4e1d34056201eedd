//! What the loops would do now, from one reading and with no way to write.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};

use super::Loop;
use crate::{
    api::{Change, Failure, Key, Time},
    cluster::{Freshness, Reader},
    reconcile::{Context, Controller, Plan, Task},
    state::State,
};

/// What is read decides what else must be, but only a few times over.
const MOST_ROUNDS: usize = 8;
const LISTS_AT_ONCE: usize = 8;

#[derive(Debug)]
pub struct Planned {
    /// The name of the loop.
    pub name: &'static str,
    pub task: Task,
    pub plan: Plan,
}

/// The plans that would write something or are blocked, for the tasks with this key or for all.
pub async fn preview(
    reader: &dyn Reader,
    loops: &[Loop],
    key: Option<&Key>,
    now: Time,
) -> Result<Vec<Planned>, Failure> {
    let discovery = reader.discover().await?;
    let context = Context { now, discovery: &discovery, seed: 0 };
    let mut planned = Vec::new();
    for Loop { name, controller, .. } in loops {
        let state = load(reader, &**controller, context).await?;
        for task in controller.tasks(&state).into_iter().filter(|task| key.is_none_or(|key| task.key == *key)) {
            let plan = controller.plan(&state, &task, context);
            if !plan.writes.is_empty() || plan.blocked.is_some() {
                planned.push(Planned { name, task, plan });
            }
        }
    }
    Ok(planned)
}

async fn load(reader: &dyn Reader, controller: &dyn Controller, context: Context<'_>) -> Result<State, Failure> {
    let (mut state, mut asked) = (State::default(), BTreeMap::new());
    for _ in 0..MOST_ROUNDS {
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
                Err(failure @ (Failure::Unreachable(_) | Failure::Unauthorized(_))) => return Err(failure),
                // What an earlier, narrower query gave must not pass for the whole.
                Err(failure) if state.feed(kind).has_data() => return Err(failure),
                Err(failure) => Change::Interrupted(failure),
            };
            state.apply(kind, change, context.now);
        }
    }
    Ok(state)
}

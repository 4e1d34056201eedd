//! What every action reads first.

use crate::{
    api::{Change, Problem, Query, RolloutRef, Time},
    cluster::{Freshness, Reader},
    observe,
    state::{Scope, State},
    systems,
};

/// How long an updated target may be unready before an action calls the revision failing.
pub const STUCK_AFTER: i64 = 300;

pub async fn read(
    reader: &dyn Reader,
    rollout: &RolloutRef,
    freshness: Freshness,
    now: Time,
) -> Result<State, Problem> {
    let mut state = observe::load(reader, &Scope::One(rollout.clone()), freshness, now).await;
    observe::check_access(&state, &[rollout.kind])?;
    let more = systems::of(rollout).action_needs(&state, rollout);
    observe::load_into(&mut state, reader, &more, freshness, now).await;
    Ok(state)
}

pub async fn read_evidence(state: &mut State, reader: &dyn Reader, queries: Vec<Query>, now: Time) {
    let lists = futures::future::join_all(queries.iter().map(|query| reader.list(query, Freshness::Consistent))).await;
    for (query, list) in queries.into_iter().zip(lists) {
        state.evidence.entry(query).or_default().apply(list.map_or_else(Change::Interrupted, Change::Listed), now);
    }
}

//! Reads what an action needs, and asks the system what it would write.

use crate::{
    api::{Name, Problem, RolloutRef, Time},
    cluster::{Clock, Freshness, Reader},
    observe,
    rollout::{Action, Proposal, Request},
    state::{Scope, State},
    systems,
};

/// What an action would do. It takes no writer, so it works on a dump too.
pub async fn preview(
    reader: &dyn Reader,
    clock: &Clock,
    by: &str,
    rollout: &RolloutRef,
    action: &Action,
) -> Result<Proposal, Problem> {
    let state = read(reader, rollout, Freshness::Cached, clock.now()).await?;
    systems::of(rollout).propose(
        &state,
        rollout,
        &Request { action: action.clone(), by: by.to_owned(), id: new_id(), now: clock.now() },
    )
}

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

pub fn new_id() -> Name {
    format!("{:016x}", fastrand::u64(..)).into()
}

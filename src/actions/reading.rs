//! What every action reads first.

use std::time::Duration;

use crate::{
    api::{Change, Problem, Query, RolloutRef, Time, command, next_step, time},
    cluster::{Cluster, Freshness, Reader},
    observe,
    rollout::{Moment, Report},
    state::{Scope, State},
    systems,
};

/// How long an updated target may be unready before an action calls the revision failing.
pub const STUCK_AFTER: i64 = 300;
/// How long to wait for the controller to take an edit in. The stock hub snapshots within 30 s by default.
pub const SETTLE_SECONDS: i64 = 60;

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

/// Reads the rollout afresh, with its evidence, until `awaited` gives nothing or [`SETTLE_SECONDS`] pass.
/// Gives the last report, and what is still awaited.
pub async fn settle(
    cluster: &Cluster,
    rollout: &RolloutRef,
    stuck_after: i64,
    mut awaited: impl FnMut(Moment, &Report) -> Option<String>,
) -> (Report, Option<String>) {
    let (reader, clock, scope) = (&*cluster.reader, &cluster.clock, Scope::One(rollout.clone()));
    let deadline = time::after(clock.now(), SETTLE_SECONDS);
    loop {
        let now = clock.now();
        let state = observe::load_afresh(reader, &scope, now, stuck_after).await;
        let moment = Moment { state: &state, now, stuck_after };
        let report = systems::of(rollout).report(moment, rollout);
        let behind = awaited(moment, &report);
        if behind.is_none() || now >= deadline {
            return (report, behind);
        }
        clock.sleep(Duration::from_millis(500)).await;
    }
}

pub fn still_behind(rollout: &RolloutRef, what: &str) -> Problem {
    let controller = if rollout.kind.targets_clusters() { "the hub agent" } else { "the controller" };
    Problem::new(
        format!("nothing was written, as after {SETTLE_SECONDS}s {what}"),
        next_step![format!("check that {controller} is running, and see "), command!("rollscope why {}", rollout)],
    )
}

pub async fn read_evidence(state: &mut State, reader: &dyn Reader, queries: Vec<Query>, now: Time) {
    let lists = futures::future::join_all(queries.iter().map(|query| reader.list(query, Freshness::Consistent))).await;
    for (query, list) in queries.into_iter().zip(lists) {
        state.evidence.entry(query).or_default().apply(list.map_or_else(Change::Interrupted, Change::Listed), now);
    }
}

//! Reads that are made only for some rollouts: those in trouble, and one that is asked about by name.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;

use crate::{
    api::{Change, Query, RolloutRef, Time},
    cluster::{Freshness, Reader},
    rollout::{Moment, Scrutiny},
    state::{Scope, State},
    systems,
};

/// When a whole hub is in trouble, this many rollouts show why. More would only add to its load.
const MAX_ROLLOUTS: usize = 16;

pub fn scrutiny(scope: &Scope) -> Scrutiny {
    if matches!(scope, Scope::One(_)) { Scrutiny::Close } else { Scrutiny::Glance }
}

/// Which rollout wants which queries.
#[derive(Default)]
pub struct Wants(BTreeMap<RolloutRef, Vec<Query>>);

impl Wants {
    /// Says whether that is a change.
    pub fn set(&mut self, rollout: &RolloutRef, queries: Vec<Query>, scrutiny: Scrutiny) -> bool {
        let before = self.0.remove(rollout);
        if queries.is_empty() || (scrutiny == Scrutiny::Glance && self.0.len() >= MAX_ROLLOUTS) {
            return before.is_some();
        }
        let has_changed = before.as_ref() != Some(&queries);
        self.0.insert(rollout.clone(), queries);
        has_changed
    }

    pub fn queries(&self) -> BTreeSet<&Query> {
        self.0.values().flatten().collect()
    }

    pub fn rollouts<'a>(&'a self, query: &'a Query) -> impl Iterator<Item = &'a RolloutRef> {
        self.0.iter().filter(move |(_, queries)| queries.contains(query)).map(|(rollout, _)| rollout)
    }
}

/// The state with its evidence, for an answer that a lagging cache must not give.
pub async fn load_afresh(reader: &dyn Reader, scope: &Scope, now: Time, stuck_after: i64) -> State {
    let mut state = super::load(reader, scope, Freshness::Consistent, now).await;
    gather(&mut state, reader, scope, Freshness::Consistent, now, stuck_after).await;
    state
}

/// Reads the evidence once, for commands.
pub async fn gather(
    state: &mut State,
    reader: &dyn Reader,
    scope: &Scope,
    freshness: Freshness,
    now: Time,
    stuck_after: i64,
) {
    let scrutiny = scrutiny(scope);
    let mut wants = Wants::default();
    let moment = Moment { state, now, stuck_after };
    for rollout in &state.rollouts_in(scope) {
        let system = systems::of(rollout);
        wants.set(rollout, system.evidence(moment, &system.report(moment, rollout).summary, scrutiny), scrutiny);
    }
    let queries = wants.queries();
    let lists = join_all(queries.iter().map(|query| reader.list(query, freshness))).await;
    for (query, list) in queries.into_iter().zip(lists) {
        state
            .evidence
            .entry(query.clone())
            .or_default()
            .apply(list.map_or_else(Change::Interrupted, Change::Listed), now);
    }
}

//! Reads that are made only for some rollouts: those in trouble, and one that is asked about by name.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::future::join_all;

use super::{members, sources::Sources};
use crate::{
    api::{Change, Kind, Query, RolloutKind, RolloutRef, Time, member::Visit},
    cluster::Freshness,
    rollout::{Moment, RolloutCount},
    state::{Scope, State, Watched},
    systems,
};

/// When a whole hub is in trouble, this many rollouts show why. More would only add to its load.
const MAX_ROLLOUTS: usize = 32;
/// Up to this many rollouts of a kind, each is looked at as closely as if it had been named.
const FEW: usize = 16;

pub fn rollout_count(scope: &Scope, state: &State, kind: RolloutKind) -> RolloutCount {
    match scope {
        Scope::One(_) => RolloutCount::One,
        _ if state.table(kind.kind()).count() <= FEW => RolloutCount::Few,
        _ => RolloutCount::Many,
    }
}

/// Which rollout wants which queries.
#[derive(Default)]
pub struct Wants {
    own: BTreeMap<RolloutRef, Vec<Query>>,
    /// These are few and cheap, so they are kept once any rollout has wanted them.
    hub_wide: BTreeSet<Query>,
}

impl Wants {
    /// Says whether that is a change.
    pub fn set(&mut self, rollout: &RolloutRef, mut queries: Vec<Query>, rollout_count: RolloutCount) -> bool {
        let known = self.hub_wide.len();
        self.hub_wide.extend(queries.extract_if(.., |query| query.is_hub_wide()));
        let has_grown = self.hub_wide.len() > known;
        let before = self.own.remove(rollout);
        if queries.is_empty() || (rollout_count == RolloutCount::Many && self.own.len() >= MAX_ROLLOUTS) {
            return has_grown || before.is_some();
        }
        let has_changed = before.as_ref() != Some(&queries);
        self.own.insert(rollout.clone(), queries);
        has_grown || has_changed
    }

    pub fn queries(&self) -> BTreeSet<&Query> {
        self.own.values().flatten().chain(&self.hub_wide).collect()
    }

    /// Those whose answers have this rollout planned again.
    pub fn of(&self, rollout: &RolloutRef) -> impl Iterator<Item = &Query> {
        self.own.get(rollout).into_iter().flatten().chain(&self.hub_wide)
    }

    pub fn rollouts<'a>(&'a self, query: &'a Query) -> impl Iterator<Item = &'a RolloutRef> {
        self.own.iter().filter(move |(_, queries)| queries.contains(query)).map(|(rollout, _)| rollout)
    }
}

/// The hub's state with its evidence, for an answer that a lagging cache must not give. The members are not asked again.
pub async fn load_afresh(sources: &Sources, scope: &Scope, watched: &Watched, now: Time) -> State {
    let mut state = super::load(&*sources.reader, scope, Freshness::Consistent, now).await;
    state.adopt(watched);
    gather_from_hub(&mut state, sources, scope, Freshness::Consistent, now).await;
    state
}

/// Reads the evidence once, for commands: from the hub, and then from the members.
pub async fn gather(state: &mut State, sources: &Sources, scope: &Scope, now: Time) {
    let visiting = gather_from_hub(state, sources, scope, Freshness::Cached, now).await;
    let moment = Moment { state, now, stuck_after: sources.stuck_after };
    let visits = |rollout: RolloutRef| (rollout.clone(), systems::of(&rollout).report(moment, &rollout).visits);
    let visits: Vec<_> = visiting.into_iter().map(visits).collect();
    ask_members(state, sources, scope, &visits, now).await;
}

pub async fn ask_members(
    state: &mut State,
    sources: &Sources,
    scope: &Scope,
    visits: &[(RolloutRef, Vec<Visit>)],
    now: Time,
) {
    // A list of many must not wait long for one dead member.
    let patience = Duration::from_secs(if matches!(scope, Scope::One(_)) { 6 } else { 3 });
    for change in members::ask_once(sources, visits, patience).await {
        state.apply(Kind::MemberReport, change, now);
    }
}

/// Returns the rollouts that have a question for a member that can be reached.
async fn gather_from_hub(
    state: &mut State,
    sources: &Sources,
    scope: &Scope,
    freshness: Freshness,
    now: Time,
) -> Vec<RolloutRef> {
    state.rules = sources.rules.clone();
    let mut wants = Wants::default();
    let mut visiting = BTreeSet::new();
    let mut unsettled = state.rollouts_in(scope);
    // An answer can raise a question, as when an edit turns out to have waited long for its controller.
    for _ in 0..2 {
        let moment = Moment { state, now, stuck_after: sources.stuck_after };
        unsettled.retain(|rollout| {
            let system = systems::of(rollout);
            let rollout_count = rollout_count(scope, moment.state, rollout.kind);
            let report = system.report(moment, rollout);
            if report.visits.iter().any(|visit| sources.can_make(visit)) {
                visiting.insert(rollout.clone());
            }
            wants.set(rollout, system.evidence(moment, &report.summary, rollout_count), rollout_count)
        });
        let queries: Vec<_> = wants.queries().into_iter().filter(|query| !state.evidence.contains_key(query)).collect();
        let lists = join_all(queries.iter().map(|query| sources.reader.list(query, freshness))).await;
        for (query, list) in queries.into_iter().zip(lists) {
            let change = list.map_or_else(Change::Interrupted, Change::Listed);
            state.evidence.entry(query.clone()).or_default().apply(change, now);
        }
    }
    visiting.into_iter().collect()
}

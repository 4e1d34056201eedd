//! What each system reads, and so which rollouts an event can affect.

use super::{Scope, State, SyncState, Touched, karmada, karmada_policy, kruise, kubefleet};
use crate::api::{Change, Failure, Kind, Provenance, Query, RolloutKind, Time, member::MemberReport};

impl Scope {
    /// What a kind of rollout reads besides its own object. The state holds one table for each kind, so a
    /// dependency on the rollout's own kind replaces the root query.
    fn dependencies(&self, kind: RolloutKind, state: &State) -> Vec<Query> {
        match kind {
            RolloutKind::ClusterPlacement | RolloutKind::Placement => kubefleet::dependencies(self, kind, state),
            RolloutKind::KarmadaBinding | RolloutKind::KarmadaClusterBinding => {
                karmada::dependencies(self, kind, state)
            }
            RolloutKind::KarmadaPolicy | RolloutKind::KarmadaClusterPolicy => karmada_policy::dependencies(self, kind),
            RolloutKind::CloneSet => kruise::dependencies(self),
        }
    }

    /// The dependencies of the systems that `state` shows to be there, at most one query for each kind.
    pub fn wanted(&self, state: &State) -> Vec<Query> {
        let present = |kind: &RolloutKind| {
            matches!(
                state.feed(kind.kind()),
                SyncState::Synced
                    | SyncState::Stale { .. }
                    | SyncState::Unavailable(Failure::NotInDump | Failure::Forbidden(_))
            )
        };
        let mut queries: Vec<_> =
            self.rollout_kinds().into_iter().filter(present).flat_map(|kind| self.dependencies(kind, state)).collect();
        // On a live hub, the members' answers come from the members.
        if state.provenance != Provenance::Server {
            queries.push(Query::all(Kind::MemberReport).within(self.namespace()));
        }
        queries.sort();
        queries.dedup_by_key(|query| query.kind);
        queries
    }

    /// What a dump or a recording must hold for every screen to work: full objects, and the Works too.
    pub fn everything(&self, state: &State) -> Vec<Query> {
        let mut queries = self.wanted(state);
        for kind in self.rollout_kinds().into_iter().filter(|kind| state.feed(kind.kind()).has_data()) {
            queries.push(self.root(kind));
            if matches!(kind, RolloutKind::ClusterPlacement | RolloutKind::Placement) {
                queries.push(kubefleet::works(self));
            }
        }
        queries.sort_by_key(|query| query.kind);
        queries.dedup_by_key(|query| query.kind);
        queries.into_iter().map(Query::full).collect()
    }
}

/// The listed rollouts whose reports `change` may alter. `state` is as it was before the change.
pub fn touched_by(state: &State, change: &Change, now: Time) -> Touched {
    let (Change::Upserted(new) | Change::Deleted(new)) = change else { return Touched::Everything };
    if new.kind == Kind::MemberReport {
        return Touched::Rollouts(MemberReport::rollout_of(&new.key()).into_iter().collect());
    }
    let old = state.record(new.kind, &new.key());
    if matches!(change, Change::Upserted(_))
        && old.is_some_and(|old| kubefleet::is_routine_heartbeat(old, new, now) || karmada::is_routine_status(old, new))
    {
        return Touched::NOTHING;
    }
    let each = old
        .into_iter()
        .chain([new])
        .flat_map(|record| [kubefleet::touched(record), karmada::touched(state, record), kruise::touched(record)]);
    each.fold(Touched::NOTHING, Touched::and)
}

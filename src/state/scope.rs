//! Which objects must be read to answer for a set of rollouts.

use super::{State, SyncState};
use crate::api::{
    Failure, Kind, Name, Query, RolloutKind, RolloutRef,
    kubefleet::{Kinds, label},
};

#[derive(Debug, Clone, PartialEq)]
pub enum Scope {
    Everything,
    Namespace(Name),
    One(RolloutRef),
}

impl Scope {
    pub fn within(namespace: Option<&str>) -> Self {
        namespace.map_or(Self::Everything, |namespace| Self::Namespace(namespace.into()))
    }

    pub fn rollout_kinds(&self) -> Vec<RolloutKind> {
        match self {
            Self::Everything => RolloutKind::ALL.to_vec(),
            Self::Namespace(_) => RolloutKind::ALL.into_iter().filter(|kind| kind.kind().is_namespaced()).collect(),
            Self::One(rollout) => vec![rollout.kind],
        }
    }

    pub fn covers(&self, rollout: &RolloutRef) -> bool {
        match self {
            Self::Everything => true,
            Self::Namespace(namespace) => rollout.key.namespace == *namespace,
            Self::One(only) => only == rollout,
        }
    }

    pub fn namespace(&self) -> &str {
        match self {
            Self::Everything => "",
            Self::Namespace(namespace) => namespace,
            Self::One(rollout) => &rollout.key.namespace,
        }
    }

    /// The rollouts' own objects.
    pub fn root(&self, kind: RolloutKind) -> Query {
        match self {
            Self::One(rollout) => Query::one(kind.kind(), &rollout.key),
            _ => Query::all(kind.kind()).within(self.namespace()),
        }
    }

    /// Everything else that their decisions read, which is asked for only where the root kind is
    /// served. The state holds one table a kind, so a dependency on the root's kind replaces the root.
    pub fn dependencies(&self, kind: RolloutKind) -> Vec<Query> {
        match kind {
            RolloutKind::ClusterPlacement => self.placement_dependencies(Kinds::GLOBAL),
            RolloutKind::Placement => self.placement_dependencies(Kinds::NAMESPACED),
            RolloutKind::KarmadaBinding | RolloutKind::KarmadaClusterBinding => {
                super::karmada::dependencies(self, kind)
            }
            RolloutKind::CloneSet => super::kruise::dependencies(self),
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
            self.rollout_kinds().into_iter().filter(present).flat_map(|kind| self.dependencies(kind)).collect();
        queries.sort();
        queries.dedup_by_key(|query| query.kind);
        queries
    }

    /// What a dump or a recording must hold for every screen to work: full objects, and the Works too.
    pub fn everything(&self, state: &State) -> Vec<Query> {
        let mut queries = self.wanted(state);
        for kind in self.rollout_kinds().into_iter().filter(|kind| state.feed(kind.kind()).has_data()) {
            queries.push(self.root(kind));
            queries.extend(match (kind, self) {
                (RolloutKind::ClusterPlacement | RolloutKind::Placement, Self::One(rollout)) => {
                    Some(Query::all(Kind::Work).labelled(label::PARENT, &rollout.key.name))
                }
                (RolloutKind::Placement, Self::Namespace(namespace)) => {
                    Some(Query::all(Kind::Work).labelled(label::PARENT_NAMESPACE, namespace))
                }
                (RolloutKind::ClusterPlacement | RolloutKind::Placement, _) => Some(Query::all(Kind::Work)),
                (RolloutKind::KarmadaBinding | RolloutKind::KarmadaClusterBinding, _) => {
                    Some(Query::all(Kind::KarmadaWork))
                }
                (RolloutKind::CloneSet, _) => None,
            });
        }
        queries.sort_by_key(|query| query.kind);
        queries.dedup_by_key(|query| query.kind);
        queries.into_iter().map(Query::full).collect()
    }

    fn placement_dependencies(&self, kinds: Kinds) -> Vec<Query> {
        let owned = [kinds.policy_snapshot, kinds.resource_snapshot, kinds.binding].map(|kind| match self {
            Self::One(rollout) => Query::all(kind).labelled(label::PARENT, &rollout.key.name),
            _ => Query::all(kind),
        });
        let (runs, approvals) = if kinds.placement.is_namespaced() {
            (Kind::UpdateRun, Kind::Approval)
        } else {
            (Kind::ClusterUpdateRun, Kind::ClusterApproval)
        };
        let shared = [Kind::ClusterOverrideSnapshot, Kind::OverrideSnapshot, Kind::MemberCluster, runs, approvals]
            .map(Query::all);
        owned.into_iter().chain(shared).map(|query| query.within(self.namespace())).collect()
    }
}

//! Which objects must be read to answer for a set of rollouts.

use crate::api::{Name, Query, RolloutKind, RolloutRef};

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
}

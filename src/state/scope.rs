//! Which objects must be read to answer for a set of rollouts.

use crate::api::{Name, Query, RolloutKind, RolloutRef};

#[derive(Debug, Clone, PartialEq)]
pub enum Scope {
    Everything,
    Namespace(Name),
    /// Karmada's policies in one namespace, or with an empty one all of them.
    Policies(Name),
    One(RolloutRef),
}

impl Scope {
    pub fn within(namespace: Option<&str>) -> Self {
        namespace.map_or(Self::Everything, |namespace| Self::Namespace(namespace.into()))
    }

    pub fn policies(namespace: Option<&str>) -> Self {
        Self::Policies(namespace.unwrap_or_default().into())
    }

    pub fn rollout_kinds(&self) -> Vec<RolloutKind> {
        match self {
            Self::Everything => RolloutKind::LISTED.to_vec(),
            Self::Namespace(_) => RolloutKind::LISTED.into_iter().filter(|kind| kind.kind().is_namespaced()).collect(),
            Self::Policies(namespace) if namespace.is_empty() => RolloutKind::POLICIES.to_vec(),
            Self::Policies(_) => vec![RolloutKind::KarmadaPolicy],
            Self::One(rollout) => vec![rollout.kind],
        }
    }

    pub fn covers(&self, rollout: &RolloutRef) -> bool {
        match self {
            Self::Everything | Self::Namespace(_) => !rollout.kind.is_policy() && self.reaches(rollout),
            Self::Policies(_) => rollout.kind.is_policy() && self.reaches(rollout),
            Self::One(only) => only == rollout,
        }
    }

    /// Whether the rollout is in its namespace, if it has one.
    pub fn reaches(&self, rollout: &RolloutRef) -> bool {
        self.namespace().is_empty() || rollout.key.namespace == self.namespace()
    }

    pub fn namespace(&self) -> &str {
        match self {
            Self::Everything => "",
            Self::Namespace(namespace) | Self::Policies(namespace) => namespace,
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

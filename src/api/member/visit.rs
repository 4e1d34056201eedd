//! A question for a member cluster.

use std::sync::Arc;

use crate::api::{Identity, Key, Kind, Name, RolloutRef, karmada, kubefleet};

/// What to read on one member for one rollout.
#[derive(Debug, Clone, PartialEq)]
pub struct Visit {
    pub rollout: RolloutRef,
    pub cluster: Name,
    /// Changes whenever the hub sends the cluster something new. An answer about another delivery is ignored.
    pub delivery: i64,
    pub urgency: Urgency,
    pub manifests: Arc<[(Kind, Identity)]>,
    pub imprint: Imprint,
    /// Whether to look for hand edits too.
    pub comparison: Option<Comparison>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Comparison {
    /// The Karmada Work that has the hub's manifest. KubeFleet compares by itself, and lacks only who has edited.
    pub work: Option<Key>,
    /// The member has been given that very manifest.
    pub is_delivered: bool,
}

/// Most urgent first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Failing,
    InFlight,
    /// The hub has no complaint, and cannot see everything.
    Unchecked,
}

/// What a hub leaves on a member, by which a context is known to lead to that member.
#[derive(Debug, Clone, PartialEq)]
pub enum Imprint {
    /// KubeFleet's AppliedWork names the namespace on the hub that its Work is in.
    AppliedWork,
    /// Karmada annotates each object with the namespace of its Work.
    WorkAnnotation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    /// A context of the kubeconfig, which could lead anywhere.
    Context,
    /// Karmada's cluster proxy.
    Proxy,
}

impl Imprint {
    pub const ANNOTATION: &str = karmada::annotation::WORK_NAMESPACE;
}

impl Visit {
    /// The namespace on the hub that the imprint must name.
    pub fn work_namespace(&self) -> String {
        match self.imprint {
            Imprint::AppliedWork => kubefleet::member_namespace(&self.cluster).to_string(),
            Imprint::WorkAnnotation => karmada::execution_namespace(&self.cluster),
        }
    }

    /// Of the report that answers it.
    pub fn key(&self) -> Key {
        self.rollout.key.sibling(format!("{}/{}/{}", self.rollout.kind.prefix(), self.rollout.key.name, self.cluster))
    }

    /// The ways to reach the member, the preferred one first.
    pub fn routes(&self) -> &'static [Route] {
        match self.imprint {
            Imprint::AppliedWork => &[Route::Context],
            Imprint::WorkAnnotation => &[Route::Context, Route::Proxy],
        }
    }
}

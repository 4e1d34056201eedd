//! One Karmada binding with everything that its decisions read.

use std::{collections::BTreeSet, sync::Arc};

use super::{Gap, Scope, State, Touched};
use crate::api::{Key, Kind, Meta, Name, Query, Record, RolloutKind, RolloutRef, karmada::*};

/// Only the binding is essential. Without the rest, the answers say less.
#[derive(Debug, Clone, Copy)]
pub struct Family<'a> {
    pub state: &'a State,
    pub binding: &'a Binding,
    pub policy: Option<&'a Policy>,
}

impl<'a> Family<'a> {
    pub fn of(state: &'a State, key: &Key) -> Result<Self, Gap> {
        let binding = state.find::<Binding>(binding_kind(key), key)?;
        let policy = binding.policy().and_then(|key| state.get(policy_kind(&key), &key)).map(Arc::as_ref);
        Ok(Self { state, binding, policy })
    }

    /// Why there is no policy to act on, when the binding names one.
    pub fn policy_gap(&self) -> Option<Gap> {
        let key = self.binding.policy()?;
        self.state.find::<Policy>(policy_kind(&key), &key).err()
    }

    pub fn cluster(&self, name: &Name) -> Option<&'a Cluster> {
        self.state.get(Kind::KarmadaCluster, &Key::global(name)).map(Arc::as_ref)
    }

    /// The latest answers, whatever question they were for.
    pub fn findings(&self) -> Option<&'a Findings> {
        let estimate = self.state.get::<Estimate>(Kind::Estimate, &self.binding.meta.key())?;
        Some(&estimate.spec)
    }

    /// A binding does not record this, so it is known only where the Deployment can be read.
    pub fn template_generation(&self) -> Option<i64> {
        Some(self.template()?.generation)
    }

    pub fn template(&self) -> Option<&'a Meta> {
        let template = Some(&self.binding.spec.resource).filter(|template| template.is_deployment())?;
        Some(self.state.record(Kind::Deployment, &template.key())?.meta())
    }

    /// The bindings that the policy governs, this one among them.
    pub fn siblings(&self) -> Vec<&'a Binding> {
        let Some(policy) = self.binding.policy() else { return vec![self.binding] };
        BINDING_KINDS.into_iter().flat_map(|kind| self.state.children(kind, &policy)).map(Arc::as_ref).collect()
    }

    /// The registered clusters, and those that bindings name, since `Cluster` is not always served.
    pub fn known_clusters(&self) -> BTreeSet<&'a Name> {
        let registered = self.state.table(Kind::KarmadaCluster).keys().map(|key| &key.name);
        registered.chain(bindings(self.state).flat_map(|binding| binding.targets())).collect()
    }
}

fn bindings(state: &State) -> impl Iterator<Item = &Arc<Binding>> {
    BINDING_KINDS.into_iter().flat_map(|kind| state.all(kind))
}

pub(super) fn dependencies(scope: &Scope, kind: RolloutKind) -> Vec<Query> {
    let mut queries = vec![Query::all(Kind::KarmadaClusterPolicy), Query::all(Kind::KarmadaCluster)];
    if kind == RolloutKind::KarmadaClusterBinding {
        return queries;
    }
    let namespaced = |kind| Query::all(kind).within(scope.namespace());
    queries.push(namespaced(Kind::KarmadaPolicy));
    match scope {
        Scope::One(RolloutRef { key, .. }) => {
            // Its neighbours are what a pause of the policy holds too.
            queries.extend([namespaced(Kind::KarmadaBinding), Query::one(Kind::Estimate, key)]);
            let deployment = key.name.strip_suffix("-deployment");
            queries.extend(deployment.map(|name| Query::one(Kind::Deployment, &key.sibling(name))));
        }
        _ => queries.extend([Kind::Estimate, Kind::Deployment].map(namespaced)),
    }
    queries
}

/// `state` is as it was before the change.
pub(super) fn touched(state: &State, record: &Record) -> Touched {
    let key = record.key();
    let keys = match record.kind {
        Kind::KarmadaBinding | Kind::KarmadaClusterBinding | Kind::Estimate => vec![key],
        Kind::KarmadaPolicy | Kind::KarmadaClusterPolicy => {
            BINDING_KINDS.into_iter().flat_map(|kind| state.table(kind).children(&key)).map(Record::key).collect()
        }
        Kind::Deployment => Some(deployment_binding(&key))
            .into_iter()
            .filter(|key| state.record(Kind::KarmadaBinding, key).is_some())
            .collect(),
        Kind::KarmadaCluster => bindings(state)
            .filter(|binding| binding.targets().contains(&&key.name))
            .map(|binding| binding.meta.key())
            .collect(),
        _ => Vec::new(),
    };
    Touched::Rollouts(keys.into_iter().map(rollout).collect())
}

/// A ready cluster rewrites its resource summary every few seconds, which changes no report.
pub(super) fn is_routine_status(old: &Record, new: &Record) -> bool {
    old.as_model::<Cluster>().zip(new.as_model::<Cluster>()).is_some_and(|(before, after)| {
        before.outage().is_none() && after.outage().is_none() && before.meta.labels == after.meta.labels
    })
}

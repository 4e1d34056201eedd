//! One Karmada policy with the bindings that make up its rollout.

use std::collections::BTreeSet;

use super::{Gap, Scope, State, Touched, karmada::unbound};
use crate::api::{Change, Key, Kind, Query, Record, RolloutKind, RolloutRef, karmada::*};

pub struct PolicyFamily<'a> {
    pub policy: &'a Policy,
    /// The bindings that it governs, the workloads first. One can be unreadable, or not made yet.
    pub own: Vec<Key>,
    /// The bindings that `propagateDeps` brings along with those.
    pub dependencies: Vec<Key>,
}

/// An empty namespace stands for all of them.
fn records_in<'a>(state: &'a State, kind: Kind, namespace: &'a str) -> Vec<&'a Record> {
    let table = state.table(kind);
    if namespace.is_empty() { table.records().collect() } else { table.within(namespace).collect() }
}

impl<'a> PolicyFamily<'a> {
    pub fn of(state: &'a State, key: &Key) -> Result<Self, Gap> {
        let policy = state.find::<Policy>(policy_kind(key), key)?;
        // A dump may leave out the cluster-wide bindings, if the policy can have none.
        let can_do_without = state.feed(Kind::KarmadaClusterBinding).is_absent()
            && policy.spec.resource_selectors.iter().all(ResourceSelector::is_namespaced);
        let kinds = if key.is_namespaced() || can_do_without { &[Kind::KarmadaBinding][..] } else { &BINDING_KINDS };
        if let Some(gap) = kinds.iter().find_map(|kind| state.feed(*kind).gap(*kind)) {
            return Err(gap);
        }
        let mut records: Vec<_> = kinds.iter().flat_map(|kind| state.table(*kind).children(key)).collect();
        records.sort_by_cached_key(|record| {
            let template = record.as_model::<Binding>().map(|binding| &binding.spec.resource);
            !template.is_some_and(Template::keeps_running)
        });
        let mut own: Vec<_> = records.into_iter().map(Record::key).collect();

        let templates = TEMPLATE_KINDS.into_iter().flat_map(|kind| records_in(state, kind, &policy.meta.namespace));
        let unclaimed = templates.map(|template| binding_of(template.kind.name(), &template.key()));
        own.extend(
            unclaimed.filter(|binding| unbound(state, binding).is_some_and(|found| found.policy.meta.key() == *key)),
        );

        let is_own: BTreeSet<_> = own.iter().collect();
        let neighbours = records_in(state, Kind::KarmadaBinding, &policy.meta.namespace);
        let dependencies = neighbours
            .into_iter()
            .filter_map(Record::as_model::<Binding>)
            .filter(|binding| binding.dependents().any(|dependent| is_own.contains(&dependent)))
            .map(|binding| binding.meta.key())
            .filter(|key| !is_own.contains(key))
            .collect();
        Ok(Self { policy, own, dependencies })
    }

    /// The bindings that it has stopped selecting. They keep their Works, whose manifests still name it.
    pub fn dropped(&self, state: &'a State) -> Vec<&'a Binding> {
        let key = self.policy.meta.key();
        let was_own = |binding: &Binding| {
            let mut works = state.children::<Work>(Kind::KarmadaWork, &binding.meta.key());
            works.any(|work| work.spec.carried.policy.as_ref() == Some(&key))
        };
        let records = BINDING_KINDS.into_iter().flat_map(|kind| records_in(state, kind, &self.policy.meta.namespace));
        let bindings = records.filter_map(Record::as_model::<Binding>).map(|binding| &**binding);
        bindings
            .filter(|binding| binding.policy().is_none() && binding.spec.required_by.is_empty() && was_own(binding))
            .collect()
    }

    /// Its own bindings, then their dependencies.
    pub fn bindings(&self) -> impl Iterator<Item = &Key> {
        self.own.iter().chain(&self.dependencies)
    }
}

pub(super) fn dependencies(scope: &Scope, kind: RolloutKind) -> Vec<Query> {
    // Works carry no label of their policy, so they cannot be asked for by it.
    let everywhere = [Kind::KarmadaClusterOverride, Kind::KarmadaCluster, Kind::KarmadaWork];
    let mut queries: Vec<_> = everywhere.map(Query::all).into();
    let namespaced = [Kind::KarmadaBinding, Kind::KarmadaOverride, Kind::Estimate].into_iter().chain(TEMPLATE_KINDS);
    queries.extend(namespaced.map(|kind| Query::all(kind).within(scope.namespace())));
    if kind == RolloutKind::KarmadaClusterPolicy {
        queries.extend([Kind::KarmadaClusterBinding, Kind::KarmadaPolicy].map(Query::all));
    } else {
        queries.push(Query::all(Kind::KarmadaClusterPolicy));
    }
    queries
}

/// The policies whose reports read this binding: its own, and those of the bindings that bring it along.
fn policies_over(state: &State, binding: &Record) -> Vec<Key> {
    let dependents = binding.as_model::<Binding>().into_iter().flat_map(|binding| binding.dependents());
    let theirs = dependents.filter_map(|key| state.record(binding_kind(&key), &key)?.parent());
    binding.parent().into_iter().chain(theirs).collect()
}

/// The policy whose rollout a binding is a part of.
pub fn policy_over(state: &State, binding: &RolloutRef) -> Option<RolloutRef> {
    let record =
        state.record(binding.kind.kind(), &binding.key).filter(|record| BINDING_KINDS.contains(&record.kind))?;
    policies_over(state, record).into_iter().next().map(RolloutRef::karmada_policy)
}

/// The policies whose reports `change` may alter, given the `listed` rollouts that it touches. `state` is as it was
/// before the change.
pub fn touched(state: &State, change: &Change, listed: &Touched) -> Touched {
    let (Change::Upserted(record) | Change::Deleted(record), Touched::Rollouts(listed)) = (change, listed) else {
        return Touched::Everything;
    };
    let mut policies = BTreeSet::new();
    match record.kind {
        Kind::KarmadaPolicy | Kind::KarmadaClusterPolicy => policies.extend([record.key()]),
        Kind::KarmadaBinding | Kind::KarmadaClusterBinding => policies.extend(policies_over(state, record)),
        _ => {}
    }
    for binding in listed.iter().filter(|rollout| BINDING_KINDS.contains(&rollout.kind.kind())) {
        match state.record(binding.kind.kind(), &binding.key) {
            Some(binding) => policies.extend(policies_over(state, binding)),
            // Any policy that reaches its template may be the one that is to claim it.
            None => {
                let near = state.table(Kind::KarmadaPolicy).within(&binding.key.namespace);
                policies.extend(near.chain(state.table(Kind::KarmadaClusterPolicy).records()).map(Record::key));
            }
        }
    }
    Touched::Rollouts(policies.into_iter().map(RolloutRef::karmada_policy).collect())
}

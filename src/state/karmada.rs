//! One Karmada binding with everything that its decisions read.

use std::{collections::BTreeMap, sync::Arc};

use super::{Gap, Scope, State, Touched};
use crate::api::{Identity, Key, Kind, Labels, Meta, Name, Query, Record, RolloutKind, RolloutRef, karmada::*};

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

    /// A binding does not record this. A ConfigMap and its like have none.
    pub fn template_generation(&self) -> Option<i64> {
        Some(self.template()?.generation).filter(|generation| *generation > 0)
    }

    pub fn template(&self) -> Option<&'a Meta> {
        self.template_record().map(Record::meta)
    }

    /// Where the template is not read, a Work has its labels.
    pub fn template_labels(&self) -> Option<&'a Labels> {
        if let Some(template) = self.template() {
            return Some(&template.labels);
        }
        let work = self.state.children::<Work>(Kind::KarmadaWork, &self.binding.meta.key()).next()?;
        Some(&work.spec.carried.labels)
    }

    pub fn template_record(&self) -> Option<&'a Record> {
        let query = self.template_query();
        let table = self.state.evidence.get(&query).unwrap_or_else(|| self.state.table(query.kind));
        table.get(&self.binding.spec.resource.key())
    }

    pub fn template_query(&self) -> Query {
        let template = &self.binding.spec.resource;
        Query::one(Kind::of_manifest(&template.identity()), &template.key()).full()
    }

    /// By cluster.
    pub fn works(&self) -> BTreeMap<&'a str, &'a Work> {
        let works = self.state.children::<Work>(Kind::KarmadaWork, &self.binding.meta.key());
        works.map(|work| (work.cluster(), &**work)).collect()
    }

    /// The override policies that can reach its template, whether or not they select it.
    pub fn overrides_in_reach(&self) -> impl Iterator<Item = &'a OverridePolicy> + use<'a> {
        let own = self.state.table(Kind::KarmadaOverride).within(&self.binding.meta.namespace);
        let records = self.state.table(Kind::KarmadaClusterOverride).records().chain(own);
        records.filter_map(Record::as_model).map(Arc::as_ref)
    }

    pub fn overrides(&self) -> Vec<&'a OverridePolicy> {
        let template = self.binding.spec.resource.identity();
        let labels = self.template_labels();
        self.overrides_in_reach().filter(|policy| policy.selects(&template, labels)).collect()
    }

    /// The bindings that the policy governs, this one among them.
    pub fn siblings(&self) -> Vec<&'a Binding> {
        let Some(policy) = self.binding.policy() else { return vec![self.binding] };
        BINDING_KINDS.into_iter().flat_map(|kind| self.state.children(kind, &policy)).map(Arc::as_ref).collect()
    }
}

fn bindings(state: &State) -> impl Iterator<Item = &Arc<Binding>> {
    BINDING_KINDS.into_iter().flat_map(|kind| state.all(kind))
}

/// A template that a policy selects, and for which there is no binding.
pub struct Unbound<'a> {
    pub template: &'a Record,
    pub policy: &'a Policy,
}

/// The template that a binding of this name is for, if it is of a kind that is always watched.
fn template_of(binding: &Key) -> Option<(Kind, Key)> {
    let (name, suffix) = binding.name.rsplit_once('-')?;
    let kind = TEMPLATE_KINDS.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(suffix))?;
    Some((kind, binding.sibling(name)))
}

pub fn unbound<'a>(state: &'a State, binding: &Key) -> Option<Unbound<'a>> {
    let bindings = state.table(Kind::KarmadaBinding);
    if bindings.get(binding).is_some() || !(bindings.feed.has_data() || bindings.feed.is_absent()) {
        return None;
    }
    // By default, Karmada propagates nothing from Kubernetes's namespaces or its own.
    let is_skipped = |key: &Key| ["kube-", "karmada-"].iter().any(|prefix| key.namespace.starts_with(prefix));
    let (kind, key) = template_of(binding).filter(|(_, key)| !is_skipped(key))?;
    let template = state.record(kind, &key).filter(|template| !template.meta().is_deleting())?;
    let (identity, labels) = (Identity::new(&kind.api_version(), kind.name(), key), &template.meta().labels);
    let own = state.table(Kind::KarmadaPolicy).within(&template.meta().namespace);
    let policies = own.chain(state.table(Kind::KarmadaClusterPolicy).records());
    let policy = policies.filter_map(Record::as_model::<Policy>).find(|policy| {
        policy.spec.resource_selectors.iter().any(|selector| selector.matches(&identity, Some(labels)) == Some(true))
    })?;
    Some(Unbound { template, policy })
}

/// The binding that each template has, or would have.
fn bindings_of<'a>(templates: impl Iterator<Item = &'a Record>) -> impl Iterator<Item = Key> {
    templates.map(|template| binding_of(template.kind.name(), &template.key()))
}

fn templates(state: &State) -> impl Iterator<Item = &Record> {
    TEMPLATE_KINDS.into_iter().flat_map(|kind| state.table(kind).records())
}

pub(super) fn all_unbound(state: &State) -> impl Iterator<Item = RolloutRef> {
    bindings_of(templates(state)).filter(|key| unbound(state, key).is_some()).map(rollout)
}

/// The Works of one binding, on every cluster.
pub fn works_of(binding: Option<&Binding>) -> Query {
    let id = binding.and_then(Binding::id_label);
    id.into_iter().fold(Query::all(Kind::KarmadaWork), |works, (label, id)| works.labelled(label, id))
}

pub(super) fn dependencies(scope: &Scope, kind: RolloutKind, state: &State) -> Vec<Query> {
    let mut queries: Vec<_> =
        [Kind::KarmadaClusterPolicy, Kind::KarmadaClusterOverride, Kind::KarmadaCluster].map(Query::all).into();
    queries.push(works_of(match scope {
        Scope::One(rollout) => state.get(kind.kind(), &rollout.key).map(Arc::as_ref),
        _ => None,
    }));
    if kind == RolloutKind::KarmadaClusterBinding {
        return queries;
    }
    let namespaced = |kind| Query::all(kind).within(scope.namespace());
    queries.extend([Kind::KarmadaPolicy, Kind::KarmadaOverride].map(namespaced));
    match scope {
        Scope::One(RolloutRef { key, .. }) => {
            // Its neighbours are what a pause of the policy holds too.
            queries.extend([namespaced(Kind::KarmadaBinding), Query::one(Kind::Estimate, key)]);
            queries.extend(template_of(key).map(|(kind, template)| Query::one(kind, &template)));
        }
        _ => queries.extend(TEMPLATE_KINDS.into_iter().chain([Kind::Estimate]).map(namespaced)),
    }
    queries
}

fn reaches(policy: &Key, object: &Meta) -> bool {
    !policy.is_namespaced() || policy.namespace == object.namespace
}

/// `state` is as it was before the change.
pub(super) fn touched(state: &State, record: &Record) -> Touched {
    let key = record.key();
    let key_of_set = key
        .name
        .strip_suffix("-cloneset")
        .filter(|_| record.kind == Kind::KarmadaBinding)
        .map(|name| key.sibling(name));
    let keys = match record.kind {
        Kind::KarmadaBinding | Kind::KarmadaClusterBinding | Kind::Estimate => vec![key],
        Kind::KarmadaPolicy | Kind::KarmadaClusterPolicy => {
            let bound = BINDING_KINDS.into_iter().flat_map(|kind| state.table(kind).children(&key)).map(Record::key);
            let in_reach = templates(state).filter(|template| reaches(&key, template.meta()));
            let unbound = bindings_of(in_reach).filter(|key| state.record(Kind::KarmadaBinding, key).is_none());
            bound.chain(unbound).collect()
        }
        Kind::KarmadaOverride | Kind::KarmadaClusterOverride => {
            bindings(state).filter(|binding| reaches(&key, &binding.meta)).map(|binding| binding.meta.key()).collect()
        }
        Kind::KarmadaWork => record.parent().into_iter().collect(),
        kind if TEMPLATE_KINDS.contains(&kind) => vec![binding_of(kind.name(), &key)],
        Kind::KarmadaCluster => bindings(state)
            .filter(|binding| binding.targets().contains(&&key.name))
            .map(|binding| binding.meta.key())
            .collect(),
        _ => Vec::new(),
    };
    // A CloneSet that is a template is left out for as long as it has a binding.
    let set = key_of_set.map(|key| RolloutRef { kind: RolloutKind::CloneSet, key });
    Touched::Rollouts(keys.into_iter().map(rollout).chain(set).collect())
}

/// A ready cluster rewrites its resource summary every few seconds, which changes no report.
pub(super) fn is_routine_status(old: &Record, new: &Record) -> bool {
    old.as_model::<Cluster>().zip(new.as_model::<Cluster>()).is_some_and(|(before, after)| {
        before.outage().is_none()
            && after.outage().is_none()
            && before.meta.labels == after.meta.labels
            && before.is_cordoned() == after.is_cordoned()
    })
}

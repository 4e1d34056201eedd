//! One Karmada binding with everything that its decisions read.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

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

    /// The kind and the name of each object in its namespace that its pods need.
    pub fn needed(&self) -> BTreeSet<(Name, Name)> {
        let template = self.template_record().and_then(Record::as_model::<WorkloadTemplate>);
        let mounts = template.into_iter().flat_map(|template| &template.mounts);
        let listed = self.binding.dependencies().into_iter().filter(|one| !one.name.is_empty());
        let listed = listed.map(|one| (one.kind, one.name));
        mounts.map(|mount| (mount.kind.name().into(), mount.name.clone())).chain(listed).collect()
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

/// The template of a binding that does not exist.
fn template_without<'a>(state: &'a State, binding: &Key) -> Option<&'a Record> {
    let bindings = state.table(Kind::KarmadaBinding);
    if bindings.get(binding).is_some() || !(bindings.feed.has_data() || bindings.feed.is_absent()) {
        return None;
    }
    // By default, Karmada propagates nothing from Kubernetes's namespaces or its own.
    let is_skipped = |key: &Key| ["kube-", "karmada-"].iter().any(|prefix| key.namespace.starts_with(prefix));
    let (kind, key) = template_of(binding).filter(|(_, key)| !is_skipped(key))?;
    state.record(kind, &key).filter(|template| !template.meta().is_deleting())
}

/// A template that no policy selects, with a policy that names it from another namespace and has no binding there.
pub fn stray<'a>(state: &'a State, binding: &Key) -> Option<Unbound<'a>> {
    if unbound(state, binding).is_some() {
        return None;
    }
    let template = template_without(state, binding)?;
    let names_it =
        |selector: &ResourceSelector| selector.kind == template.kind.name() && selector.name == template.meta().name;
    let policy = state.all::<Policy>(Kind::KarmadaPolicy).find(|policy| {
        let namesake = Key::new(&policy.meta.namespace, &binding.name);
        policy.spec.resource_selectors.iter().any(names_it)
            && namesake != *binding
            && state.record(Kind::KarmadaBinding, &namesake).is_none()
            && template_without(state, &namesake).is_none()
    })?;
    Some(Unbound { template, policy })
}

pub fn unbound<'a>(state: &'a State, binding: &Key) -> Option<Unbound<'a>> {
    let template = template_without(state, binding)?;
    let kind = template.kind;
    let labels = &template.meta().labels;
    let identity = Identity::new(&kind.api_version(), kind.name(), template.key());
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
    bindings_of(templates(state)).filter(|key| unbound(state, key).or_else(|| stray(state, key)).is_some()).map(rollout)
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
    // The policy that was meant for a template without one may be in another namespace.
    let is_unclaimed = |key: &Key| {
        template_without(state, key).is_some()
            && state.feed(Kind::KarmadaPolicy).has_data()
            && unbound(state, key).is_none()
    };
    let looks_afar = matches!(scope, Scope::One(rollout) if is_unclaimed(&rollout.key));
    queries.push(if looks_afar { Query::all(Kind::KarmadaPolicy) } else { namespaced(Kind::KarmadaPolicy) });
    queries.push(namespaced(Kind::KarmadaOverride));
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

/// The bindings of the workloads whose pods need this binding's object.
fn users_of<'a>(state: &'a State, binding: &'a Record) -> impl Iterator<Item = Key> + 'a {
    let needed = binding.as_model::<Binding>().filter(|binding| binding.spec.resource.workload().is_none());
    needed.into_iter().flat_map(move |binding| {
        let template = &binding.spec.resource;
        let mounts_it = move |record: &&Record| {
            let mounts = record.as_model::<WorkloadTemplate>().map_or(&[][..], |workload| &workload.mounts);
            mounts.iter().any(|mount| mount.name == template.name && template.kind == mount.kind.name())
        };
        let near = TEMPLATE_KINDS.into_iter().flat_map(move |kind| state.table(kind).within(&template.namespace));
        bindings_of(near.filter(mounts_it)).chain(binding.dependents())
    })
}

/// The templates of the same name in other namespaces, when this one comes or goes. See `stray`.
fn namesakes<'a>(state: &'a State, binding: &Key) -> impl Iterator<Item = Key> + use<'a> {
    let is_new = state.record(Kind::KarmadaBinding, binding).is_none();
    let kind = if is_new { template_of(binding) } else { None };
    kind.into_iter()
        .flat_map(|(kind, key)| bindings_of(state.table(kind).records().filter(move |one| one.meta().name == key.name)))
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
        Kind::KarmadaBinding => users_of(state, record).chain(namesakes(state, &key)).chain([key]).collect(),
        Kind::KarmadaClusterBinding | Kind::Estimate => vec![key],
        Kind::KarmadaPolicy | Kind::KarmadaClusterPolicy => {
            let bound = BINDING_KINDS.into_iter().flat_map(|kind| state.table(kind).children(&key)).map(Record::key);
            let unbound = bindings_of(templates(state)).filter(|key| state.record(Kind::KarmadaBinding, key).is_none());
            let selectors = record.as_model::<Policy>().map_or(&[][..], |policy| &policy.spec.resource_selectors);
            let may_select = |binding: &&Arc<Binding>| {
                let template = &binding.spec.resource;
                let is_near = |one: &ResourceSelector| {
                    one.kind == template.kind && (one.name.is_empty() || one.name == template.name)
                };
                reaches(&key, &binding.meta) && selectors.iter().any(is_near)
            };
            let selected = bindings(state).filter(may_select).map(|binding| binding.meta.key());
            Vec::from_iter(bound.chain(unbound).chain(selected).collect::<BTreeSet<_>>())
        }
        Kind::KarmadaOverride | Kind::KarmadaClusterOverride => {
            bindings(state).filter(|binding| reaches(&key, &binding.meta)).map(|binding| binding.meta.key()).collect()
        }
        Kind::KarmadaWork => {
            let binding = record.parent().and_then(|key| state.record(Kind::KarmadaBinding, &key));
            binding.into_iter().flat_map(|binding| users_of(state, binding)).chain(record.parent()).collect()
        }
        kind if TEMPLATE_KINDS.contains(&kind) => {
            let binding = binding_of(kind.name(), &key);
            namesakes(state, &binding).chain([binding.clone()]).collect()
        }
        Kind::KarmadaCluster => {
            let may_want = |binding: &&Arc<Binding>| {
                let affinity = binding.spec.placement.as_ref().and_then(|placement| placement.affinity.as_ref());
                let names = affinity.map_or(&[][..], |affinity| &affinity.cluster_names);
                names.is_empty() || names.contains(&key.name) || binding.targets().contains(&&key.name)
            };
            bindings(state).filter(may_want).map(|binding| binding.meta.key()).collect()
        }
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
            && before.spec == after.spec
    })
}

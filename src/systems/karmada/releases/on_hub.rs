//! What the hub holds of a policy's release: its selectors, its templates and their overrides.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{
        Identity, Kind, Labels, Meta, Problem, Provenance, Query, Record,
        karmada::*,
        manifest::{remove_fields, without_server_fields},
    },
    rollout::{
        content::{Content, Scaled},
        problem,
        restore::HubObjects,
    },
    systems::karmada::act::governed::Governed,
};

/// The list that has this object, on the hub or on a member.
pub fn query_for(identity: &Identity) -> Query {
    let kind = Kind::of_manifest(identity);
    if kind.is_namespaced() { Query::all(kind).within(&identity.namespace) } else { Query::one(kind, &identity.key()) }
        .full()
}

pub fn identity_of(kind: Kind, meta: &Meta) -> Identity {
    Identity::new(&kind.api_version(), kind.name(), meta.key())
}

pub fn is_override(identity: &Identity) -> bool {
    OVERRIDE_KINDS.contains(&Kind::of_manifest(identity))
}

fn head(identity: &Identity, spec: Value) -> Value {
    let kind = Kind::of_manifest(identity);
    let mut manifest = json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": {"name": identity.name}, "spec": spec});
    if !identity.namespace.is_empty() {
        manifest["metadata"]["namespace"] = identity.namespace.as_str().into();
    }
    manifest
}

/// Of a policy, only its selectors are part of a release.
pub fn selectors_manifest(policy: &Policy, selectors: Value) -> Value {
    head(&identity_of(policy.kind(), &policy.meta), json!({"resourceSelectors": selectors}))
}

/// A template, a Work's manifest or a member's object, without what Karmada and the API server add.
pub fn bare(kind: Kind, object: Value) -> Value {
    let mut object = without_server_fields(kind, object);
    remove_fields(&mut object, "/metadata", &["finalizers"]);
    for map in ["labels", "annotations"] {
        let Some(entries) = object["metadata"].get_mut(map).and_then(Value::as_object_mut) else { continue };
        entries.retain(|key, _| !key.contains("karmada.io/"));
        if entries.is_empty() {
            remove_fields(&mut object, "/metadata", &[map]);
        }
    }
    object
}

pub fn manifest(record: &Record) -> Value {
    let mut body = record.body().unwrap_or_default();
    let identity = identity_of(record.kind, record.meta());
    match record.as_model::<Policy>() {
        Some(policy) => selectors_manifest(policy, body["spec"]["resourceSelectors"].take()),
        None if is_override(&identity) => head(&identity, body["spec"].take()),
        None => bare(record.kind, body),
    }
}

pub fn content(manifests: Vec<Value>) -> Content {
    Content::new(manifests, Scaled::All)
}

pub fn record<'a>(governed: &Governed<'a>, identity: &Identity) -> Option<&'a Record> {
    governed.state.answer(&query_for(identity)).get(&identity.key())
}

fn overrides_in_reach<'a>(governed: &Governed<'a>) -> Vec<&'a OverridePolicy> {
    let namespaces: BTreeSet<_> = governed.bindings.iter().map(|binding| &binding.meta.namespace).collect();
    let all = OVERRIDE_KINDS.into_iter().flat_map(|kind| governed.state.all::<OverridePolicy>(kind));
    all.filter(|one| one.meta.namespace.is_empty() || namespaces.contains(&one.meta.namespace))
        .map(|one| &**one)
        .collect()
}

pub fn applies(governed: &Governed, policy: &OverridePolicy, binding: &Binding) -> bool {
    let template = binding.spec.resource.identity();
    let is_in_reach = policy.meta.namespace.is_empty() || policy.meta.namespace == template.namespace;
    let labels = record(governed, &template).map(|template| &template.meta().labels);
    is_in_reach && policy.selects(&template, labels)
}

/// Those that select any of the policy's templates.
pub fn overrides<'a>(governed: &Governed<'a>) -> Vec<&'a OverridePolicy> {
    let mut all = overrides_in_reach(governed);
    all.retain(|policy| governed.bindings.iter().any(|binding| applies(governed, policy, binding)));
    all
}

pub fn needs(governed: &Governed) -> Vec<Query> {
    let templates = governed.bindings.iter().map(|binding| binding.spec.resource.identity());
    let overrides = overrides_in_reach(governed).into_iter().map(|policy| identity_of(policy.kind(), &policy.meta));
    let policy = governed.policy.map(|policy| identity_of(policy.kind(), &policy.meta));
    let queries: BTreeSet<_> = templates.chain(overrides).chain(policy).map(|identity| query_for(&identity)).collect();
    queries.into_iter().collect()
}

/// A template that cannot be read stands in the content by its name alone.
pub fn current(governed: &Governed) -> Content {
    let template = |binding: &&Binding| {
        let identity = binding.spec.resource.identity();
        let is_read = governed.state.answer(&query_for(&identity)).feed.has_data();
        match record(governed, &identity) {
            Some(template) if template.meta().is_deleting() => None,
            Some(template) => Some(manifest(template)),
            // Its binding goes a moment after it.
            None if is_read && governed.state.provenance == Provenance::Server => None,
            None => Some(head(&identity, Value::Null)),
        }
    };
    let overrides = overrides(governed).into_iter().map(|policy| identity_of(policy.kind(), &policy.meta));
    let policy = governed.policy.map(|policy| identity_of(policy.kind(), &policy.meta));
    let others = overrides.chain(policy).filter_map(|identity| record(governed, &identity)).map(manifest);
    content(governed.bindings.iter().filter_map(template).chain(others).collect())
}

/// The hub's objects, as an undo sees them.
pub struct Objects<'a> {
    pub governed: &'a Governed<'a>,
    /// The selectors that the undo leaves. `None` without a policy.
    pub selectors: Option<Vec<ResourceSelector>>,
}

impl HubObjects for Objects<'_> {
    fn is_live(&self) -> bool {
        self.governed.state.provenance == Provenance::Server
    }

    fn live(&self, identity: &Identity) -> Result<Option<Record>, Problem> {
        let query = query_for(identity);
        match self.governed.state.answer(&query).feed.gap(query.kind) {
            Some(gap) => Err(problem(&gap)),
            None => Ok(record(self.governed, identity).cloned()),
        }
    }

    fn manifest(&self, record: &Record) -> Value {
        manifest(record)
    }

    fn is_override(&self, identity: &Identity) -> bool {
        is_override(identity)
    }

    fn stays_selected(&self, manifest: &Value) -> bool {
        let identity = Identity::of(manifest);
        let labels = Labels::deserialize(&manifest["metadata"]["labels"]).unwrap_or_default();
        let takes = |selector: &ResourceSelector| selector.matches(&identity, Some(&labels)) == Some(true);
        self.selectors.as_ref().is_none_or(|selectors| selectors.iter().any(takes))
    }

    /// Only one policy claims a template, but an override can select those of several.
    fn shared_with(&self, identity: &Identity) -> Option<String> {
        let Governed { state, bindings, .. } = self.governed;
        let policy = state.get::<OverridePolicy>(Kind::of_manifest(identity), &identity.key())?;
        let own: BTreeSet<_> = bindings.iter().map(|binding| binding.meta.key()).collect();
        let mut others = BINDING_KINDS.into_iter().flat_map(|kind| state.all::<Binding>(kind));
        let other = others.find(|other| {
            other.policy().is_some() && !own.contains(&other.meta.key()) && applies(self.governed, policy, other)
        })?;
        Some(rollout(other.meta.key()).to_string())
    }

    fn is_scaled(&self, _: &Identity) -> bool {
        true
    }
}

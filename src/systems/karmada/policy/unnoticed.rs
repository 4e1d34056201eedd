//! Custom resources that a policy selects, and that Karmada has not noticed. It looks for new kinds only every 30 s.

use super::members::Members;
use crate::{
    api::{
        Identity, Key, Query,
        health::is_built_in,
        karmada::{ResourceSelector, binding_kind, binding_of},
    },
    state::State,
};

/// The selectors of custom kinds that have no name and no binding, each with the list of what it can take.
fn lists<'a>(members: &'a Members) -> impl Iterator<Item = (&'a ResourceSelector, Query)> {
    let policy = members.policy;
    let is_bound =
        |selector: &ResourceSelector| members.analyses().any(|one| one.binding.spec.resource.kind == selector.kind);
    let open =
        policy.spec.resource_selectors.iter().filter(move |selector| selector.name.is_empty() && !is_bound(selector));
    open.filter(|_| !policy.is_lazy()).filter_map(|selector| {
        let namespace = if policy.meta.namespace.is_empty() { &selector.namespace } else { &policy.meta.namespace };
        let any = Identity::new(&selector.api_version, &selector.kind, Key::new(namespace, ""));
        let query = Query::all(members.moment.state.kind_of(&any)).within(namespace).full();
        (!is_built_in(&any.group)).then_some((selector, query))
    })
}

pub fn needs(members: &Members) -> Vec<Query> {
    lists(members).map(|(_, query)| query).collect()
}

fn has_binding(state: &State, object: &Identity) -> bool {
    let key = binding_of(&object.kind, &object.key());
    state.record(binding_kind(&key), &key).is_some()
}

pub fn objects(members: &Members) -> Vec<Identity> {
    let state = members.moment.state;
    let mut found = Vec::new();
    for (selector, query) in lists(members) {
        for record in state.answer(&query).records().filter(|record| !record.meta().is_deleting()) {
            let object = Identity::new(&selector.api_version, &selector.kind, record.key());
            if selector.matches(&object, Some(&record.meta().labels)) == Some(true) && !has_binding(state, &object) {
                found.push(object);
            }
        }
    }
    found
}

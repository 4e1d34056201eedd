//! Which manifests a placement's resource selectors take, judged from the manifests alone.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::api::{
    Identity, Meta, Name,
    kubefleet::{ResourceSelector, SelectionScope},
};

pub struct Selection<'a> {
    selectors: &'a [ResourceSelector],
    namespaces: BTreeMap<Name, Meta>,
}

fn meta_of(manifest: &Value) -> Meta {
    Meta::deserialize(&manifest["metadata"]).unwrap_or_default()
}

/// Whether the selector is for this very object, and not for the namespace that it is in.
pub fn matches(selector: &ResourceSelector, manifest: &Value) -> bool {
    let identity = Identity::of(manifest);
    selector.group == identity.group && selector.kind == identity.kind && selector.matches(&meta_of(manifest))
}

impl<'a> Selection<'a> {
    /// The Namespaces among `manifests` give the labels that a selector of namespaces is matched with.
    pub fn new<'m>(selectors: &'a [ResourceSelector], manifests: impl Iterator<Item = &'m Value>) -> Self {
        let namespaces = manifests.filter(|manifest| Identity::of(manifest).is_namespace()).map(meta_of);
        Self { selectors, namespaces: namespaces.map(|meta| (meta.name.clone(), meta)).collect() }
    }

    pub fn takes(&self, manifest: &Value) -> bool {
        let name = Identity::of(manifest).namespace;
        let unlabelled = Meta { name: name.clone(), ..Meta::default() };
        let namespace = self.namespaces.get(&name).unwrap_or(&unlabelled);
        self.selectors.iter().any(|selector| {
            let takes_contents = !name.is_empty() && selector.scope() == Some(SelectionScope::Everything);
            matches(selector, manifest) || (takes_contents && selector.matches(namespace))
        })
    }
}

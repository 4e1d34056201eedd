//! Which of the hub's objects a placement selects.

use serde_json::Value;

use super::{early_exit::EarlyExit, placeable, require, validation};
use crate::{
    api::{Discovery, Key, Kind, Name, Record, join_api_version, kubefleet::*, text},
    state::State,
};

#[derive(Debug, PartialEq)]
pub enum SelectionError {
    /// The resource selectors are wrong, and the user has to fix them.
    Invalid(String),
    /// Some objects that they may select cannot be read. Leaving those out would delete them from the members.
    Incomplete(EarlyExit),
}

impl From<EarlyExit> for SelectionError {
    fn from(exit: EarlyExit) -> Self {
        Self::Incomplete(exit)
    }
}

pub fn select<'a>(
    state: &'a State,
    placement: &'a Placement,
    discovery: &Discovery,
) -> Result<Vec<&'a Record>, SelectionError> {
    let search = Selection { state, placement, discovery };
    let namespace = search.target_namespace()?;
    let mut selected = Vec::new();
    for selector in &placement.spec.resource_selectors {
        for record in search.matching(selector, namespace)? {
            selected.push(record);
            if selector.scope() == Some(SelectionScope::Everything) {
                selected.extend(search.contents(&record.meta().name)?);
            }
        }
    }
    let identity = |record: &&'a Record| {
        (record.kind.resource().group, record.kind.name(), &record.meta().namespace, &record.meta().name)
    };
    selected.sort_by_key(identity);
    match selected.chunk_by(|left, right| identity(left) == identity(right)).find_map(|same| same.get(1)) {
        Some(twice) => Err(SelectionError::Invalid(format!("{} {} is selected twice", twice.kind, twice.key()))),
        None => Ok(selected),
    }
}

struct Selection<'a, 'd> {
    state: &'a State,
    placement: &'a Placement,
    discovery: &'d Discovery,
}

impl<'a> Selection<'a, '_> {
    /// The namespace in which namespaced kinds are selected. It is empty if there is none.
    fn target_namespace(&self) -> Result<&'a str, SelectionError> {
        let mut selectors = self.placement.spec.resource_selectors.iter();
        let narrowing = selectors.find(|selector| selector.scope() == Some(SelectionScope::Selected));
        let Some(selector) = narrowing else { return Ok(&self.placement.meta.namespace) };
        match self.matching(selector, "")?[..] {
            [only] => placeable_namespace(&only.meta().name),
            ref found => Err(SelectionError::Invalid(format!(
                "NamespaceWithResourceSelectors needs exactly one namespace, and its selector finds {}",
                found.len()
            ))),
        }
    }

    fn matching(
        &self,
        selector: &ResourceSelector,
        target_namespace: &'a str,
    ) -> Result<Vec<&'a Record>, SelectionError> {
        if !placeable::is_placeable(&selector.group, &selector.kind) {
            return Ok(Vec::new());
        }
        if let Some(invalid) = validation::label_selector_error(selector.label_selector.as_ref()) {
            return Err(SelectionError::Invalid(invalid));
        }
        let kind = self.kind_of(selector)?;
        if kind.is_namespaced() && target_namespace.is_empty() {
            return Err(SelectionError::Invalid(format!(
                "{kind} is namespaced: select its namespace, or use a ResourcePlacement"
            )));
        }
        if !kind.is_namespaced() && self.placement.meta.key().is_namespaced() {
            return Err(SelectionError::Invalid(format!("{kind} is cluster-scoped: use a ClusterResourcePlacement")));
        }
        let mut found = self.objects(kind, if kind.is_namespaced() { target_namespace } else { "" })?;
        found.retain(|record| selector.matches(record.meta()));
        Ok(found)
    }

    fn kind_of(&self, selector: &ResourceSelector) -> Result<Kind, SelectionError> {
        let version = join_api_version(&selector.group, &selector.version);
        placeable::kind_of(selector, self.discovery).ok_or_else(|| {
            if self.discovery.served.is_empty() {
                EarlyExit::Idle.into()
            } else if self.discovery.incomplete.iter().any(|silent| *silent == *version) {
                undiscovered(&version)
            } else {
                SelectionError::Invalid(format!("the hub serves no {} in {version}", selector.kind))
            }
        })
    }

    fn contents(&self, namespace: &'a str) -> Result<Vec<&'a Record>, SelectionError> {
        placeable_namespace(namespace)?;
        if placeable::undiscovered_versions(self.discovery).next().is_some() {
            return Err(undiscovered(&text::some_of(placeable::undiscovered_versions(self.discovery), 3)));
        }
        if self.discovery.served.is_empty() {
            return Err(EarlyExit::Idle.into());
        }
        let mut contents = Vec::new();
        for kind in placeable::namespace_contents(self.discovery) {
            contents.extend(self.objects(kind, namespace)?);
        }
        Ok(contents)
    }

    fn objects(&self, kind: Kind, namespace: &'a str) -> Result<Vec<&'a Record>, EarlyExit> {
        require::synced(self.state, &[kind])?;
        if placeable::is_endpoints(kind) {
            require::synced(self.state, &[Kind::Service])?;
        }
        let wanted = |record: &&Record| !record.meta().is_deleting() && !is_generated(self.state, record);
        Ok(self.state.table(kind).within(namespace).filter(wanted).collect())
    }
}

/// Whether Kubernetes creates this object by itself in each cluster, so that it must not be placed.
pub fn is_generated(state: &State, record: &Record) -> bool {
    const TOKEN: &str = "kubernetes.io/service-account-token";
    let meta = record.meta();
    match (record.kind.resource().group, record.kind.name()) {
        ("apps", "ReplicaSet" | "ControllerRevision") => !meta.owner_references.is_empty(),
        ("", "ConfigMap") => meta.name == "kube-root-ca.crt",
        ("", "ServiceAccount") => meta.name == "default",
        ("", "Secret") => {
            record.json.as_deref().is_some_and(|json| json.contains(TOKEN))
                && record.body().is_some_and(|secret: Value| secret["type"] == TOKEN)
        }
        ("", "Endpoints") => state.record(Kind::Service, &meta.key()).is_some(),
        ("discovery.k8s.io", "EndpointSlice") => meta.labels.get("endpointslice.kubernetes.io/managed-by").is_some(),
        _ => false,
    }
}

fn undiscovered(versions: &str) -> SelectionError {
    EarlyExit::Blocked(format!("discovery is incomplete, as {versions} did not answer")).into()
}

pub fn is_reserved(namespace: &str) -> bool {
    namespace == "default" || namespace.starts_with("kube-") || namespace.starts_with("fleet-")
}

fn placeable_namespace(name: &str) -> Result<&str, SelectionError> {
    if is_reserved(name) {
        return Err(SelectionError::Invalid(format!("the contents of the reserved namespace {name} cannot be placed")));
    }
    Ok(name)
}

/// Whether a change to this object can change the selection. It may give a false positive, never a false negative.
pub fn may_select(state: &State, placement: &Placement, record: &Record) -> bool {
    let meta = record.meta();
    let selects_namespace = |selector: &ResourceSelector, name: &Name| match selector.name.is_empty() {
        true => state.record(Kind::Namespace, &Key::global(name)).is_some_and(|found| selector.matches(found.meta())),
        false => selector.name == *name,
    };
    let in_reach = placement.meta.namespace.is_empty() || placement.meta.namespace == meta.namespace;
    in_reach
        && placement.spec.resource_selectors.iter().any(|selector| {
            (selector.kind == record.kind.name() && selector.matches(meta))
                || (selector.kind == "Endpoints" && record.kind == Kind::Service)
                || (selector.scope() == Some(SelectionScope::Everything)
                    && selects_namespace(selector, &meta.namespace))
        })
}

//! Which of a server's kinds can be placed.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{Discovery, Kind, Name, join_api_version, kubefleet::*, split_api_version};

const NEVER_PLACED: [&str; 4] =
    ["cluster.kubernetes-fleet.io", "events.k8s.io", "coordination.k8s.io", "metrics.k8s.io"];

pub fn is_placeable(group: &str, kind: &str) -> bool {
    match group {
        "" => !matches!(kind, "Pod" | "Node" | "Event"),
        "placement.kubernetes-fleet.io" => kind.ends_with("Envelope"),
        "networking.fleet.azure.com" => {
            !matches!(kind, "ServiceImport" | "TrafficManagerProfile" | "TrafficManagerBackend")
        }
        _ => !NEVER_PLACED.contains(&group),
    }
}

/// Every kind that is placed along with its namespace, each at one version.
pub fn namespace_contents(discovery: &Discovery) -> impl Iterator<Item = Kind> + use<> {
    let mut kinds = BTreeMap::new();
    for served in discovery.served.iter().filter(|served| served.watchable && served.kind.is_namespaced()) {
        let name = (served.kind.resource().group, served.kind.name());
        if is_placeable(name.0, name.1) && (served.preferred || !kinds.contains_key(&name)) {
            kinds.insert(name, served.kind);
        }
    }
    kinds.into_values()
}

/// The group versions for which discovery failed, and which may hold objects to place.
pub fn undiscovered_versions(discovery: &Discovery) -> impl Iterator<Item = &Name> {
    discovery.incomplete.iter().filter(|version| !NEVER_PLACED.contains(&split_api_version(version).0))
}

pub fn kind_of(selector: &ResourceSelector, discovery: &Discovery) -> Option<Kind> {
    if selector.scope().is_some() && selector.version == "v1" {
        return Some(Kind::Namespace);
    }
    discovery.find(&join_api_version(&selector.group, &selector.version), &selector.kind)
}

/// What has to be watched to know what these placements select.
pub fn selected_kinds<'a>(placements: impl Iterator<Item = &'a Placement>, discovery: &Discovery) -> BTreeSet<Kind> {
    let mut kinds = BTreeSet::new();
    let mut whole_namespaces = false;
    for selector in placements.flat_map(|placement| &placement.spec.resource_selectors) {
        whole_namespaces |= selector.scope() == Some(SelectionScope::Everything);
        kinds.extend(kind_of(selector, discovery).filter(|_| is_placeable(&selector.group, &selector.kind)));
    }
    if whole_namespaces {
        kinds.extend(namespace_contents(discovery));
    }
    if kinds.iter().copied().any(is_endpoints) {
        kinds.insert(Kind::Service);
    }
    kinds
}

/// Endpoints are placed only when no Service has their name, so selecting them needs the Services too.
pub fn is_endpoints(kind: Kind) -> bool {
    kind.resource().group.is_empty() && kind.name() == "Endpoints"
}

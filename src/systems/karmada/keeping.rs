//! The overrides that keep a member's own values on that cluster alone.

use serde_json::{Value, json};

use crate::{
    api::{Identity, Kind, Name, Query, join_api_version, karmada::OverridePolicy, member::resolution::FieldPatch},
    state::State,
};

pub fn query(object: &Identity) -> Query {
    let kind = if object.namespace.is_empty() { Kind::KarmadaClusterOverride } else { Kind::KarmadaOverride };
    Query::all(kind).within(&object.namespace)
}

pub fn policy(state: &State, cluster: &Name, object: &Identity, patches: &[FieldPatch]) -> Value {
    let kind = query(object).kind;
    // Overrides that name their object are applied in the order of their own names, and this one must come last.
    let earlier = state.answer(&query(object)).records().filter_map(|record| record.as_model::<OverridePolicy>());
    let last = earlier.filter(|policy| policy.selects(object, None)).map(|policy| &*policy.meta.name).max();
    let own = format!("{}-{}-on-{cluster}", object.name, object.kind.to_lowercase());
    let name = last.filter(|last| **last >= *own).map_or(own, |last| format!("{last}-then-{cluster}"));
    let patch = |patch: &FieldPatch| {
        let mut operation = json!({"operator": patch.operation, "path": patch.path});
        json_patch::merge(&mut operation, &json!({"value": patch.value}));
        operation
    };
    let selector = json!({"apiVersion": join_api_version(&object.group, &object.version), "kind": object.kind, "name": object.name});
    let rule = json!({"targetCluster": {"clusterNames": [cluster]}, "overriders": {"plaintext": patches.iter().map(patch).collect::<Vec<_>>()}});
    let mut policy = json!({"apiVersion": kind.api_version(), "kind": kind.name(), "spec": {"resourceSelectors": [selector], "overrideRules": [rule]}});
    let namespace = Some(&object.namespace).filter(|namespace| !namespace.is_empty());
    json_patch::merge(&mut policy, &json!({"metadata": {"name": name, "namespace": namespace}}));
    policy
}

//! The overrides that keep a member's own values on that cluster alone.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    api::{
        Identity, Key, Kind, Name, Problem, Query, Record, RolloutRef,
        kubefleet::{Override, label},
        manifest::without_server_fields,
        member::resolution::FieldPatch,
    },
    rollout::problem,
    state::State,
};

pub fn query(object: &Identity) -> Query {
    let kind = if object.namespace.is_empty() { Kind::ClusterOverride } else { Kind::Override };
    Query::all(kind).within(&object.namespace).full()
}

/// KubeFleet lets only one override select an object. Where there is one, it gets another rule.
pub fn overrides(
    state: &State,
    rollout: &RolloutRef,
    cluster: &Name,
    kept: &[(Identity, Vec<FieldPatch>)],
) -> Result<Vec<Value>, Problem> {
    let mut overrides = BTreeMap::<Key, Value>::new();
    for (object, patches) in kept {
        let (query, table) = (query(object), state.answer(&query(object)));
        if !table.feed.is_absent()
            && let Some(gap) = table.feed.gap(query.kind)
        {
            return Err(problem(&gap));
        }
        let selector = Identity { namespace: Name::default(), ..object.clone() };
        let selectors = |record: &Record| {
            record.as_model::<Override>().map(|one| one.spec.reach.resource_selectors.clone()).unwrap_or_default()
        };
        let known = table.records().find(|record| selectors(record).contains(&selector));
        if let Some(shared) = known.filter(|record| selectors(record).len() > 1) {
            return Err(Problem::new(
                format!(
                    "{} {} selects {} with other objects, and a new rule would reach those too",
                    query.kind,
                    shared.key(),
                    object.short()
                ),
                "give the object an override of its own first",
            ));
        }
        let key = known.map_or_else(
            || object.key().sibling(format!("{}-{}", object.name, object.kind.to_lowercase())),
            |known| known.key(),
        );
        let stored = known.and_then(|known| known.body()).map(|body| without_server_fields(query.kind, body));
        let mut whole = stored.unwrap_or_else(|| {
            let field = if key.is_namespaced() { "resourceSelectors" } else { "clusterResourceSelectors" };
            let selector =
                json!({"group": object.group, "version": object.version, "kind": object.kind, "name": object.name});
            let scope = if rollout.key.is_namespaced() { "Namespaced" } else { "Cluster" };
            json!({"apiVersion": query.kind.api_version(), "kind": query.kind.name(), "metadata": {"name": key.name},
                "spec": {"placement": {"name": rollout.key.name, "scope": scope}, field: [selector]}})
        });
        let patch = |patch: &FieldPatch| {
            let mut operation = json!({"op": patch.operation, "path": patch.path});
            json_patch::merge(&mut operation, &json!({"value": patch.value}));
            operation
        };
        let here = json!({"clusterSelectorTerms": [{"labelSelector": {"matchLabels": {label::MEMBER_NAME: cluster}}}]});
        let mut rules = whole["spec"]["policy"]["overrideRules"].as_array().cloned().unwrap_or_default();
        rules.push(
            json!({"clusterSelector": here, "jsonPatchOverrides": patches.iter().map(patch).collect::<Vec<_>>()}),
        );
        let namespace = Some(&key.namespace).filter(|namespace| !namespace.is_empty());
        json_patch::merge(
            &mut whole,
            &json!({"metadata": {"namespace": namespace, "finalizers": null}, "spec": {"policy": {"overrideRules": rules}}}),
        );
        overrides.insert(key, whole);
    }
    Ok(overrides.into_values().collect())
}

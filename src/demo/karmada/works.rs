//! A stand-in for Karmada's binding controller, which keeps a Work for each cluster of a binding.

use serde_json::{Value, json};

use super::pass::{Pass, change, identity};
use crate::{
    api::{Key, Kind, Name, Write, karmada::*},
    systems::karmada::decide::{overriders, render},
};

const MANAGED: &str = "karmada.io/managed";
const TEMPLATE_UID: &str = "resourcetemplate.karmada.io/uid";
/// The metadata that means nothing on a member.
const HUBS_OWN: [&str; 6] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "ownerReferences"];

pub fn key(binding: &Key, cluster: &Name) -> Key {
    Key::new(execution_namespace(cluster), format!("{}-{}", binding.name, binding.namespace))
}

pub fn writes(pass: &Pass, binding: &Binding) -> Vec<Write> {
    let mut writes = Vec::new();
    for share in &binding.spec.clusters {
        let key = key(pass.binding, &share.name);
        let namespace = Key::global(&key.namespace);
        if pass.state.record(Kind::Namespace, &namespace).is_none() {
            return vec![Write::create(Kind::Namespace, namespace, json!({}), "make room for a cluster's Works")];
        }
        // An override that cannot be applied leaves the Work as it was.
        let Some(wanted) = work(pass, binding, share, &key) else { continue };
        match pass.state.record(Kind::KarmadaWork, &key) {
            Some(stored) => writes.extend(change(stored, wanted, "follow the binding")),
            None => writes.push(Write::create(Kind::KarmadaWork, key, wanted, "give a cluster its copy")),
        }
    }
    for work in pass.state.children::<Work>(Kind::KarmadaWork, pass.binding) {
        if binding.share(work.cluster()).is_none() && binding.eviction_from(work.cluster()).is_none() {
            writes.push(Write::delete_by_uid(Kind::KarmadaWork, &work.meta, "its cluster is no longer scheduled"));
        }
    }
    writes
}

/// A held Work gets the new manifest like any other.
fn work(pass: &Pass, binding: &Binding, share: &Share, key: &Key) -> Option<Value> {
    let template = pass.template.meta();
    let mut manifest = pass.template_body.clone();
    json_patch::merge(&mut manifest, &json!({"status": null}));
    for field in HUBS_OWN {
        json_patch::merge(&mut manifest, &json!({"metadata": {field: null}}));
    }
    if binding.division() != Some(Division::Duplicated)
        && let Some(field) = pass.replicas_field()
    {
        json_patch::merge(&mut manifest, &json!({"spec": {field: share.replicas}}));
    }
    let applied = apply_overrides(pass, &share.name, &mut manifest)?;
    let mut metadata = json!({
        "labels": {label::BINDING_ID: template.uid},
        "annotations": {annotation::BINDING_NAMESPACE: pass.binding.namespace, annotation::BINDING_NAME: pass.binding.name},
    });
    let generation = (template.generation > 0).then(|| template.generation.to_string());
    let marks = json!({"labels": {MANAGED: "true"}, "annotations": {
        TEMPLATE_UID: template.uid,
        annotation::TEMPLATE_GENERATION: generation,
        "work.karmada.io/namespace": key.namespace,
        "work.karmada.io/name": key.name,
    }});
    json_patch::merge(&mut manifest, &json!({"metadata": metadata}));
    json_patch::merge(&mut manifest, &json!({"metadata": marks}));
    // Karmada only merges a Work's annotations, so this one outlives the last override.
    if !applied.is_empty() {
        metadata["annotations"][annotation::APPLIED_OVERRIDES] = json!(applied).to_string().into();
    }
    let is_held = binding.spec.suspension.holds(&share.name);
    Some(json!({"metadata": metadata, "spec": {"suspendDispatching": is_held, "workload": {"manifests": [manifest]}}}))
}

/// Returns an entry of the `applied-overrides` annotation for each rule that applied, or `None` if one failed.
fn apply_overrides(pass: &Pass, cluster: &Name, manifest: &mut Value) -> Option<Vec<Value>> {
    let target = pass.state.get::<Cluster>(Kind::KarmadaCluster, &Key::global(cluster)).map(|cluster| &**cluster);
    let overrides = render::Overrides::of(pass.state, &identity(pass.template), &pass.template.meta().labels);
    let apply = |rule: &render::Rule| {
        overriders::apply(rule.overriders, manifest).ok()?;
        Some(json!({"policyName": rule.policy.name, "overriders": rule.overriders}))
    };
    overrides.rules_for(cluster, target).iter().map(apply).collect()
}

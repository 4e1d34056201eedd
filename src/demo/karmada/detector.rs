//! A stand-in for Karmada's detector, which claims a template for its policy and keeps its binding up to date.

use serde_json::{Value, json};

use super::pass::{POLICY_ID, Pass, change, template_of};
use crate::{
    api::{
        Key, Kind, Meta, Write,
        karmada::{Suspension, annotation, label},
        merge_patch,
    },
    state::State,
};

/// A write to one of the user's own objects, which must not look like rollscope's.
fn mark(kind: Kind, meta: &Meta, patch: Value, reason: &str) -> Write {
    Write { manager: "karmada-controller-manager", ..Write::patch(kind, meta, patch, reason) }
}

pub fn next_write(pass: &Pass) -> Option<Write> {
    let policy = &pass.policy.meta;
    if policy.labels.get(POLICY_ID).is_none() {
        let patch = json!({"metadata": {"labels": {POLICY_ID: policy.uid}}});
        return Some(mark(Kind::KarmadaPolicy, policy, patch, "give the policy its ID"));
    }
    let id = policy.labels.get(POLICY_ID)?;
    let claim = json!({"metadata": {
        "labels": {POLICY_ID: id},
        "annotations": {annotation::POLICY_NAMESPACE: policy.namespace, annotation::POLICY_NAME: policy.name},
    }});
    if !pass.template.meta().labels.has(POLICY_ID, id) {
        return Some(mark(pass.template.kind, pass.template.meta(), claim, "claim the template"));
    }
    let mut wanted = binding(pass);
    json_patch::merge(&mut wanted, &claim);
    let Some(stored) = pass.state.record(Kind::KarmadaBinding, pass.binding) else {
        // Merging leaves out the nulls.
        let mut object = json!({});
        json_patch::merge(&mut object, &wanted);
        return Some(Write::create(Kind::KarmadaBinding, pass.binding.clone(), object, "bind the template"));
    };
    // A field that has left the policy's placement must leave the binding's too.
    let placement = merge_patch(&stored.body()?["spec"]["placement"], &pass.placement);
    wanted["spec"]["placement"] = placement.unwrap_or_else(|| pass.placement.clone());
    change(stored, wanted, "follow the template and the policy")
}

fn binding(pass: &Pass) -> Value {
    let meta = pass.template.meta();
    let api_version = pass.template.kind.api_version();
    let kind = pass.template.kind.name();
    let replicas = pass.replicas_field().map(|field| pass.template_body["spec"][field].as_i64().unwrap_or(1));
    json!({
        "metadata": {
            "labels": {label::BINDING_ID: meta.uid},
            "ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": meta.name, "uid": meta.uid, "controller": true}],
        },
        "spec": {
            "resource": {
                "apiVersion": api_version, "kind": kind, "namespace": meta.namespace, "name": meta.name,
                "uid": meta.uid, "resourceVersion": meta.resource_version,
            },
            "replicas": replicas,
            "placement": pass.placement,
            "suspension": pass.policy.spec.suspension.as_ref().map(Suspension::patch),
        },
    })
}

/// For a template that is gone, or that no policy selects any more. A binding outlives its claim, and keeps its Works.
pub fn give_up(state: &State, key: &Key) -> Vec<Write> {
    let Some(binding) = state.record(Kind::KarmadaBinding, key) else {
        let left = state.table(Kind::KarmadaWork).children(key).chain(state.record(Kind::Estimate, key));
        return left.map(|record| Write::delete_by_uid(record.kind, record.meta(), "its binding is gone")).collect();
    };
    let unclaimed = json!({"metadata": {
        "labels": {POLICY_ID: null},
        "annotations": {annotation::POLICY_NAMESPACE: null, annotation::POLICY_NAME: null},
    }});
    let claimed = template_of(state, key).into_iter().chain([binding]);
    claimed
        .filter(|record| record.meta().labels.get(POLICY_ID).is_some())
        .map(|record| mark(record.kind, record.meta(), unclaimed.clone(), "no policy selects it"))
        .collect()
}

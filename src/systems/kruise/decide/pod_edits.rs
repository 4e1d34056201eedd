//! What each step changes in a pod, as edits to its JSON.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};

use super::{
    Inputs,
    json::{difference, items, put, slot, upsert},
};
use crate::api::{
    Name, Time, go_json,
    kruise::{Grace, Lifecycle, Pod, UpdateState, annotation, condition, label},
    time,
};

const REMOVED_FINALIZERS: &str = "$deleteFromPrimitiveList/finalizers";

pub fn set_label(body: &mut Value, key: &str, value: &str) {
    put(body, &["metadata", "labels", key], value);
}

fn annotate(body: &mut Value, key: &str, value: impl Into<Value>) {
    put(body, &["metadata", "annotations", key], value);
}

pub fn set_state(body: &mut Value, state: Lifecycle, now: Time) {
    set_label(body, label::LIFECYCLE, state.word());
    annotate(body, annotation::LIFECYCLE_TIME, time::stamp(now));
}

fn add_finalizer(body: &mut Value, finalizer: &Value) {
    upsert(slot(body, &["metadata", "finalizers"]), finalizer.clone(), |held| held == finalizer);
}

/// `fields` is the condition's reason or message, as an object.
pub fn set_condition(body: &mut Value, name: &str, holds: bool, mut fields: Value, now: Time) {
    let conditions = slot(body, &["status", "conditions"]);
    let status = if holds { "True" } else { "False" };
    let unchanged = items(conditions).iter().find(|old| old["type"] == name && old["status"] == status);
    let since = unchanged.map_or_else(|| time::stamp(now).into(), |old| old["lastTransitionTime"].clone());
    json_patch::merge(&mut fields, &json!({"type": name, "status": status, "lastTransitionTime": since}));
    upsert(conditions, fields, |old| old["type"] == name);
}

pub fn enter(body: &mut Value, pod: &Pod, state: Lifecycle, inputs: &Inputs) {
    set_state(body, state, inputs.now);
    let (hook, holder, holds) = match (pod.lifecycle, state) {
        (_, Lifecycle::PreparingDelete) => (inputs.delete_hook(), "preDeleteHook", true),
        (_, Lifecycle::PreparingUpdate) => (inputs.update_hook(), "preUpdateHook", true),
        _ => (inputs.update_hook(), "preUpdateHook", false),
    };
    let Some(hook) = hook else { return };
    if state == Lifecycle::PreparingUpdate && pod.is_in(Lifecycle::Updated) {
        hook.labels_handler.iter().for_each(|(key, value)| set_label(body, key, value));
        hook.finalizers_handler.iter().for_each(|finalizer| add_finalizer(body, &json!(finalizer)));
    }
    if hook.mark_pod_not_ready && pod.has_gate(condition::HOOK_READY) {
        hold_out_of_service(body, pod, holder, holds, inputs.now);
    }
}

/// Kruise lists in the condition's message everyone who keeps the pod unready, and sets it True when no one is left.
fn hold_out_of_service(body: &mut Value, pod: &Pod, holder: &str, holds: bool, now: Time) {
    let ours = json!({"userAgent": "Lifecycle", "key": holder});
    let message = pod.conditions.get(condition::HOOK_READY).and_then(|gate| serde_json::from_str(&gate.message).ok());
    let mut holders: Vec<Value> = message.unwrap_or_default();
    if holders.contains(&ours) == holds {
        return;
    }
    holders.retain(|holder| *holder != ours);
    holders.extend(holds.then_some(ours));
    set_condition(body, condition::HOOK_READY, holders.is_empty(), json!({"message": json!(holders).to_string()}), now);
}

/// Starts an in-place update from one template to another.
pub fn begin(body: &mut Value, pod: &Pod, old: &Value, new: &Value, inputs: &Inputs) {
    let now = inputs.now;
    let revisions = &inputs.revisions;
    if pod.has_gate(condition::IN_PLACE_READY) {
        set_condition(body, condition::IN_PLACE_READY, false, json!({"reason": "StartInPlaceUpdate"}), now);
        if pod.conditions.get(condition::CONTAINERS_READY).is_some_and(|ready| ready.is_true()) {
            set_condition(body, condition::READY, false, json!({"reason": "ReadinessGatesNotReady"}), now);
        }
    }
    set_label(body, label::REVISION, &revisions.update);
    // Kruise adds this label where it is missing, but never corrects one that is stale.
    if pod.meta.labels.get(label::TEMPLATE_HASH).is_some() {
        set_label(body, label::TEMPLATE_HASH, &revisions.update_hash);
    }
    set_state(body, Lifecycle::Updating, now);
    let change = change_between(pod, old, new, inputs);
    let mut state = UpdateState {
        revision: revisions.update.clone(),
        update_timestamp: Some(time::whole(now)),
        update_env_from_metadata: change.update_env_from_metadata,
        ..UpdateState::default()
    };
    if change.grace_seconds > 0 {
        record_images(&mut state, pod, change.container_images.keys());
        annotate(body, annotation::GRACE, go_json::to_string(&change));
    } else {
        apply(body, pod, &change, &mut state);
    }
    annotate(body, annotation::UPDATE_STATE, go_json::to_string(&state));
}

pub fn drop_grace(body: &mut Value, pod: &Pod) {
    if let Some(grace) = &pod.grace {
        annotate(body, grace.key, Value::Null);
    }
}

pub fn end_grace(body: &mut Value, pod: &Pod) {
    if let Some(change) = pod.grace.as_ref().and_then(|grace| grace.value.as_ref()) {
        apply_deferred(body, pod, change);
    }
    drop_grace(body, pod);
}

pub fn next_batch(body: &mut Value, pod: &Pod) {
    let Some(state) = pod.update_state() else { return };
    let container_images = state.next_container_images.clone();
    let container_ref_metadata = state.next_container_ref_metadata.clone();
    apply_deferred(body, pod, &Grace { container_images, container_ref_metadata, ..Grace::default() });
}

/// Applies a change that waited for a grace period or an earlier batch. The annotation is rewritten only if it changes.
fn apply_deferred(body: &mut Value, pod: &Pod, change: &Grace) {
    let Some((annotation, before)) = pod.update.as_ref().zip(pod.update_state()) else { return };
    let mut state = before.clone();
    apply(body, pod, change, &mut state);
    if state != *before {
        annotate(body, annotation.key, go_json::to_string(&state));
    }
}

fn change_between(pod: &Pod, old: &Value, new: &Value, inputs: &Inputs) -> Grace {
    let text = |value: &Value| Name::from(value.as_str().unwrap_or_default());
    let before = items(&old["spec"]["containers"]);
    let after = items(&new["spec"]["containers"]);
    // A container that an interrupted update never reached does not yet run even the old revision's image.
    let skipped = |name: &Name| pod.update_state().is_some_and(|state| state.next_container_images.contains_key(name));
    let changed =
        before.iter().zip(after).filter(|(old, new)| old["image"] != new["image"] || skipped(&text(&new["name"])));
    let metadata = metadata_patch(&old["metadata"], &new["metadata"]);
    Grace {
        revision: inputs.revisions.update.clone(),
        container_images: changed.map(|(_, new)| (text(&new["name"]), text(&new["image"]))).collect(),
        update_env_from_metadata: after.iter().any(|container| reads_into_env(container, &metadata)),
        meta_data_patch: if metadata.is_empty() {
            String::new()
        } else {
            BASE64_STANDARD.encode(go_json::to_string(&json!({"metadata": metadata})))
        },
        grace_seconds: inputs.set.grace_seconds,
        ..Grace::default()
    }
}

fn metadata_patch(old: &Value, new: &Value) -> Map<String, Value> {
    let mut patch = difference(old, new);
    patch.retain(|field, _| matches!(field.as_str(), "labels" | "annotations"));
    for (field, from, without) in [("finalizers", new, old), (REMOVED_FINALIZERS, old, new)] {
        let only: Vec<_> =
            items(&from["finalizers"]).iter().filter(|name| !items(&without["finalizers"]).contains(name)).collect();
        patch.extend((!only.is_empty()).then(|| (field.to_owned(), json!(only))));
    }
    patch
}

fn reads_into_env(container: &Value, changed: &Map<String, Value>) -> bool {
    items(&container["env"]).iter().filter_map(|env| env["valueFrom"]["fieldRef"]["fieldPath"].as_str()).any(|path| {
        let read = path.strip_prefix("metadata.").and_then(|path| path.strip_suffix("']")?.split_once("['"));
        read.and_then(|(map, key)| changed.get(map)?.get(key)).is_some()
    })
}

fn apply(body: &mut Value, pod: &Pod, change: &Grace, state: &mut UpdateState) {
    let decoded = BASE64_STANDARD.decode(&change.meta_data_patch).unwrap_or_default();
    let patch: Value = serde_json::from_slice(&decoded).unwrap_or_default();
    for metadata in change.container_ref_metadata.values().chain([&patch["metadata"]]) {
        apply_metadata(body, metadata);
    }
    state.next_container_ref_metadata.clear();
    let (batch, later) = first_batch(body, &change.container_images);
    record_images(state, pod, batch.keys());
    for container in slot(body, &["spec", "containers"]).as_array_mut().into_iter().flatten() {
        if let Some(image) = container["name"].as_str().and_then(|name| batch.get(name)) {
            put(container, &["image"], image.as_str());
        }
    }
    for name in later.keys() {
        state.last_container_statuses.as_mut().and_then(|recorded| recorded.remove(name));
    }
    state.pre_check_before_next.containers_required_ready =
        if later.is_empty() { Vec::new() } else { batch.into_keys().collect() };
    state.next_container_images = later;
}

fn apply_metadata(body: &mut Value, patch: &Value) {
    for map in ["labels", "annotations"] {
        for (key, value) in patch[map].as_object().into_iter().flatten() {
            put(body, &["metadata", map, key], value.clone());
        }
    }
    items(&patch["finalizers"]).iter().for_each(|finalizer| add_finalizer(body, finalizer));
    if let Some(held) = body.pointer_mut("/metadata/finalizers").and_then(Value::as_array_mut) {
        held.retain(|finalizer| !items(&patch[REMOVED_FINALIZERS]).contains(finalizer));
    }
}

fn record_images<'a>(state: &mut UpdateState, pod: &Pod, containers: impl Iterator<Item = &'a Name>) {
    for name in containers {
        if let Some(status) = pod.container(name).and_then(|container| container.status.as_ref()) {
            state.record(name, &status.image_id);
        }
    }
}

/// The images of the containers with the highest launch priority, and the rest.
fn first_batch(body: &Value, images: &BTreeMap<Name, Name>) -> (BTreeMap<Name, Name>, BTreeMap<Name, Name>) {
    // Kruise's webhook gives each container that has a priority this variable, with the key `p_<priority>`.
    let priority = |name: &Name| -> Option<i64> {
        let container =
            items(&body["spec"]["containers"]).iter().find(|container| container["name"] == name.as_str())?;
        let barrier = items(&container["env"]).iter().find(|env| env["name"] == "KRUISE_CONTAINER_BARRIER")?;
        barrier["valueFrom"]["configMapKeyRef"]["key"].as_str()?.strip_prefix("p_")?.parse().ok()
    };
    let highest = images.keys().filter_map(priority).max();
    images.clone().into_iter().partition(|(name, _)| priority(name).is_none_or(|priority| Some(priority) == highest))
}

//! Gives the fields that an undo restored back to whoever applies the object, so that the next apply meets no conflict.

use serde_json::{Value, json};

use crate::{
    actions::reading::Reading,
    api::{PROMOTION_MANAGER, Record, UNDO_MANAGER, Write},
};

/// A field that no object has. With no entry at all, the server would give every field to a manager of its own.
fn nothing() -> Value {
    json!({"f:metadata": {"f:annotations": {"f:rollscope/restored": {}}}})
}

/// The object's `managedFields` without our claim. `None` if it has none.
fn handed_back(record: &Record) -> Option<Vec<Value>> {
    if !record.json.as_deref()?.contains(UNDO_MANAGER) {
        return None;
    }
    let mut entries: Vec<Value> = serde_json::from_value(record.body()?["metadata"]["managedFields"].take()).ok()?;
    let is_claim = |entry: &&mut Value| {
        entry["manager"] == UNDO_MANAGER && entry["fieldsV1"].is_object() && entry["fieldsV1"] != nothing()
    };
    let claimed: Vec<_> =
        entries.iter_mut().filter(is_claim).map(|entry| std::mem::replace(&mut entry["fieldsV1"], nothing())).collect();
    if claimed.is_empty() {
        return None;
    }
    // An applier removes only the fields that it owns, so a sole one gets these too.
    let mut appliers: Vec<_> =
        entries.iter_mut().filter(|entry| entry["operation"] == "Apply" && entry["subresource"].is_null()).collect();
    if let [applier] = &mut appliers[..] {
        claimed.iter().for_each(|fields| json_patch::merge(&mut applier["fieldsV1"], fields));
    }
    Some(entries)
}

/// A patch makes us the owner of each field that it changes, so this takes a second write to each object.
pub fn hand_back(reading: &Reading) -> Vec<Write> {
    let state = &reading.state;
    let rollout = reading.rollout();
    let control = reading.system().control();
    let holder = control.holder(state, rollout).map(|(kind, meta)| (kind, meta.key()));
    let write = |record: &Record| {
        let patch = json!({"metadata": {"managedFields": handed_back(record)?}});
        let reason = "hand the restored fields back";
        let write = if holder == Some((record.kind, record.key())) {
            control.annotate(state, rollout, patch, reason)?
        } else {
            Write::patch(record.kind, record.meta(), patch, reason)
        };
        Some(Write { manager: PROMOTION_MANAGER, ..write.over(record) })
    };
    let mut writes: Vec<_> = state.evidence.values().flat_map(|table| table.records()).filter_map(write).collect();
    // Several lists can have one object.
    writes.sort_by(|one, other| (one.kind, &one.key).cmp(&(other.kind, &other.key)));
    writes.dedup_by(|one, other| one.kind == other.kind && one.key == other.key);
    writes
}

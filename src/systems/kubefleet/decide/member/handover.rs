//! Makes our server-side apply behave like the stock agent's client-side apply, so either can take over.

use serde_json::{Map, Value, json};

use super::{FIELD_MANAGER, manifest::LAST_APPLIED};
use crate::api::kubefleet::{ApplyMethod, ApplyStrategy};

fn managers(live: &Value) -> &[Value] {
    live["metadata"]["managedFields"].as_array().map_or(&[], Vec::as_slice)
}

/// A client-side apply overwrites other managers' fields, so the server-side apply that replaces it is forced.
pub fn is_forced(strategy: &ApplyStrategy, live: &Value) -> bool {
    strategy.method == ApplyMethod::ClientSideApply
        || strategy.server_side_apply_config.is_some_and(|config| config.force)
        || managers(live)
            .iter()
            .all(|entry| entry["manager"] == FIELD_MANAGER || entry["manager"] == "before-first-apply")
}

/// `managedFields` with the agent's `Update` entries merged into one `Apply` entry, or `None` if it has none. A
/// server-side apply removes only the fields that an `Apply` entry owns.
pub fn adopted_fields(live: &Value) -> Option<Vec<Value>> {
    let (ours, mut entries): (Vec<_>, Vec<_>) = managers(live).iter().cloned().partition(|entry| {
        entry["manager"] == FIELD_MANAGER
            && entry["subresource"].is_null()
            && entry["fieldsV1"].is_object()
            && (entry["apiVersion"] == live["apiVersion"] || entry["operation"] == "Apply")
    });
    let mut merged = ours.iter().find(|entry| entry["operation"] == "Update")?.clone();
    merged["operation"] = "Apply".into();
    ours.iter().for_each(|entry| merge_field_sets(&mut merged["fieldsV1"], &entry["fieldsV1"]));
    entries.push(merged);
    Some(entries)
}

fn merge_field_sets(set: &mut Value, other: &Value) {
    let (Value::Object(set), Value::Object(other)) = (set, other) else { return };
    // In `fieldsV1` an empty set owns the field itself. Once the set has children, the key "." says that.
    if set.is_empty() != other.is_empty() {
        set.insert(".".to_owned(), json!({}));
    }
    for (name, members) in other {
        merge_field_sets(set.entry(name).or_insert_with(|| members.clone()), members);
    }
}

/// A merge patch that removes the fields which left the manifest but survived the apply, because another manager
/// co-owns them. A field whose value has changed since the last apply is left alone.
pub fn dropped_fields(before: &Value, sent: &Value, after: &Value) -> Option<Value> {
    let last_applied = serde_json::from_str(before["metadata"]["annotations"][LAST_APPLIED].as_str()?).ok()?;
    dropped(&last_applied, sent, after)
}

fn dropped(last: &Value, sent: &Value, live: &Value) -> Option<Value> {
    let removal = |(name, old): (&String, &Value)| {
        let present = live.get(name).filter(|value| !value.is_null())?;
        let patch =
            if sent.get(name).is_none() && present == old { Value::Null } else { dropped(old, &sent[name], present)? };
        Some((name.clone(), patch))
    };
    let patch: Map<_, _> = last.as_object()?.iter().filter_map(removal).collect();
    (!patch.is_empty()).then(|| patch.into())
}

/// The server generates a Job's selector and forbids changing it, and an apply would replace it whole.
pub fn with_generated_fields(mut object: Value, live: &Value) -> Value {
    let generated =
        object["apiVersion"] == "batch/v1" && object["kind"] == "Job" && object["spec"]["manualSelector"] != true;
    if generated && let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut) {
        spec.insert("selector".to_owned(), live["spec"]["selector"].clone());
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, operation: &str, fields: Value) -> Value {
        json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": fields})
    }

    fn managed(entries: &[Value]) -> Value {
        json!({"apiVersion": "v1", "metadata": {"managedFields": entries}})
    }

    #[test]
    fn patched_fields_join_the_applied_ones() {
        let theirs = entry("kubectl", "Update", json!({"f:x": {}}));
        let live = managed(&[
            entry(FIELD_MANAGER, "Apply", json!({"f:data": {"f:a": {}}})),
            theirs.clone(),
            entry(FIELD_MANAGER, "Update", json!({"f:data": {}, "f:b": {}})),
        ]);
        let adopted = adopted_fields(&live).unwrap();
        assert_eq!(
            adopted,
            [theirs, entry(FIELD_MANAGER, "Apply", json!({"f:data": {".": {}, "f:a": {}}, "f:b": {}}))]
        );
        assert_eq!(adopted_fields(&managed(&adopted)), None);
    }

    #[test]
    fn a_server_side_apply_is_forced_only_against_ourselves() {
        let strategy = ApplyStrategy { method: ApplyMethod::ServerSideApply, ..ApplyStrategy::default() };
        let [ours, theirs] = [FIELD_MANAGER, "kubectl"].map(|manager| managed(&[entry(manager, "Update", json!({}))]));
        assert!(
            is_forced(&strategy, &ours)
                && !is_forced(&strategy, &theirs)
                && is_forced(&ApplyStrategy::default(), &theirs)
        );
    }

    #[test]
    fn a_dropped_field_goes_unless_someone_has_changed_it() {
        let last = json!({"data": {"kept": "1", "dropped": "2", "changed": "3"}, "labels": {"ours": "x"}});
        let live =
            json!({"data": {"kept": "1", "dropped": "2", "changed": "9"}, "labels": {"ours": "x", "theirs": "y"}});
        assert_eq!(
            dropped(&last, &json!({"data": {"kept": "1"}}), &live),
            Some(json!({"data": {"dropped": null}, "labels": {"ours": null}}))
        );
        assert_eq!(dropped(&last, &last, &live), None);
    }
}

//! Keeps Secret values out of everything that is shown, logged or saved.
//!
//! On a hub a Secret hides in many places: Work manifests, snapshots, envelopes, override patches,
//! last-applied annotations, drift values and the API server's own error messages.

use serde_json::{Map, Value};

pub const MASK: &str = "(masked)";
const VALUE_FIELDS: [&str; 2] = ["data", "stringData"];

pub fn masked(mut value: Value) -> Value {
    mask(&mut value, false);
    value
}

/// An object as a dump or a recording keeps it: masked, and without the bulk of `managedFields`.
pub fn for_saving(mut object: Value) -> Value {
    for entry in objects_in(object.pointer_mut("/metadata/managedFields")) {
        entry.remove("fieldsV1");
    }
    masked(object)
}

/// Removes last-applied annotations, which only repeat the object and would be shown masked anyway.
pub fn without_last_applied(mut object: Value) -> Value {
    if let Some(annotations) = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.retain(|key, _| !is_last_applied(key));
    }
    object
}

/// `about_secret` says that an enclosing object has named a Secret as its subject.
fn mask(value: &mut Value, about_secret: bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, about_secret)),
        Value::Object(fields) => {
            // A Work's entry for one manifest says which. A Karmada binding names its template.
            let template = fields.get("spec").and_then(|spec| spec["resource"].as_object());
            let about_secret = match fields
                .get("identifier")
                .and_then(Value::as_object)
                .filter(|named| named.contains_key("kind"))
            {
                Some(identifier) => names_secret(identifier),
                None => {
                    about_secret || names_secret(fields) || carries_secret(fields) || template.is_some_and(names_secret)
                }
            };
            if names_secret(fields) {
                for name in VALUE_FIELDS {
                    fields.get_mut(name).into_iter().for_each(mask_leaves);
                }
            }
            if fields.get("kind").is_some_and(|kind| kind == "SecretList") {
                let items = objects_in(fields.get_mut("items"));
                items.for_each(|item| drop(item.insert("kind".to_owned(), "Secret".into())));
            }
            if overrides_secrets(fields) {
                fields.get_mut("policy").into_iter().for_each(mask_patch_values);
            }
            if is_karmada_override_of_secrets(fields) {
                fields.get_mut("spec").into_iter().for_each(mask_patch_values);
            }
            if carries_secret(fields) {
                mask_applied_overrides(fields);
            }
            let hidden_path = about_secret && fields.get("path").and_then(Value::as_str).is_some_and(path_holds_values);
            for (name, field) in fields {
                match (name.as_str(), &mut *field) {
                    (name, Value::String(text)) if is_last_applied(name) || name.ends_with("token-secret.value") => {
                        *text = MASK.to_owned()
                    }
                    ("valueInHub" | "valueInMember", _) if hidden_path => mask_leaves(field),
                    ("message" | "appliedMessage", Value::String(text)) if about_secret || mentions_secret(text) => {
                        *text = without_values(text)
                    }
                    // The legacy envelope is a ConfigMap whose values are whole manifests as text.
                    (_, Value::String(text)) if embeds_secret(text) => *text = MASK.to_owned(),
                    _ => mask(field, about_secret),
                }
            }
        }
        _ => {}
    }
}

fn objects_in(list: Option<&mut Value>) -> impl Iterator<Item = &mut Map<String, Value>> {
    list.and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
}

fn names_secret(fields: &Map<String, Value>) -> bool {
    fields.get("kind").is_some_and(|kind| kind == "Secret")
}

fn is_last_applied(key: &str) -> bool {
    key.contains("last-applied") || key.contains("kapp.k14s.io/original")
}

fn embeds_secret(text: &str) -> bool {
    text.contains("Secret") && {
        let bare: String = text.chars().filter(|c| !c.is_whitespace() && !matches!(c, '"' | '\'' | '\\')).collect();
        bare.contains("kind:Secret") && (bare.contains("data:") || bare.contains("stringData:"))
    }
}

/// An override of a Namespace or an envelope reaches every Secret in it.
fn overrides_secrets(fields: &Map<String, Value>) -> bool {
    ["resourceSelectors", "clusterResourceSelectors"]
        .iter()
        .filter_map(|name| fields.get(*name)?.as_array())
        .flatten()
        .any(|selector| matches!(selector["kind"].as_str(), Some("Secret" | "Namespace" | "ResourceEnvelope")))
}

/// One with no selectors reaches every Secret.
fn is_karmada_override_of_secrets(fields: &Map<String, Value>) -> bool {
    let is_policy = fields.get("kind").and_then(Value::as_str).is_some_and(|kind| kind.ends_with("OverridePolicy"));
    is_policy
        && fields.get("spec").and_then(|spec| spec["resourceSelectors"].as_array()).is_none_or(|selectors| {
            selectors.is_empty() || selectors.iter().any(|selector| selector["kind"] == "Secret")
        })
}

fn carries_secret(work: &Map<String, Value>) -> bool {
    let manifests = work.get("spec").and_then(|spec| spec["workload"]["manifests"].as_array());
    manifests.is_some_and(|manifests| manifests.iter().any(|manifest| manifest["kind"] == "Secret"))
}

/// Karmada copies each override, with its values, into an annotation of the Work.
fn mask_applied_overrides(work: &mut Map<String, Value>) {
    let annotations = work.get_mut("metadata").and_then(|metadata| metadata.get_mut("annotations")?.as_object_mut());
    for (_, text) in annotations.into_iter().flatten().filter(|(key, _)| key.ends_with("-overrides")) {
        let mut applied = text.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(Value::from(MASK));
        mask_patch_values(&mut applied);
        *text = applied.to_string().into();
    }
}

fn mask_patch_values(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(mask_patch_values),
        Value::Object(fields) if fields.get("path").and_then(Value::as_str).is_some_and(path_holds_values) => {
            fields.get_mut("value").into_iter().for_each(mask_leaves);
        }
        // Karmada's `fieldOverrider` patches a document inside one value.
        Value::Object(fields) if fields.get("fieldPath").and_then(Value::as_str).is_some_and(path_holds_values) => {
            let patches = fields.values_mut().flat_map(|patches| objects_in(Some(patches)));
            patches.filter_map(|patch| patch.get_mut("value")).for_each(mask_leaves);
        }
        Value::Object(fields) => fields.values_mut().for_each(mask_patch_values),
        _ => {}
    }
}

fn mask_leaves(value: &mut Value) {
    match value {
        Value::Null => {}
        Value::Object(fields) => fields.values_mut().for_each(mask_leaves),
        other => *other = MASK.into(),
    }
}

/// Whether the value at this JSON pointer into a Secret can contain its data.
pub fn path_holds_values(path: &str) -> bool {
    matches!(path, "" | "/" | "/metadata" | "/metadata/annotations")
        || path.starts_with("/data")
        || path.starts_with("/stringData")
        || is_last_applied(path)
}

/// One side of a drift or diff, fit to be shown. Old member agents do not redact these.
pub fn shown_value<'a>(kind: &str, path: &str, value: &'a str) -> &'a str {
    let secret = (kind == "Secret" && path_holds_values(path) && value != "(the whole object)")
        || is_last_applied(path)
        || embeds_secret(value);
    if secret && !value.is_empty() { MASK } else { value }
}

fn mentions_secret(message: &str) -> bool {
    message.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| matches!(word, "Secret" | "secrets"))
}

/// A status or error message, fit to be shown. `kind` is its subject, where that is known.
pub fn shown_message(kind: &str, message: &str) -> String {
    if kind == "Secret" || mentions_secret(message) { without_values(message) } else { message.to_owned() }
}

/// Servers echo the value or the patch that they refuse, so the message is cut where one could start.
fn without_values(message: &str) -> String {
    let cut =
        ["{", "map[", "value: ", "value \"", "[]byte", "got "].iter().filter_map(|opening| message.find(opening)).min();
    cut.map_or_else(|| message.to_owned(), |end| format!("{}{MASK}", &message[..end]))
}

/// serde quotes the string that it could not use, which may be a Secret's value.
pub fn describe_json_error(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let text = text.rsplit_once(" at line ").map_or(&*text, |(what, _)| what);
    match (text.find('"'), text.rfind('"')) {
        (Some(start), Some(end)) if start < end => format!("{}{}", text[..start].trim_end(), &text[end + 1..]),
        _ => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_masked_wherever_it_hides() {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"password": "hunter2"}, "stringData": {"pin": "hunter2"}});
        let hiding_places = [
            json!({"kind": "Work", "spec": {"workload": {"manifests": [secret]}}}),
            json!({"kind": "ResourceEnvelope", "data": {"secret.yaml": secret}}),
            json!({"kind": "SecretList", "items": [{"data": {"a": "hunter2"}}]}),
            json!({"data": {"s.json": "{\"kind\":\t\"Secret\",\"data\":{\"a\":\"hunter2\"}}"}}),
            json!({"metadata": {"annotations": {"openshift.io/token-secret.value": "hunter2"}}}),
            json!({"resourceSelectors": [{"kind": "ResourceEnvelope"}], "policy": [{"path": "/data/s.yaml/data/a", "value": "hunter2"}]}),
            json!({"kind": "ConfigMap", "data": {"s.yaml": "apiVersion: v1\nkind: Secret\ndata:\n  password: hunter2"}}),
            json!({"spec": {"resource": {"kind": "Secret"}}, "status": {"aggregatedStatus": [{"appliedMessage": "denied, got hunter2"}]}}),
            json!({"spec": {"workload": {"manifests": [{"kind": "Secret"}]}}, "status": {"conditions": [{"message": "bad value: hunter2"}]}}),
            json!({"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{\"value\":\"hunter2\"}"}}}),
            json!({"kind": "Secret", "observedDrifts": [{"path": "/data/password", "valueInHub": "hunter2"}]}),
            json!({"identifier": {"kind": "Secret"}, "diffDetails": {"observedDiffs": [{"path": "/data", "valueInMember": "map[a:hunter2]"}]}}),
            json!({"kind": "Secret", "condition": {"message": "data[a]: Invalid value: \"hunter2\""}}),
            json!({"resourceSelectors": [{"kind": "Secret"}], "policy": {"overrideRules": [{"jsonPatchOverrides": [{"op": "add", "path": "/data/a", "value": "hunter2"}]}]}}),
        ];
        for place in hiding_places {
            let shown = masked(place).to_string();
            assert!(!shown.contains("hunter2") && shown.contains(MASK), "{shown}");
        }
        assert_eq!(masked(secret)["data"], json!({"password": MASK}));
    }

    #[test]
    fn other_values_stay_visible() {
        let settings = json!({"kind": "ConfigMap", "data": {"retentionDays": "90"}, "observedDiffs": [{"path": "/data/a", "valueInHub": "1"}]});
        assert_eq!(masked(settings.clone()), settings);
        let refusal = "spec.imagePullSecrets[0]: Invalid value: \"x\"";
        assert_eq!(shown_message("Deployment", refusal), refusal);
        assert_eq!(shown_value("Secret", "/metadata/labels/team", "shop"), "shop");
    }

    #[test]
    fn a_decoding_error_does_not_quote_the_value() {
        let error = serde_json::from_str::<u8>("\"hunter2\"").unwrap_err();
        assert_eq!(describe_json_error(&error), "invalid type: string, expected u8");
    }
}

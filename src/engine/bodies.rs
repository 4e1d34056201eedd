//! Objects as the stepper shows them, with nothing secret.

use serde_json::Value;

use crate::api::{Kind, secrets};

/// An object or a patch without `managedFields`, Secret values or the values of environment variables.
pub fn shown(kind: Kind, body: Value) -> Value {
    let mut body = secrets::masked_patch(kind.name(), body);
    if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|name, _| name != "managedFields");
    }
    mask_environment(&mut body, false);
    body
}

fn mask_environment(value: &mut Value, is_variable: bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mask_environment(item, is_variable)),
        Value::Object(fields) => {
            // An override's patch and a drift give the path of a variable beside its value.
            let path = fields.get("path").and_then(Value::as_str).unwrap_or_default();
            let is_variable = is_variable || (path.contains("ontainers/") && path.contains("/env"));
            for (name, field) in fields {
                match name.as_str() {
                    "value" | "valueInHub" | "valueInMember" if is_variable => *field = secrets::MASK.into(),
                    name => mask_environment(field, name == "env"),
                }
            }
        }
        // Envelopes, annotations and drifts can hold a whole container as text.
        Value::String(text) if text.contains("value") && (text.contains("env:") || text.contains("\"env\"")) => {
            *text = secrets::MASK.to_owned()
        }
        _ => {}
    }
}

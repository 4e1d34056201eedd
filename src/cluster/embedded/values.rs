//! Short ways to read and change untyped JSON.

use serde_json::Value;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Sets a field of a map, or removes it when there is no value.
pub fn set(map: &mut Value, field: &str, value: Option<Value>) {
    if let Some(map) = map.as_object_mut() {
        match value {
            Some(value) => map.insert(field.to_owned(), value),
            None => map.remove(field),
        };
    }
}

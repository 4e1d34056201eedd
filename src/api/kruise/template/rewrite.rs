//! The walk over a pod template that drops fields and rewrites its quantities.

use serde_json::Value;

use crate::api::WrittenQuantity;

const QUANTITIES: [&str; 2] = ["sizeLimit", "divisor"];
pub const QUANTITY_MAPS: [&str; 3] = ["limits", "requests", "overhead"];
/// Maps whose keys are the user's, and in which an empty value counts.
pub const FREE_FORM: [&str; 6] =
    ["labels", "annotations", "nodeSelector", "matchLabels", "volumeAttributes", "options"];

/// Whether `false` is the same as leaving the field out.
pub fn omits_false(name: &str) -> bool {
    matches!(name, "hostNetwork" | "hostPID" | "hostIPC" | "readOnly" | "stdin" | "stdinOnce" | "tty")
}

pub struct Rewrite {
    pub quantity: fn(&WrittenQuantity) -> String,
    /// Whether to drop the field `name` of `object`, given the value that it has been rewritten to.
    pub omits: fn(parent: &str, name: &str, object: &Value, rewritten: &Value) -> bool,
}

impl Rewrite {
    /// `parent` is the name of the field that holds `value`, and is empty for the template itself.
    pub fn apply(&self, parent: &str, value: &Value) -> Value {
        let quantity =
            |amount| WrittenQuantity::read(amount).map_or_else(|| amount.clone(), |read| (self.quantity)(&read).into());
        match value {
            Value::Object(_) if FREE_FORM.contains(&parent) => value.clone(),
            Value::Object(fields) if QUANTITY_MAPS.contains(&parent) => {
                fields.iter().map(|(name, amount)| (name, quantity(amount))).collect()
            }
            Value::Object(fields) => {
                let rewritten = fields.iter().map(|(name, field)| (name, self.apply(name, field)));
                rewritten.filter(|(name, field)| !(self.omits)(parent, name, value, field)).collect()
            }
            Value::Array(items) => items.iter().map(|item| self.apply(parent, item)).collect(),
            _ if QUANTITIES.contains(&parent) => quantity(value),
            _ => value.clone(),
        }
    }
}

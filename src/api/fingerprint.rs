//! A stand-in for a value that is only ever compared. The value may hold a Secret, so it is not kept.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// Fields that are null or empty are ignored, since one Go program writes what another leaves out.
    pub fn of(value: &Value) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::default().hash_one(without_empty_fields(value)))
    }
}

fn without_empty_fields(value: &Value) -> Value {
    let is_empty = |value: &Value| match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    };
    match value {
        Value::Array(items) => items.iter().map(without_empty_fields).collect(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, value)| (name.clone(), without_empty_fields(value)));
            fields.filter(|(_, value)| !is_empty(value)).collect()
        }
        scalar => scalar.clone(),
    }
}

impl<'de> Deserialize<'de> for Fingerprint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(|value| Self::of(&value))
    }
}

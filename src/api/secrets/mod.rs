//! Keeps Secret values and other credentials out of everything that is shown, logged or saved.
//!
//! On a hub they hide in many places: Work manifests, snapshots, envelopes, override patches, `env`, ConfigMaps,
//! last-applied annotations, drift values and the API server's own error messages.

mod admission;
mod known;
mod marker;
mod messages;
mod names;
mod objects;
mod paths;
#[cfg(test)]
mod tests;
mod text;

use std::hash::{BuildHasher, RandomState};

pub use admission::is_admission_refusal;
pub use known::KnownSecrets;
pub use marker::{CHANGED, MASK, is_mask, is_masked, mask_with_digest};
pub use messages::{SentSecrets, describe_json_error, shown_message};
pub use names::names_credential;
pub use objects::{Found, Masker};
pub use paths::path_holds_values;
use serde_json::Value;

/// An object, or anything that holds objects, fit to be shown. What a file has masked stays as it is.
pub fn masked(mut value: Value) -> Value {
    Masker::new(&mut objects::plain_mask).object(&mut value);
    value
}

/// As [`masked`], for a merge patch of an object of this kind.
pub fn masked_patch(kind: &str, mut patch: Value) -> Value {
    Masker::new(&mut objects::plain_mask).patch(kind, &mut patch);
    patch
}

/// The JSON pointers at which `new` has other masked values than `old`.
pub fn masked_changes(old: &Value, new: &Value) -> Vec<String> {
    let hasher = RandomState::new();
    let mut digest = |_: Found, value: &str| Some(mask_with_digest(hasher.hash_one(value)));
    let [old, new] = [old, new].map(|side| {
        let mut side = side.clone();
        Masker::new(&mut digest).object(&mut side);
        side
    });
    let masks = |side: &Value, path: &str| side.pointer(path).and_then(Value::as_str).map(marker::masks_in);
    let changes = json_patch::diff(&old, &new).0;
    let paths = changes.iter().map(|change| change.path().to_string());
    paths
        .filter(|path| masks(&new, path).is_some_and(|now| !now.is_empty() && Some(now) != masks(&old, path)))
        .collect()
}

/// Whether two objects differ only where a dump has masked the first.
pub fn may_be_same(dumped: &Value, other: &Value) -> bool {
    let outline = |object: &Value| marker::without_digests(&masked(object.clone()).to_string());
    is_masked(dumped) && !is_masked(other) && outline(dumped) == outline(other)
}

/// One side of a drift or diff, fit to be shown. Old member agents do not redact these.
pub fn shown_value(kind: &str, path: &str, value: &str) -> String {
    let mut shown = Value::from(value);
    Masker::new(&mut objects::plain_mask).drifted_value(kind == "Secret", path, &mut shown);
    marker::without_digests(shown.as_str().unwrap_or(MASK))
}

/// Removes last-applied annotations, which only repeat the object and would be shown masked anyway.
pub fn without_last_applied(mut object: Value) -> Value {
    if let Some(annotations) = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.retain(|key, _| !names::is_last_applied(key));
    }
    object
}

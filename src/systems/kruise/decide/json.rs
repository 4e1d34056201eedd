//! Edits to JSON that came from a cluster, and so may have any shape.

use serde_json::{Map, Value};

/// The value at a path. Anything on the way that is not an object becomes one.
pub fn slot<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(value, |value, key| {
        if !value.is_object() {
            *value = Map::new().into();
        }
        &mut value[*key]
    })
}

pub fn put(value: &mut Value, path: &[&str], new: impl Into<Value>) {
    *slot(value, path) = new.into();
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Puts `item` in a list, in place of the first that `is_same`.
pub fn upsert(list: &mut Value, item: Value, is_same: impl Fn(&Value) -> bool) {
    let mut all = items(list).to_vec();
    match all.iter_mut().find(|old| is_same(old)) {
        Some(old) => *old = item,
        None => all.push(item),
    }
    *list = all.into();
}

/// The merge patch that turns one object into another.
pub fn difference(old: &Value, new: &Value) -> Map<String, Value> {
    let fields = |value| Value::as_object(value).into_iter().flatten();
    let mut patch = Map::new();
    for key in fields(old).chain(fields(new)).map(|(key, _)| key) {
        let before = &old[key];
        let after = &new[key];
        if before == after || patch.contains_key(key) {
            continue;
        }
        // A map that goes away loses only the keys that it had, not those that others have added since.
        if before.is_object() && (after.is_object() || after.is_null()) {
            patch.extend(
                Some(difference(before, after))
                    .filter(|inner| !inner.is_empty())
                    .map(|inner| (key.clone(), inner.into())),
            );
        } else {
            patch.insert(key.clone(), after.clone());
        }
    }
    patch
}

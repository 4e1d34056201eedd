//! Who owns which fields of an object, and server-side apply.
//!
//! Most objects are only created and patched by rollscope's own loops, which never ask who owns a field. So fields are
//! not tracked until another manager writes, and until then the creator owns them all.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{
    fields::{self, Path, Shape},
    values::{items, set, text},
};
use crate::api::{Failure, Operation, Time, Write, time};

const APPLY: &str = "Apply";
const UPDATE: &str = "Update";
const OWN_LOOPS: &str = "rollscope";

struct Manager {
    entry: Value,
    owned: BTreeSet<Path>,
}

/// The object after `applied`: merged in, less the fields that this manager alone set and has dropped.
pub fn apply(write: &Write, live: &Value, applied: &Value, force: bool, now: Time) -> Result<Value, Failure> {
    let shape = Shape::of(write.kind);
    let held = shape.fields(live);
    let wanted = shape.fields(applied);
    let mut managers = read(live, &held);
    let changed: BTreeSet<_> = wanted
        .iter()
        .filter(|(path, value)| held.get(*path).is_some_and(|old| old != *value))
        .map(|(path, _)| path)
        .collect();
    let position = managers.iter().position(|manager| is_entry_of(&manager.entry, write, APPLY));
    let mut own = position.map_or_else(
        || Manager { entry: entry(write, APPLY, now), owned: BTreeSet::new() },
        |position| managers.remove(position),
    );
    for other in &mut managers {
        if let Some(path) = changed.iter().find(|path| !force && other.owned.contains(**path)) {
            let message = format!("Apply failed: conflict with {}: {}", other.entry["manager"], fields::dotted(path));
            return Err(Failure::Server { code: 409, message, retry_after: None });
        }
        other.owned.retain(|path| !changed.contains(path));
    }
    let is_dropped =
        |path: &Path| !wanted.contains_key(path) && !managers.iter().any(|other| other.owned.contains(path));
    let dropped = std::mem::take(&mut own.owned).into_iter().filter(is_dropped).collect();
    let mut new = live.clone();
    shape.prune("", &mut new, &dropped);
    shape.merge("", &mut new, applied);
    if new != *live {
        own.entry["time"] = time::stamp(now).into();
    }
    own.owned = wanted.into_keys().collect();
    managers.insert(position.unwrap_or(managers.len()), own);
    store(&mut new, managers);
    Ok(new)
}

/// Takes in the `managedFields` that a patch sets, and says whether it changes nothing else.
///
/// A null leaves them as they are. An empty list clears them, and so does one empty entry.
pub fn take_patched(write: &Write, old: &Value, new: &mut Value) -> bool {
    let Operation::Patch(_, patch) = &write.operation else { return false };
    let Some(patched) = patch["metadata"].get("managedFields") else { return false };
    let before = old["metadata"].get("managedFields");
    let entries = match patched.as_array() {
        None => before.cloned(),
        Some(entries) if entries.iter().all(|entry| *entry == json!({})) => None,
        Some(_) => Some(patched.clone()),
    };
    set(&mut new["metadata"], "managedFields", before.cloned());
    let is_rest_unchanged = new == old;
    set(&mut new["metadata"], "managedFields", entries);
    is_rest_unchanged
}

/// Gives the fields that a create or a patch has changed to its manager.
pub fn record_update(write: &Write, old: &Value, new: &mut Value, now: Time) {
    if matches!(write.operation, Operation::Apply { .. }) {
        return;
    }
    let mut entries = items(&new["metadata"]["managedFields"]).to_vec();
    match entries.iter_mut().find(|entry| is_entry_of(entry, write, UPDATE)) {
        Some(entry) => entry["time"] = time::stamp(now).into(),
        None => entries.push(entry(write, UPDATE, now)),
    }
    new["metadata"]["managedFields"] = entries.into();
    if write.is_status() || (write.manager == OWN_LOOPS && !is_tracked(new)) {
        return;
    }
    let shape = Shape::of(write.kind);
    let before = shape.fields(old);
    let after = shape.fields(new);
    let mut managers = read(new, &before);
    for manager in &mut managers {
        manager.owned.retain(|path| before.get(path) == after.get(path));
        if is_entry_of(&manager.entry, write, UPDATE) {
            manager.owned.extend(after.keys().filter(|path| before.get(*path) != after.get(*path)).cloned());
        }
    }
    store(new, managers);
}

fn entry(write: &Write, operation: &str, now: Time) -> Value {
    let mut entry = json!({"manager": write.manager, "operation": operation, "apiVersion": write.kind.api_version(), "time": time::stamp(now)});
    set(&mut entry, "subresource", write.is_status().then(|| "status".into()));
    entry
}

/// Such an entry says who wrote the status and when. Its fields are not tracked.
fn is_for_status(entry: &Value) -> bool {
    entry["subresource"] == "status"
}

fn is_entry_of(entry: &Value, write: &Write, operation: &str) -> bool {
    text(&entry["manager"]) == write.manager
        && entry["operation"] == operation
        && is_for_status(entry) == write.is_status()
}

fn is_tracked(object: &Value) -> bool {
    items(&object["metadata"]["managedFields"]).iter().any(|entry| entry.get("fieldsV1").is_some())
}

/// `held` is what the object had before this write.
fn read(object: &Value, held: &BTreeMap<Path, &Value>) -> Vec<Manager> {
    let entries = items(&object["metadata"]["managedFields"]).iter().filter(|entry| entry.is_object());
    let mut managers: Vec<_> =
        entries.map(|entry| Manager { owned: fields::from_tree(&entry["fieldsV1"]), entry: entry.clone() }).collect();
    if !is_tracked(object)
        && let Some(creator) = managers.first_mut()
    {
        creator.owned = held.keys().cloned().collect();
    }
    managers
}

fn store(object: &mut Value, managers: Vec<Manager>) {
    let entries = managers
        .into_iter()
        .filter(|manager| !manager.owned.is_empty() || is_for_status(&manager.entry))
        .map(|Manager { mut entry, owned }| {
            entry["fieldsType"] = "FieldsV1".into();
            entry["fieldsV1"] = fields::to_tree(&owned);
            entry
        });
    set(&mut object["metadata"], "managedFields", Some(entries.collect()));
}

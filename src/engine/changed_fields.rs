//! Says in a few words what a write changed, for the journal.

use serde::Deserialize;
use serde_json::Value;

use super::bodies;
use crate::api::{Conditions, Operation, Record, Write, text};

const MOST_FIELDS: usize = 3;
const LONGEST_VALUE: usize = 48;
const LONGEST_TEXT: usize = 160;

/// `before` is the object that the write was planned from.
pub fn describe(write: &Write, before: Option<&Record>) -> String {
    let patch = match &write.operation {
        Operation::Create(_) => return format!("created {}", write.key.name),
        Operation::Delete(..) => return format!("deleted {}", write.key.name),
        Operation::Post(subresource, _) => return format!("created its {subresource}"),
        Operation::Patch(_, patch) | Operation::PatchStatus(_, patch) | Operation::Apply { object: patch, .. } => patch,
    };
    let old = before.map(Write::baseline).unwrap_or_default();
    let old = bodies::shown(write.kind, old);
    let new = bodies::shown(write.kind, patch.clone());
    let mut parts: Vec<_> = new.as_object().into_iter().flatten().collect();
    parts.sort_by_key(|(name, _)| *name == "metadata");
    let mut changes = Vec::new();
    parts.into_iter().for_each(|(name, part)| compare("", name, &old[name], part, &mut changes));
    let more = changes.len().saturating_sub(MOST_FIELDS);
    changes.truncate(MOST_FIELDS);
    changes.extend((more > 0).then(|| format!("and {more} more")));
    text::shorten(&changes.join(", "), LONGEST_TEXT)
}

/// `owner` is the name of the list item that holds the field, such as a container or a cluster.
fn compare(owner: &str, field: &str, old: &Value, new: &Value, changes: &mut Vec<String>) {
    if old == new {
        return;
    }
    let label = || format!("{owner} {}", field.rsplit('/').next().unwrap_or(field)).trim_start().to_owned();
    match (old, new) {
        (_, Value::Array(_)) if field == "conditions" => changes.extend(conditions(owner, old, new)),
        (_, Value::Object(fields)) => {
            fields.iter().for_each(|(name, value)| compare(owner, name, &old[name], value, changes))
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (old, new) in old.iter().zip(new) {
                let name = new["name"].as_str().or(new["clusterName"].as_str());
                compare(name.unwrap_or(owner), field, old, new, changes);
            }
        }
        (_, Value::Array(items)) => changes.push(format!("{} set to {}", label(), text::count(items.len(), "item"))),
        (_, Value::Null) => changes.push(format!("{} removed", label())),
        (Value::Null | Value::Array(_) | Value::Object(_), _) => {
            changes.push(format!("{} set to {}", label(), word(new)))
        }
        _ => changes.push(format!("{} {} → {}", label(), word(old), word(new))),
    }
}

/// Changes of status come first. A condition that was only observed again is named when nothing else has changed.
fn conditions(owner: &str, old: &Value, new: &Value) -> Vec<String> {
    let [old, new] = [old, new].map(|list| Conditions::deserialize(list).unwrap_or_default());
    let mut flipped = Vec::new();
    let mut restated = Vec::new();
    for condition in new.iter() {
        let name = format!("{owner} {}", condition.name).trim_start().to_owned();
        let status = condition.status;
        match old.get(&condition.name) {
            None => flipped.push(format!("{name} set to {status}")),
            Some(was) if was.status != status => flipped.push(format!("{name} {} → {status}", was.status)),
            Some(was) if was != condition => restated.push(format!("{name} still {status}")),
            Some(_) => {}
        }
    }
    flipped.extend(old.iter().filter(|was| new.get(&was.name).is_none()).map(|was| format!("{} removed", was.name)));
    if flipped.is_empty() { restated } else { flipped }
}

fn word(value: &Value) -> String {
    text::shorten(&value.as_str().map_or_else(|| value.to_string(), str::to_owned), LONGEST_VALUE)
}

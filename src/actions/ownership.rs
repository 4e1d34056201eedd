//! Other field managers of the settings that a pause changes.

use serde_json::{Value, json};

use crate::{
    api::{Failure, Operation, Write, salvage_meta},
    cluster::Cluster,
};

const OURS: &str = "rollscope";

fn entries(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["managedFields"].as_array().into_iter().flatten()
}

/// Whether a set of `fieldsV1` has any field that `patch` sets.
fn overlaps(fields: &Value, patch: &Value) -> bool {
    let Some(patch) = patch.as_object() else { return true };
    patch.iter().any(|(name, inner)| fields.get(format!("f:{name}")).is_some_and(|fields| overlaps(fields, inner)))
}

/// The other managers of what `write` sets in the spec.
pub fn rivals<'a>(object: &'a Value, write: &Write) -> Vec<&'a str> {
    let Operation::Patch(_, patch) = &write.operation else { return Vec::new() };
    let owners = entries(object)
        .filter(|entry| patch["spec"].is_object() && overlaps(&entry["fieldsV1"]["f:spec"], &patch["spec"]));
    owners.filter_map(|entry| entry["manager"].as_str()).filter(|manager| *manager != OURS).collect()
}

pub fn is_applied_by_another(object: &Value) -> bool {
    entries(object).any(|entry| entry["operation"] == "Apply" && entry["manager"] != OURS)
}

/// A patch makes us the owner of each field that it changes, so this must be a write of its own, after `last`.
pub async fn give_up(cluster: &Cluster, last: &Write) -> Result<(), Failure> {
    for _ in 0..5 {
        let object = cluster.reader.get(last.kind, &last.key).await?.ok_or(Failure::NotFound)?;
        let kept: Vec<_> =
            entries(&object).filter(|entry| entry["manager"] != OURS || entry["subresource"].is_string()).collect();
        let patch = json!({"metadata": {"managedFields": kept}});
        let write = Write::patch(last.kind, &salvage_meta(&object.to_string()), patch, "give up our fields");
        match cluster.writer.write(&Write { version: last.version, ..write }).await {
            Err(Failure::Conflict) => continue,
            result => return result.map(drop),
        }
    }
    Err(Failure::Conflict)
}

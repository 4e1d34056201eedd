//! Making sure that a context leads to the member that it is named for, from the marks that the hub leaves there.

use serde_json::Value;

use crate::{
    api::{
        Failure, Key, Kind,
        member::{Imprint, Visit},
    },
    cluster::Reader,
};

const UNMARKED: &str = "what it has there bears no mark of this hub";

/// `objects` are those of the visit that were found. The error says why the context is not believed.
pub async fn check(member: &dyn Reader, visit: &Visit, objects: &[&Value]) -> Result<(), String> {
    let found = match visit.imprint {
        Imprint::AppliedWork => applied_work(member, visit, objects).await,
        Imprint::WorkAnnotation => annotated(member, visit, objects).await,
    };
    let expected = visit.work_namespace();
    match found {
        Ok(Some(namespace)) if namespace == expected => Ok(()),
        Ok(Some(namespace)) => {
            Err(format!("what it has there was placed from the namespace {namespace}, not from {expected}"))
        }
        Ok(None) => Err(UNMARKED.to_owned()),
        Err(failure) => Err(format!("the hub's marks there cannot be read: {failure}")),
    }
}

/// The hub's namespace that the owner of the objects names.
async fn applied_work(member: &dyn Reader, visit: &Visit, objects: &[&Value]) -> Result<Option<String>, Failure> {
    let owners = objects.iter().filter_map(|object| object["metadata"]["ownerReferences"].as_array()).flatten();
    let owner = owners.filter(|owner| owner["kind"] == "AppliedWork").find_map(|owner| owner["name"].as_str());
    let placement = &visit.rollout.key;
    let name = match owner {
        Some(name) => name.to_owned(),
        None if !objects.is_empty() => return Ok(None),
        None if placement.is_namespaced() => format!("{}.{}-work", placement.namespace, placement.name),
        None => format!("{}-work", placement.name),
    };
    let work = member.get(Kind::AppliedWork, &Key::global(name)).await?.unwrap_or_default();
    Ok(work["spec"]["workNamespace"].as_str().map(str::to_owned))
}

/// Where the object is gone, its namespace has the same mark, as Karmada propagates that too.
async fn annotated(member: &dyn Reader, visit: &Visit, objects: &[&Value]) -> Result<Option<String>, Failure> {
    let mark = |object: &Value| object["metadata"]["annotations"][Imprint::ANNOTATION].as_str().map(str::to_owned);
    if !objects.is_empty() || !visit.rollout.key.is_namespaced() {
        return Ok(objects.iter().find_map(|object| mark(object)));
    }
    let namespace = member.get(Kind::Namespace, &Key::global(&visit.rollout.key.namespace)).await?;
    Ok(namespace.as_ref().and_then(mark))
}

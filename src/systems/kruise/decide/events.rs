//! The Events that the controller records on a CloneSet, including those for writes that the API server rejected.

use serde_json::json;

use super::status;
use crate::api::{
    Failure, Kind, Operation, Time, Write,
    event::{self, EventType},
    kruise::{CloneSet, label},
    text,
};

pub fn about(set: &CloneSet, reason: &str, message: String, now: Time, serial: u64) -> Write {
    let meta = &set.meta;
    let about = json!({"apiVersion": set.version.api_version(), "kind": "CloneSet", "namespace": meta.namespace, "name": meta.name, "uid": meta.uid});
    let event_type = if reason.starts_with("Failed") { EventType::Warning } else { EventType::Normal };
    let event = event::body(about, "cloneset-controller", event_type, reason, &message, now);
    Write::create(Kind::Event, meta.key().sibling(format!("{:.200}.{serial:016x}", meta.name.as_str())), event, message)
}

pub fn after_failure(set: &CloneSet, write: &Write, failure: &Failure, now: Time, serial: u64) -> Vec<Write> {
    let why = match failure {
        Failure::Forbidden(_) => text::shorten(&failure.to_string(), 500),
        // The API server's message can quote the pod's spec, including the values of environment variables.
        Failure::Invalid(_) => "rejected as invalid".to_owned(),
        Failure::Server { code, .. } if *code != 409 => format!("HTTP {code}"),
        _ => return Vec::new(),
    };
    let sets = |patch: &serde_json::Value, key| patch["metadata"]["labels"].get(key).is_some();
    let (reason, scaling) = match (write.kind, &write.operation) {
        (Kind::Pod | Kind::VolumeClaim, Operation::Create(_)) => ("FailedCreate", true),
        (Kind::Pod | Kind::VolumeClaim, Operation::Delete(..)) => ("FailedDelete", true),
        (Kind::Pod, Operation::Patch(_, patch)) if sets(patch, label::DELETE) => ("FailedUpdatePodReCreate", false),
        (Kind::Pod, Operation::Patch(_, patch)) if sets(patch, label::REVISION) || !patch["spec"].is_null() => {
            ("FailedUpdatePodInPlace", false)
        }
        _ => return Vec::new(),
    };
    let message = format!("could not {}: {why}", write.title());
    let condition = scaling.then(|| status::scale_failed(set, &message, now)).flatten();
    [about(set, reason, message, now, serial)].into_iter().chain(condition).collect()
}

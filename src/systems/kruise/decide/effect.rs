//! Which of the controller's writes start, stop or change a pod.

use serde_json::Value;

use crate::api::{Kind, Operation, Write};

pub fn changes_what_runs(write: &Write) -> Option<bool> {
    match (write.kind, &write.operation) {
        (Kind::Pod, Operation::PatchStatus(_, patch)) => Some(takes_out_of_service(patch)),
        (Kind::Pod, Operation::Patch(_, patch)) if begins_update_in_place(patch) || marks_for_deletion(patch) => {
            Some(true)
        }
        (Kind::ControllerRevision, _) => Some(false),
        (Kind::VolumeClaim, operation) => Some(matches!(operation, Operation::Delete(..))),
        _ => None,
    }
}

/// An update in place begins by closing a readiness gate, which stops the pod's traffic.
fn takes_out_of_service(patch: &Value) -> bool {
    let mut conditions = patch["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "InPlaceUpdateReady" && condition["status"] == "False")
}

/// With a grace period, the pod gets its new revision in one write and its new image in a later one.
fn begins_update_in_place(patch: &Value) -> bool {
    patch["metadata"]["labels"].get("controller-revision-hash").is_some()
}

/// From this label on, the pod is deleted even while its CloneSet is paused.
fn marks_for_deletion(patch: &Value) -> bool {
    patch["metadata"]["labels"]["apps.kruise.io/specified-delete"].is_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn marking_a_pod_for_deletion_is_a_move_and_taking_the_mark_off_is_not() {
        assert!(marks_for_deletion(&json!({"metadata": {"labels": {"apps.kruise.io/specified-delete": "true"}}})));
        assert!(!marks_for_deletion(&json!({"metadata": {"labels": {"apps.kruise.io/specified-delete": null}}})));
    }
}

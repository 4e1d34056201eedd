//! Tells the writes that change what runs from bookkeeping.

use serde_json::Value;

use crate::api::{Kind, Operation, Write};

/// The fields of a KubeFleet binding that reach its cluster. The others belong to the scheduler.
const DELIVERED: [&str; 4] =
    ["resourceSnapshotName", "clusterResourceOverrideSnapshots", "resourceOverrideSnapshots", "applyStrategy"];

/// Whether a person would call the write a move. A kind that is not named here is assumed to run something.
pub fn changes_what_runs(write: &Write) -> bool {
    use Kind::*;
    use Operation::*;
    match (write.kind, &write.operation) {
        (Pod, PatchStatus(_, patch)) => takes_out_of_service(patch),
        (_, PatchStatus(..)) | (Event | ControllerRevision, _) => false,
        // A snapshot reaches a cluster only when a binding is pointed at it.
        (ClusterResourceSnapshot | ResourceSnapshot | ClusterPolicySnapshot | PolicySnapshot, _) => false,
        (ClusterOverrideSnapshot | OverrideSnapshot, _) => false,
        (_, Delete(..)) => true,
        (Namespace | Role | RoleBinding | InternalMemberCluster | VolumeClaim, _) => false,
        (ClusterBinding | Binding, Create(body) | Patch(_, body)) => {
            DELIVERED.iter().filter_map(|field| body["spec"].get(field)).any(|value| value != "")
        }
        (Pod, Patch(_, patch)) if begins_update_in_place(patch) || marks_for_deletion(patch) => true,
        (_, Patch(_, patch)) => patch.as_object().is_some_and(|fields| fields.keys().any(|key| key != "metadata")),
        _ => true,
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

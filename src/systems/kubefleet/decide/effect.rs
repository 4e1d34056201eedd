//! Which of the hub's writes reach a cluster.

use crate::api::{Kind, Operation, Write};

/// The fields of a binding that reach its cluster. The others belong to the scheduler.
const DELIVERED: [&str; 4] =
    ["resourceSnapshotName", "clusterResourceOverrideSnapshots", "resourceOverrideSnapshots", "applyStrategy"];

pub fn changes_what_runs(write: &Write) -> Option<bool> {
    use Kind::*;
    use Operation::*;
    match (write.kind, &write.operation) {
        // A snapshot reaches a cluster only when a binding is pointed at it.
        (ClusterResourceSnapshot | ResourceSnapshot | ClusterPolicySnapshot | PolicySnapshot, _) => Some(false),
        (ClusterOverrideSnapshot | OverrideSnapshot, _) => Some(false),
        (Namespace | Role | RoleBinding | InternalMemberCluster, operation) => Some(matches!(operation, Delete(..))),
        (ClusterBinding | Binding, Create(body) | Patch(_, body)) => {
            Some(DELIVERED.iter().filter_map(|field| body["spec"].get(field)).any(|value| value != ""))
        }
        _ => None,
    }
}

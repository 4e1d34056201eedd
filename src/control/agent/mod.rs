//! The member side of a KubeFleet cluster.

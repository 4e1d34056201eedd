//! The decisions of a KubeFleet member agent.

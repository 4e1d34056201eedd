//! The stages of a KubeFleet hub, as one loop.

//! CloneSets through the built program: from a dump, and reconciled on a real API server.

mod dumps;
pub mod kubelet;
pub mod lab;
mod reconciling;

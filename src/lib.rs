//! rollscope: a terminal dashboard and debugger for multi-cluster Kubernetes rollouts.
//!
//! The library exists so that tests can live outside `src`. It is not a public API.
//!
//! Each module may import only those listed after it; `docs/architecture.md` says why.

pub mod cli;

pub mod ui;

pub mod demo;

pub mod control;

pub mod observe;

pub mod explain;

pub mod reconcile;

pub mod state;

pub mod cluster;

pub mod api;

#[cfg(test)]
#[path = "../tests/support/server/mod.rs"]
mod test_server;
#[cfg(test)]
#[allow(dead_code, reason = "the tests of the built program use the rest")]
#[path = "../tests/support/terminal.rs"]
mod test_terminal;
#[cfg(test)]
use test_server as server;

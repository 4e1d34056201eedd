//! rollscope: a terminal dashboard and debugger for multi-cluster Kubernetes rollouts.
//!
//! The library exists so that tests can live outside `src`. It is not a public API.
//!
//! Each module may import only those listed after it; `docs/architecture.md` says why.

pub mod cli;

pub mod ui;

pub mod demo;

pub mod actions;

pub mod engine;

pub mod agent;

pub mod observe;

pub mod estimator;

pub mod systems;

pub mod rollout;

pub mod page;

pub mod state;

pub mod cluster;

pub mod api;

#[cfg(test)]
mod testing;

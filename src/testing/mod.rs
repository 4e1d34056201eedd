//! Support for the unit tests: small hubs of each system, a simulation of the hub's loops, and real servers.

pub mod karmada;
pub mod kruise;
pub mod kubefleet;
#[path = "../../tests/support/server/mod.rs"]
pub mod server;
mod simulation;
#[allow(dead_code, reason = "the tests of the built program use the rest")]
#[path = "../../tests/support/terminal.rs"]
pub mod terminal;
mod wire;

pub use wire::Wire;

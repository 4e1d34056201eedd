//! rollscope: a terminal dashboard and debugger for multi-cluster Kubernetes rollouts.
//!
//! Each module may import only those listed after it; `docs/architecture.md` says why.

mod cli;

mod ui;

mod demo;

mod control;

mod observe;

mod explain;

mod reconcile;

mod state;

mod cluster;

mod api;

#[cfg(test)]
#[path = "../tests/support/server/mod.rs"]
mod test_server;
#[cfg(test)]
#[allow(dead_code, reason = "the tests of the built program use the rest")]
#[path = "../tests/support/terminal.rs"]
mod test_terminal;
#[cfg(test)]
use test_server as server;

fn main() -> std::process::ExitCode {
    // Backtrace reports are for our own bugs. What a user can fix is a `Problem`.
    let _ = color_eyre::install();
    cli::main()
}

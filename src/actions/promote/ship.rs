//! The command that puts a release on the hub, once a promotion holds the rollout.

use std::{io, process::Stdio};

use futures::{FutureExt, future::BoxFuture};
use tokio::process::Command;

pub trait Ship: Send + Sync {
    /// It is shown and stored, so it never holds the command's arguments.
    fn name(&self) -> &str;

    /// The error is a clause that follows the name.
    fn run(&self) -> BoxFuture<'_, Result<(), String>>;
}

pub struct Program {
    pub program: String,
    pub arguments: Vec<String>,
    /// Whether it gets our stdin, and its output goes to our stderr. That output is never stored.
    pub is_heard: bool,
}

impl Ship for Program {
    fn name(&self) -> &str {
        &self.program
    }

    fn run(&self) -> BoxFuture<'_, Result<(), String>> {
        let output = || if self.is_heard { Stdio::from(io::stderr()) } else { Stdio::null() };
        let input = if self.is_heard { Stdio::inherit() } else { Stdio::null() };
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).stdin(input).stdout(output()).stderr(output()).kill_on_drop(true);
        async move {
            let status = command.status().await.map_err(|error| format!("cannot be started: {error}"))?;
            match status.code() {
                Some(0) => Ok(()),
                Some(code) => Err(format!("exited with {code}")),
                None => Err("was ended by a signal".to_owned()),
            }
        }
        .boxed()
    }
}

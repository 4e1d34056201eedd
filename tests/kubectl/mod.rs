//! What someone who is used to kubectl expects, with the real kubectl beside us.

mod answers;
mod connections;
mod habits;
mod kubeconfigs;

use std::process::Command;

use crate::support::{Outcome, Rollscope, server::program};

/// Runs kubectl in the same environment as `rollscope`.
fn kubectl(rollscope: &Rollscope, arguments: &str) -> Outcome {
    let cache = tempfile::tempdir().unwrap();
    let mut command = Command::new(program("kubectl"));
    command.env_clear().envs(rollscope.env.iter().cloned()).env("KUBECACHEDIR", cache.path());
    command.args(shell_words::split(arguments).unwrap()).output().unwrap().into()
}

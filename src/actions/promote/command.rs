//! A check that runs a shell command.

use std::{io, process::Stdio, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use tokio::process::Command;

use super::check::{Check, Round};
use crate::api::{
    promotion::{CheckResult, Measurement},
    time,
};

pub struct ShellCheck {
    pub name: String,
    pub command: String,
    pub timeout: Duration,
    /// Whether its output goes to our stderr. It is never stored.
    pub is_heard: bool,
}

/// Ends a check's whole process group, so that nothing that it started outlives it.
struct Group(Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(id) = self.0 {
            let _ = std::process::Command::new("sh")
                .args(["-c", &format!("kill -KILL -{id}")])
                .stderr(Stdio::null())
                .status();
        }
    }
}

impl ShellCheck {
    async fn run(&self, round: &Round) -> Result<Option<i32>, String> {
        let output = || if self.is_heard { Stdio::from(io::stderr()) } else { Stdio::null() };
        let mut child = Command::new("sh")
            .args(["-c", &self.command])
            .env("ROLLSCOPE_REF", round.rollout.to_string())
            .env("ROLLSCOPE_CLUSTERS", round.wave.iter().map(|name| &**name).collect::<Vec<_>>().join(","))
            .env("ROLLSCOPE_REVISION", &*round.revision)
            .env("ROLLSCOPE_SINCE", time::stamp(round.since))
            .stdin(Stdio::null())
            .stdout(output())
            .stderr(output())
            .process_group(0)
            .spawn()
            .map_err(|error| format!("sh cannot be started: {error}"))?;
        let mut group = Group(child.id());
        let status = tokio::time::timeout(self.timeout, child.wait()).await;
        let status =
            status.map_err(|_| format!("it ran for more than {}", humantime::format_duration(self.timeout)))?;
        group.0 = None;
        status.map(|status| status.code()).map_err(|error| error.to_string())
    }
}

impl Check for ShellCheck {
    fn name(&self) -> &str {
        &self.name
    }

    fn measure<'a>(&'a self, round: &'a Round) -> BoxFuture<'a, Vec<Measurement>> {
        async move {
            let (result, detail) = match self.run(round).await {
                Ok(Some(0)) => (CheckResult::Passed, "exit code 0".to_owned()),
                Ok(Some(1)) => (CheckResult::Failed, "exit code 1".to_owned()),
                Ok(Some(code)) => (CheckResult::Unknown, format!("exit code {code}")),
                Ok(None) => (CheckResult::Unknown, "a signal ended it".to_owned()),
                Err(why) => (CheckResult::Unknown, why),
            };
            vec![round.measurement(&self.name, &round.wave, result, &detail)]
        }
        .boxed()
    }
}

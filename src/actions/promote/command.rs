//! A check that runs a shell command.

use std::{io, os::unix::process::CommandExt, process::Stdio, time::Duration};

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

/// Every process of one run of a check inherits this variable, with a value of that run's own.
const RUN_VARIABLE: &str = "ROLLSCOPE_CHECK_RUN";

/// Waits for its input to close, then kills process group `$1`. On Linux it also kills each process whose environment
/// has `$2`, since `timeout`, `setsid` and daemons leave the group.
const CLEAN_UP: &str = r#"
read -r _
kill -KILL -"$1"
for file in $(grep -lzxF "$2" /proc/[0-9]*/environ); do
    id=${file#/proc/}
    kill -KILL "${id%/environ}"
done"#;

/// Ends a check's processes when it is dropped. It is a process itself, so that it also acts if rollscope is killed.
struct Cleaner(std::process::Child);

impl Cleaner {
    fn start(group: u32, run: &str) -> io::Result<Self> {
        let cleaner = std::process::Command::new("sh")
            .args(["-c", CLEAN_UP, "sh", &group.to_string(), &format!("{RUN_VARIABLE}={run}")])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self(cleaner))
    }
}

impl Drop for Cleaner {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.0.wait();
    }
}

impl ShellCheck {
    async fn run(&self, round: &Round) -> Result<Option<i32>, String> {
        let output = || if self.is_heard { Stdio::from(io::stderr()) } else { Stdio::null() };
        let cannot_start = |error: io::Error| format!("sh cannot be started: {error}");
        let run = format!("{}-{:x}", std::process::id(), fastrand::u64(..));
        let mut child = Command::new("sh")
            .args(["-c", &self.command])
            .env("ROLLSCOPE_REF", round.rollout.to_string())
            .env("ROLLSCOPE_CLUSTERS", round.wave.iter().map(|name| &**name).collect::<Vec<_>>().join(","))
            .env("ROLLSCOPE_REVISION", &*round.revision)
            .env("ROLLSCOPE_SINCE", time::stamp(round.since))
            .env(RUN_VARIABLE, &run)
            .stdin(Stdio::null())
            .stdout(output())
            .stderr(output())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .map_err(cannot_start)?;
        let _cleaner = child.id().map(|group| Cleaner::start(group, &run)).transpose().map_err(cannot_start)?;
        let status = tokio::time::timeout(self.timeout, child.wait()).await;
        let status =
            status.map_err(|_| format!("it ran for more than {}", humantime::format_duration(self.timeout)))?;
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

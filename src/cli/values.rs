//! Parsers for the values of flags.

use std::time::Duration;

pub use crate::api::time::parse_duration as duration;
use crate::{actions::waves::Tolerance, api::Time};

pub fn moment(text: &str) -> Result<Time, String> {
    text.parse().map_err(|_| "write it like 2026-03-02T10:00:00Z".to_owned())
}

#[derive(clap::Args)]
pub struct MemberContexts {
    /// The kubeconfig context of a member, where it is not named after the cluster; may be repeated
    #[arg(long = "member", value_name = "CLUSTER=CONTEXT", value_parser = member)]
    pub contexts: Vec<(String, String)>,
}

fn member(text: &str) -> Result<(String, String), String> {
    let (cluster, context) = text.split_once('=').unwrap_or((text, text));
    if cluster.is_empty() || context.is_empty() {
        return Err("write CLUSTER=CONTEXT, with neither of them empty".to_owned());
    }
    Ok((cluster.to_owned(), context.to_owned()))
}

#[derive(Clone, Copy, clap::Args)]
pub struct UnknownHealth {
    /// Pass when everything is applied, although the health of some object, such as a Job, cannot be told
    #[arg(long = "accept-unknown-health")]
    pub is_accepted: bool,
}

impl UnknownHealth {
    pub fn tolerance(self) -> Tolerance {
        Tolerance { accepts_unknown_health: self.is_accepted, ..Tolerance::default() }
    }
}

/// An empty tag would match every pause that has none.
pub fn tag(text: &str) -> Result<String, String> {
    Some(text.trim().to_owned()).filter(|tag| !tag.is_empty()).ok_or("give a name, such as INC-1234".to_owned())
}

/// As in kubectl, a bare number is seconds.
pub fn timeout(text: &str) -> Result<Duration, String> {
    text.parse::<u32>().map(|seconds| Duration::from_secs(seconds.into())).or_else(|_| duration(text))
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum DryRun {
    None,
    Client,
    Server,
}

#[derive(Clone, Copy, clap::Args)]
pub struct DryRunFlag {
    /// Show the writes and make none. With =server, the server tries each and stores nothing
    #[arg(long, value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    dry_run: Option<DryRun>,
}

impl DryRunFlag {
    pub fn is_set(self) -> bool {
        self.dry_run.is_some_and(|how| how != DryRun::None)
    }

    /// Only a dry run on the client does without a writer, and so works on a file.
    pub fn needs_writer(self) -> bool {
        self.dry_run != Some(DryRun::Client)
    }
}

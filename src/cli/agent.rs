//! `rollscope agent`.

use std::{io, path::PathBuf, sync::Arc};

use tracing_subscriber::{filter::Targets, fmt::format::debug_fn, prelude::*};

use super::globals::Globals;
use crate::{
    agent::Agent,
    api::{Problem, text},
    cluster::{
        Cluster,
        live::{Access, Live},
    },
};

#[derive(clap::Args)]
#[group(id = "agent")]
pub struct Args {
    /// The cluster's MemberCluster on the hub, which --kubeconfig and --context name
    #[arg(value_parser = cluster_name)]
    name: String,
    /// How to reach the member cluster
    #[arg(long, value_name = "FILE")]
    member_kubeconfig: PathBuf,
    /// [default: that file's current context]
    #[arg(long, value_name = "NAME")]
    member_context: Option<String>,
}

/// It becomes part of a namespace's name.
fn cluster_name(name: &str) -> Result<String, String> {
    let fits = !name.is_empty() && name.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-');
    fits.then(|| name.to_owned())
        .ok_or_else(|| "a cluster's name has only lower-case letters, digits and dashes".to_owned())
}

pub async fn run(globals: &Globals, args: Args) -> Result<(), Problem> {
    let hub = globals.connect(&globals.access()).await?;
    let member = globals
        .connect(&Access {
            kubeconfig: Some(args.member_kubeconfig),
            ..globals.access().elsewhere(args.member_context, None)
        })
        .await;
    let member = member.map_err(|problem| {
        Problem::new(format!("for the member cluster: {problem}"), "check --member-kubeconfig and --member-context")
    })?;
    let agent = Agent {
        name: args.name.into(),
        hub: writable(globals, &hub)?,
        member: writable(globals, &member)?,
        instance: format!("{:08x}", fastrand::u32(..)),
    };
    log_to_stderr();
    agent.run(crate::observe::stop_signal(&[])?).await
}

/// The agent has no use for estimators, so it reads the server directly.
fn writable(globals: &Globals, live: &Live) -> Result<Cluster, Problem> {
    globals.writing(live, Arc::new(live.clone()))
}

/// Only rollscope's own events: the client library logs whole responses, Secrets included.
fn log_to_stderr() {
    let fields = debug_fn(|writer, field, value| match field.name() {
        "message" => writer.write_str(&text::printable(&format!("{value:?}"))),
        name => write!(writer, " {name}={}", text::printable(&format!("{value:?}"))),
    });
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .fmt_fields(fields);
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), tracing::Level::INFO);
    let _ = tracing_subscriber::registry().with(lines).with(own).try_init();
}

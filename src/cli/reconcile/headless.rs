//! The loops with no screen: logs, an HTTP endpoint and signals.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
};

use tokio::net::TcpListener;
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{
    api::{Problem, text},
    cluster::Cluster,
    engine::{Engine, Loop, Options},
};

const DEFAULT_PORT: u16 = 9464;

pub async fn run(
    cluster: &Cluster,
    loops: &[Loop],
    options: Options,
    listen: Option<SocketAddr>,
) -> Result<(), Problem> {
    let mut stop = std::pin::pin!(crate::observe::stop_signal(&[])?);
    let listener = bind(listen).await?;
    log_to_stderr();
    let mut engine = tokio::select! {
        engine = Engine::start(cluster, loops, options) => engine?,
        () = &mut stop => return Ok(()),
    };
    if let Ok(address) = listener.local_addr() {
        tracing::info!(%address, "serving /metrics and /healthz");
    }
    engine.serve(listener);
    let outcome = tokio::select! {
        problem = engine.halted() => Err(problem),
        () = stop => Ok(()),
    };
    match &outcome {
        Ok(()) => tracing::info!("stopping"),
        Err(problem) => tracing::error!(error = problem.cause, next = %problem.next, "stopping"),
    }
    engine.stop().await;
    outcome
}

async fn bind(chosen: Option<SocketAddr>) -> Result<TcpListener, Problem> {
    // A standby on the same machine finds the usual port taken.
    let addresses = chosen.map_or_else(
        || [DEFAULT_PORT, 0].map(|port| (Ipv4Addr::LOCALHOST, port).into()).to_vec(),
        |address| vec![address],
    );
    TcpListener::bind(&addresses[..]).await.map_err(|error| {
        let address = chosen.map_or_else(|| Ipv4Addr::LOCALHOST.to_string(), |address| address.to_string());
        Problem::new(
            format!("cannot listen on {address}: {error}"),
            "choose another address with --listen; port 0 takes any free one",
        )
    })
}

/// Only our own events are logged: kube_client's can hold whole replies, Secrets included.
fn log_to_stderr() {
    let lines =
        tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).with_writer(|| SafeStderr);
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    let _ = tracing_subscriber::registry().with(lines).with(own).try_init();
}

/// Takes a line at a time. A log that cannot be written is no reason to stop reconciling.
struct SafeStderr;

impl io::Write for SafeStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = io::stderr().write_all(text::escape_controls(String::from_utf8_lossy(line).into_owned()).as_bytes());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

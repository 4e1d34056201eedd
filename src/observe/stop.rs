//! Being told to stop.

use futures::future::select_all;
use tokio::signal::unix::{SignalKind, signal};

use crate::api::Problem;

/// Ends on SIGTERM, SIGINT or one of `others`. The handlers are in place when this returns, so no
/// signal is missed before the first poll.
pub fn stop_signal(others: &[SignalKind]) -> Result<impl Future<Output = ()> + use<>, Problem> {
    let kinds = [SignalKind::terminate(), SignalKind::interrupt()].into_iter().chain(others.iter().copied());
    let mut signals = kinds.map(signal).collect::<Result<Vec<_>, _>>().map_err(|error| {
        Problem::new(format!("cannot listen for signals: {error}"), "check the limit on open files with `ulimit -n`")
    })?;
    Ok(async move {
        select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}

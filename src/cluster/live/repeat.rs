//! Which requests may be sent again after the connection has failed under them.

use std::{error::Error, io};

/// Whether the server has said that it did nothing with the request, as it does for those after a GOAWAY.
fn was_not_processed(cause: &(dyn Error + 'static)) -> bool {
    cause.downcast_ref::<h2::Error>().is_some_and(|error| match error.reason() {
        Some(h2::Reason::NO_ERROR) => error.is_go_away() && error.is_remote(),
        Some(h2::Reason::REFUSED_STREAM) => error.is_remote(),
        _ => false,
    })
}

/// Whether a connection that had been made was lost.
fn was_cut(cause: &(dyn Error + 'static)) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    let is_reset = |error: &io::Error| matches!(error.kind(), ConnectionReset | BrokenPipe | UnexpectedEof);
    let has_ended = |error: &hyper::Error| error.is_incomplete_message() || error.is_canceled() || error.is_closed();
    cause.is::<h2::Error>() || cause.downcast_ref().is_some_and(is_reset) || cause.downcast_ref().is_some_and(has_ended)
}

/// A write that may have been carried out is never sent again.
pub fn is_safe(error: &(dyn Error + 'static), only_reads: bool) -> bool {
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    causes.any(|cause| was_not_processed(cause) || (only_reads && was_cut(cause)))
}

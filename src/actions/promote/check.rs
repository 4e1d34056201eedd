//! What a promotion asks of a check.

use std::time::Duration;

use futures::{FutureExt, future::BoxFuture};

use crate::api::{
    Name, Problem, RolloutRef, Time,
    promotion::{CheckResult, Measurement},
    text, time,
};

/// One round of checks on a wave.
#[derive(Debug, Clone, PartialEq)]
pub struct Round {
    pub rollout: RolloutRef,
    /// Clusters, or a CloneSet's pods.
    pub wave: Vec<Name>,
    /// As in `Target::revision`.
    pub revision: Name,
    /// When we saw the wave ready.
    pub since: Time,
    pub now: Time,
    /// The bake is over, so this round decides.
    pub is_last: bool,
}

pub trait Check: Send + Sync {
    /// It is shown and stored, so it never holds a command's arguments or a credential.
    fn name(&self) -> &str;

    /// Finds what can be found wrong before the first write.
    fn rehearse<'a>(&'a self, _round: &'a Round) -> BoxFuture<'a, Result<(), Problem>> {
        async { Ok(()) }.boxed()
    }

    /// The last round gives at least one measurement.
    fn measure<'a>(&'a self, round: &'a Round) -> BoxFuture<'a, Vec<Measurement>>;
}

impl Round {
    pub fn window(&self) -> Duration {
        (self.now - self.since).to_std().unwrap_or_default()
    }

    pub fn measurement(&self, check: &str, on: &[Name], result: CheckResult, detail: &str) -> Measurement {
        let on = text::some_of(on, 4);
        let detail = text::shorten(detail, 200);
        Measurement { check: check.to_owned(), on, result, detail, at: time::whole(self.now) }
    }
}

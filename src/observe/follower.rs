//! The one way to follow rollouts until something holds, for `wait`, `get -w` and the actions that take a while.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::{
    observer::{Health, Observer},
    sources::Sources,
};
use crate::{
    api::{Failure, RolloutRef},
    rollout::Report,
    state::Scope,
    systems,
};

/// An answer must hold this long. That rides out a stale watch cache, and gives the hub time to notice an edit.
pub const SETTLE: Duration = Duration::from_secs(2);
/// The longest that a look waits for a change, so that the caller can mind its own deadlines.
const GLANCE: Duration = Duration::from_millis(250);

/// How far one look can be trusted.
#[derive(Debug, Clone, PartialEq)]
pub enum Sight {
    Loading,
    Stale(Failure),
    Fresh,
}

pub struct Follower {
    pub observer: Observer,
    has_loaded: bool,
}

impl Follower {
    pub fn start(sources: Sources, scope: Scope) -> Self {
        Self { observer: Observer::start(sources, scope), has_loaded: false }
    }

    /// Waits a moment for a change. The first answer that is not `Loading` has all its evidence.
    pub async fn look(&mut self) -> Sight {
        self.look_within(GLANCE).await
    }

    pub async fn look_within(&mut self, patience: Duration) -> Sight {
        let _ = timeout(patience, self.observer.advance()).await;
        match self.observer.health() {
            Health::Loading => Sight::Loading,
            _ if self.observer.is_fetching() && !self.has_loaded => Sight::Loading,
            health => {
                self.has_loaded = true;
                if let Health::Stale { failure, .. } = health { Sight::Stale(failure) } else { Sight::Fresh }
            }
        }
    }

    pub fn report(&self, rollout: &RolloutRef) -> Report {
        systems::of(rollout).report(self.observer.moment(), rollout)
    }
}

/// Times how long an answer has been the same.
pub struct Steady<T>(Option<(T, Instant)>);

impl<T> Default for Steady<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: PartialEq> Steady<T> {
    pub fn held_for(&mut self, answer: T, now: Instant) -> Duration {
        let since = self.0.take().filter(|(before, _)| *before == answer).map_or(now, |(_, since)| since);
        self.0 = Some((answer, since));
        now - since
    }

    pub fn forget(&mut self) {
        self.0 = None;
    }
}

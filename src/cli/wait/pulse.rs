//! Whether the hub's controller has shown, since a wait began, that it is running.

use std::time::Duration;

use tokio::time::Instant;

use crate::api::Time;

/// A member's heartbeat, which may be the only sign that can be read, comes every minute by default.
const PATIENCE: Duration = Duration::from_secs(75);

/// It compares the hub's times only with each other, so our own clock need not agree with the hub's.
#[derive(Default)]
pub struct Pulse {
    first: Option<(Option<Time>, Instant)>,
    has_beaten: bool,
}

impl Pulse {
    /// Takes the time of the controller's latest sign of life.
    pub fn observe(&mut self, sign: Option<Time>, now: Instant) {
        let (first, _) = self.first.get_or_insert((sign, now));
        self.has_beaten |= sign > *first;
    }

    pub fn has_beaten(&self) -> bool {
        self.has_beaten
    }

    pub fn is_overdue(&self, now: Instant) -> bool {
        self.first.is_some_and(|(_, since)| now - since >= PATIENCE)
    }
}

//! The time in which one wave must stay ready and pass its checks.

use crate::api::{Name, Time, time};

pub struct Bake {
    pub wave: Vec<Name>,
    pub since: Time,
    pub end: Time,
    pub next_round: Time,
    /// The hub's name for the revision when the wave was last ready. It changes when an autoscaler scales.
    pub source: String,
    pub has_passed: bool,
    /// The seconds between two rounds of checks.
    interval: i64,
}

impl Bake {
    pub fn new(wave: Vec<Name>, source: String, now: Time, seconds: i64) -> Self {
        let interval = (seconds / 10).clamp(1, 30);
        let end = time::after(now, seconds);
        Self {
            wave,
            since: now,
            end,
            next_round: time::after(now, interval).min(end),
            source,
            has_passed: false,
            interval,
        }
    }

    /// A round has ended at `now`.
    pub fn checked(&mut self, has_passed: bool, now: Time) {
        self.has_passed = has_passed;
        self.next_round = time::after(now, self.interval).min(self.end.max(now));
    }
}

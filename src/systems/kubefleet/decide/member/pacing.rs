//! The agent's backoff, so that neither a failure nor a fight with another controller becomes a hot loop.

use crate::api::{Time, time};

const LONGEST_RETRY_SECONDS: i64 = 60;
const LONGEST_BACKOFF_SECONDS: i64 = 300;
/// A one-off edit is reverted at once. The agent backs off only when a change keeps coming back.
const REVERTS_BEFORE_BACKOFF: u32 = 3;

fn backoff_seconds(times: u32, longest: i64) -> i64 {
    2i64.saturating_pow(times).min(longest)
}

/// 1, 2, 4 … 60 seconds after the first, second, third … failure in a row.
pub fn retry_at(failures: u32, now: Time) -> Time {
    time::after(now, backoff_seconds(failures.saturating_sub(1), LONGEST_RETRY_SECONDS))
}

/// How many times the agent has recently reverted someone else's change to one object.
#[derive(Debug, Clone, Copy, Default)]
pub struct Reverts {
    count: u32,
    last: Option<Time>,
}

impl Reverts {
    pub fn record(&mut self, now: Time) {
        let quiet = self.last.is_none_or(|last| now > time::after(last, 2 * LONGEST_BACKOFF_SECONDS));
        *self = Self { count: if quiet { 1 } else { self.count.saturating_add(1) }, last: Some(now) };
    }

    pub fn held_until(&self, now: Time) -> Option<Time> {
        let hold = backoff_seconds(self.count.checked_sub(REVERTS_BEFORE_BACKOFF)? + 2, LONGEST_BACKOFF_SECONDS);
        Some(time::after(self.last?, hold)).filter(|until| now < *until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_keeps_returning_is_undone_ever_more_slowly() {
        let mut reverts = Reverts::default();
        let mut now = Time::UNIX_EPOCH;
        let holds = [0; 11].map(|_| {
            reverts.record(now);
            let since = now;
            now = reverts.held_until(now).unwrap_or(now);
            (now - since).num_seconds()
        });
        assert_eq!(holds, [0, 0, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
        now = time::after(now, 601);
        reverts.record(now);
        assert_eq!(reverts.held_until(now), None);
    }
}

//! Instants, and how they are written for servers and for people.

use std::time::Duration;

use chrono::{DateTime, SecondsFormat, SubsecRound, TimeDelta, Utc};

pub type Time = DateTime<Utc>;

/// Kubernetes keeps whole seconds, so a time must be cut before it is stored or compared.
pub fn whole(time: Time) -> Time {
    time.trunc_subsecs(0)
}

pub fn stamp(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

pub fn parse(text: &str) -> Option<Time> {
    text.parse().ok()
}

/// As a flag takes it.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 86_400);
    humantime::parse_duration(text)
        .map(|length| length.min(YEAR))
        .map_err(|_| "write it like 90s, 10m or 1h30m".to_owned())
}

/// Adds seconds that came from a cluster, where any size is possible.
pub fn after(time: Time, seconds: i64) -> Time {
    const CENTURY: i64 = 100 * 365 * 86_400;
    time.checked_add_signed(TimeDelta::seconds(seconds.clamp(-CENTURY, CENTURY))).unwrap_or(time)
}

/// Whole seconds until `deadline`, rounded up and never negative.
pub fn seconds_until(deadline: Time, now: Time) -> i64 {
    ((deadline - now).num_milliseconds().max(0) + 999) / 1000
}

/// A length of time the way kubectl writes ages: `45s`, `4m39s`, `14m`, `3h5m`, `12d`.
pub fn span(length: TimeDelta) -> String {
    let seconds = length.num_seconds().max(0);
    let minutes = seconds / 60;
    let hours = seconds / 3600;
    let days = seconds / 86_400;
    match seconds {
        ..60 => format!("{seconds}s"),
        60..600 if seconds % 60 != 0 => format!("{minutes}m{}s", seconds % 60),
        60..3600 => format!("{minutes}m"),
        3600..28_800 if minutes % 60 != 0 => format!("{hours}h{}m", minutes % 60),
        3600..172_800 => format!("{hours}h"),
        _ => format!("{days}d"),
    }
}

pub fn age(since: Time, now: Time) -> String {
    span(now - since)
}

pub fn countdown(deadline: Time, now: Time) -> String {
    match seconds_until(deadline, now) {
        left @ ..3600 => format!("{}:{:02}", left / 60, left % 60),
        left => format!("{}:{:02}:{:02}", left / 3600, left / 60 % 60, left % 60),
    }
}

/// The latest of `times` that has come, and the earliest that has not.
pub fn around(times: impl Iterator<Item = Time>, now: Time) -> (Option<Time>, Option<Time>) {
    times.fold((None, None), |(last, next), at| {
        if at <= now { (last.max(Some(at)), next) } else { (last, Some(next.map_or(at, |next: Time| next.min(at)))) }
    })
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_lose_precision_as_they_grow() {
        let written = [-5, 45, 120, 279, 710, 11_100, 90_000, 300_000].map(|s| span(TimeDelta::seconds(s)));
        assert_eq!(written, ["0s", "45s", "2m", "4m39s", "11m", "3h5m", "25h", "3d"]);
    }

    #[test]
    fn a_countdown_rounds_up_and_stops_at_zero() {
        let now = parse("2026-03-02T10:00:00.200Z").unwrap();
        assert_eq!(countdown(after(whole(now), 20), now), "0:20");
        assert_eq!(countdown(after(now, -3), now), "0:00");
        assert_eq!(countdown(after(now, 3661), now), "1:01:01");
    }
}

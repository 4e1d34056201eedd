//! Parsers for the values of flags.

use std::time::Duration;

use crate::api::Time;

pub fn moment(text: &str) -> Result<Time, String> {
    text.parse().map_err(|_| "write it like 2026-03-02T10:00:00Z".to_owned())
}

pub fn duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 86_400);
    humantime::parse_duration(text)
        .map(|length| length.min(YEAR))
        .map_err(|_| "write it like 90s, 10m or 1h30m".to_owned())
}

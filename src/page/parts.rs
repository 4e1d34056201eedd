//! Pieces that many pages share.

use super::{Line, Page, Row, Tone};
use crate::api::{ConditionStatus, Conditions, Time, secrets, time};

pub fn age(since: Option<Time>, now: Time) -> Line {
    Line::faint(since.map(|since| time::age(since, now)).unwrap_or_default())
}

/// `generation` is the object's, where the conditions refer to it. `subject` is the kind they are about.
pub fn conditions(page: &mut Page, conditions: &Conditions, generation: Option<i64>, subject: &str, now: Time) {
    page.heading("Conditions");
    if conditions.iter().next().is_none() {
        return page.text(Tone::Faint, "  none reported yet");
    }
    page.columns(&["TYPE", "STATUS", "AGE", "REASON AND MESSAGE"]);
    for condition in conditions.iter() {
        let old = generation.filter(|generation| *generation != condition.observed_generation);
        let tone = match condition.status {
            _ if old.is_some() => Tone::Faint,
            ConditionStatus::True => Tone::Good,
            ConditionStatus::False | ConditionStatus::Unknown => Tone::Warning,
        };
        let mut words = Line::default();
        if let Some(generation) = old {
            words.push(Tone::Warning, format!("(old generation {} of {generation}) ", condition.observed_generation));
        }
        words.push(Tone::Plain, &condition.reason);
        if !condition.message.is_empty() {
            words.push(Tone::Faint, format!(": {}", secrets::shown_message(subject, &condition.message)));
        }
        page.cells(vec![
            Line::plain(&condition.name),
            Line::of(tone, condition.status.to_string()),
            age(condition.last_transition_time, now),
            words,
        ]);
    }
}

/// `bodies` adds what each write sends.
pub fn writes(page: &mut Page, writes: &[crate::api::Write], bodies: bool) {
    for write in writes {
        page.rows.push(Row::Text(
            Line::plain(format!("  {}", write.title())).and(Tone::Faint, format!(": {}", write.reason)),
        ));
        if let Some(body) = write.masked_body().filter(|_| bodies) {
            page.text(Tone::Faint, format!("    {body}"));
        }
    }
}

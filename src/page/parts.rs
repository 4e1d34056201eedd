//! Pieces that many pages share.

use super::{Line, Page, Row, Tone};
use crate::api::{ConditionStatus, Conditions, Time, secrets, time};

/// A false condition whose reason has one of these words only waits, for a person or for its turn.
const HOLDS: [&str; 4] = ["Waiting", "Stopp", "NotStarted", "Suspend"];

pub fn age(since: Option<Time>, now: Time) -> Line {
    Line::faint(since.map(|since| time::age(since, now)).unwrap_or_default())
}

/// `bodies` adds what each write sends.
pub fn writes(page: &mut Page, writes: &[crate::api::Write], bodies: bool) {
    for write in writes {
        page.rows.push(Row::Text(
            Line::plain(format!("  {}", write.title())).and(Tone::Faint, format!(": {}", write.reason)),
        ));
        if bodies && let Some(body) = write.masked_body() {
            page.text(Tone::Faint, format!("    {body}"));
        }
    }
}

/// `generation` is the object's, where the conditions refer to it. `subject` is the kind that they are about.
pub fn conditions(page: &mut Page, conditions: &Conditions, generation: Option<i64>, subject: &str, now: Time) {
    if conditions.iter().next().is_none() {
        return page.text(Tone::Faint, "No condition has been reported.");
    }
    page.columns(&[]);
    for condition in conditions.iter() {
        let old = generation.filter(|generation| *generation != condition.observed_generation);
        let (tone, glyph) = match condition.status {
            _ if old.is_some() => (Tone::Faint, "?"),
            ConditionStatus::True => (Tone::Good, "✓"),
            ConditionStatus::False if HOLDS.iter().any(|hold| condition.reason.contains(hold)) => (Tone::Plain, "◔"),
            ConditionStatus::False => (Tone::Warning, "✗"),
            ConditionStatus::Unknown => (Tone::Warning, "?"),
        };
        let mut words = Line::default();
        if let Some(generation) = old {
            words.push(
                Tone::Warning,
                format!("{} at old generation {} of {generation}: ", condition.status, condition.observed_generation),
            );
        }
        words.push(Tone::Plain, &condition.reason);
        page.cells(vec![
            Line::of(tone, glyph).and(Tone::Plain, format!(" {}", condition.name)),
            age(condition.last_transition_time, now),
            words,
        ]);
        if !condition.message.is_empty() {
            page.text(Tone::Faint, format!("  \"{}\"", secrets::shown_message(subject, &condition.message)));
        }
    }
}

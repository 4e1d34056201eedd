//! Causes as pages: of one rollout, and across the fleet.

use super::look;
use crate::{
    api::{Time, text, time},
    page::{Line, Page, Row, Tone},
    rollout::{Cause, Phase, SharedCause, Summary},
};

/// One sentence that stands on its own.
pub fn sentence(summary: &Summary, now: Time) -> String {
    let state = if summary.phase == Phase::Unknown { "in an unknown state" } else { summary.phase.word() };
    let reason = look::reason(summary, now);
    if reason.starts_with("paused ") || reason.starts_with("being paused ") {
        return format!("{} is {reason}.", summary.rollout);
    }
    format!("{} is {state}{}{reason}.", summary.rollout, if reason.is_empty() { "" } else { ": " })
}

pub fn rollout(summary: &Summary, now: Time) -> Page {
    let mut page = Page::titled(Line::of(look::phase(summary.phase).0, sentence(summary, now)));
    page.object = Some((summary.rollout.kind.kind(), summary.rollout.key.clone()));
    for each in &summary.causes {
        cause(&mut page, each, summary, now);
    }
    page
}

fn cause(page: &mut Page, cause: &Cause, summary: &Summary, now: Time) {
    let (tone, glyph) = look::cause(cause, summary);
    let age = cause.since.map(|since| format!(", {}", time::age(since, now))).unwrap_or_default();
    if !page.rows.is_empty() {
        page.rows.push(Row::Blank);
    }
    page.rows.push(Row::Heading(
        Line::of(tone, format!("{glyph} {}{age}", cause.title)).and(Tone::Faint, format!("  [{}]", cause.code)),
    ));
    page.columns(&[]);
    let message = if cause.message == cause.title { String::new() } else { text::shorten(&cause.message, 1000) };
    for (label, words) in [
        ("where", text::some_of(&cause.clusters, 20)),
        ("what", cause.manifest.clone().unwrap_or_default()),
        ("says", message),
        ("next", cause.next.to_string()),
    ] {
        if !words.is_empty() {
            page.cells(vec![Line::faint(format!("  {label:5}")), Line::plain(words)]);
        }
    }
}

pub fn shared(page: &mut Page, causes: &[SharedCause]) {
    for cause in causes {
        page.heading(format!("! {}", cause.title));
        page.text(Tone::Faint, format!("  → {}", cause.next));
        page.text(Tone::Plain, format!("  {}", text::some_of(&cause.rollouts, 8)));
    }
}

//! The entries of timelines, in words.

use crate::{
    api::{Name, Time, promotion::CheckResult, text},
    page::{Line, Link, Page, Tone},
    rollout::{Versions, timeline::Happening, wording::look},
    ui::context::Context,
};

/// What it happened to, unless that is the whole rollout, and what happened.
pub fn words(happening: &Happening, versions: Option<&Versions>) -> (Option<Name>, Line) {
    let version = |revision: &Name| versions.map_or(format!("revision {revision}"), |versions| versions.name(revision));
    match happening {
        Happening::Target { name, cell, revision, detail, .. } => {
            let runs = if revision.is_empty() { String::new() } else { format!(", on {}", version(revision)) };
            (Some(name.clone()), look::labelled(look::cell(*cell), detail).and(Tone::Plain, runs))
        }
        Happening::Removed { name } => (Some(name.clone()), Line::plain("− removed")),
        Happening::Step { name } => (None, Line::of(Tone::Accent, format!("● {name} was updated during the pause"))),
        Happening::Pause(Some(pause)) => (None, Line::of(Tone::Accent, format!("● paused {pause}"))),
        Happening::Pause(None) => (None, Line::of(Tone::Accent, "● the pause was lifted")),
        Happening::Check(measurement) => {
            let mark = match measurement.result {
                CheckResult::Passed => (Tone::Good, "✓"),
                CheckResult::Failed => (Tone::Bad, "✗"),
                CheckResult::Unknown => (Tone::Warning, "?"),
            };
            (None, look::labelled(mark, measurement.to_string()))
        }
        Happening::Promotion { by, status } => (None, Line::of(Tone::Accent, format!("● promotion by {by}: {status}"))),
        Happening::Release { revision, edits } => {
            let objects = text::some_of(edits.names(), 3);
            let words = if !edits.has_revision() {
                format!("◆ a change to {objects} was released")
            } else if revision.is_empty() {
                "◆ an edit was released".to_owned()
            } else if objects.is_empty() {
                format!("◆ {} was released", version(revision))
            } else {
                format!("◆ {} was released, with a change to {objects}", version(revision))
            };
            (None, Line::of(Tone::Accent, words))
        }
        Happening::Phase { phase, reason } => {
            (None, Line::join([look::labelled(look::phase(*phase), phase.word()), Line::plain(reason)], ": "))
        }
    }
}

pub fn time_of_day(at: Time) -> Line {
    Line::faint(at.format("%H:%M:%S").to_string())
}

pub fn recent(cx: &Context) -> Page {
    let mut page = Page::titled(Line::plain("Recent changes, in UTC"));
    page.columns(&[]);
    for (rollout, entry) in cx.digest().recent.iter().rev().take(60) {
        let (name, words) = words(&entry.happening, cx.cache.known_versions(rollout).as_deref());
        let what = Line::join([Line::plain(name.unwrap_or_default()), words], " ");
        page.link(Link::Rollout(rollout.clone()), vec![time_of_day(entry.at), Line::plain(&rollout.key.name), what]);
    }
    if cx.digest().recent.is_empty() {
        page.text(Tone::Faint, "Nothing has changed since the dashboard opened.");
    }
    page
}

//! What has happened, in words.

use super::look;
use crate::{
    api::{Name, Time, promotion::CheckResult, text},
    page::{Line, Tone},
    rollout::{
        activity::{Item, What},
        timeline::Happening,
        versions::Versions,
    },
};

/// What it happened to, unless that is the whole rollout, and what happened.
pub fn words(happening: &Happening, versions: Option<&Versions>) -> (Option<Name>, Line) {
    let version = |revision: &Name| versions.map_or(format!("revision {revision}"), |versions| versions.name(revision));
    match happening {
        Happening::Target { name, cell, revision, detail, .. } => {
            let runs = match versions {
                _ if revision.is_empty() => String::new(),
                Some(versions) => format!(", on {}", versions.name_once_on(name, revision)),
                None => format!(", on {}", version(revision)),
            };
            (Some(name.clone()), look::labelled(look::cell(*cell), detail).and(Tone::Plain, runs))
        }
        Happening::Removed { name } => (Some(name.clone()), Line::plain("− removed")),
        Happening::Step { name } => (None, Line::of(Tone::Accent, format!("● {name} was updated during the pause"))),
        Happening::Pause(Some(pause)) => (None, Line::of(Tone::Accent, format!("● paused {pause}"))),
        Happening::Pause(None) => (None, Line::of(Tone::Accent, "● resumed")),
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

/// Whom it is about, and what happened.
pub fn item(item: &Item, versions: Option<&Versions>) -> (String, Line) {
    let (subject, line) = match (&item.what, &item.rollouts[..]) {
        (What::Action { subject, message, .. }, _) => {
            (subject.to_string(), Line::of(Tone::Accent, format!("● {message}")))
        }
        (What::Happened(happening), [rollout]) => (rollout.key.name.to_string(), words(happening, versions).1),
        (What::Happened(happening), many) => (text::count(many.len(), "rollout"), words(happening, None).1),
    };
    (subject, line.retold(|text| versions.unwrap_or(&Versions::default()).retell(text)))
}

pub fn time_of_day(at: Time) -> Line {
    Line::faint(at.format("%H:%M:%S").to_string())
}

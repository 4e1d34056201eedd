//! A target's row: its state, how it is counted, and what it waits for.

use chrono::TimeDelta;

use super::look;
use crate::{
    api::{Time, text, time},
    page::{Line, Tone},
    rollout::{
        Cell, Check, Counted, Gate, GateState, Mark, Next, Outcome, Report, Stage, Summary, Target, TargetState,
    },
};

pub fn state(target: &Target) -> Line {
    let drift = if target.drift().is_some() && !target.detail.contains("drift") { ", drift" } else { "" };
    look::labelled(look::cell(Cell::of(target)), format!("{}{drift}", target.detail))
}

pub fn counted(target: &Target) -> Line {
    Line::plain(match target.counted {
        Counted::Ready => "ready".to_owned(),
        Counted::NotReady => "not ready".to_owned(),
        Counted::Replicas { ready, desired } => format!("{}/{desired} ready", look::figure(ready)),
        Counted::NotAtAll => String::new(),
    })
}

/// How long it took to become ready, where its timestamps tell.
pub fn took(target: &Target) -> Option<TimeDelta> {
    Some(target.since? - target.started?).filter(|length| {
        target.updated && (target.state == TargetState::Ready || target.lacks_only_health()) && length.num_seconds() > 0
    })
}

/// The row's own clock: a timer, its place in line, the time until it counts as stuck, or how long it took.
pub fn wait(target: &Target, summary: &Summary, now: Time) -> Line {
    let own = match (target.state, target.next(), &summary.next) {
        (TargetState::Waiting { since, until }, ..) => look::timer(since, until, now),
        (_, Some(next), Next::At(at)) => Line::of(Tone::Accent, format!("{next}, in {}", time::countdown(*at, now))),
        (_, Some(next), _) => Line::of(Tone::Accent, next),
        _ => Line::plain(match (target.stuck_at, target.place, took(target)) {
            (Some(at), ..) => format!("overdue in {}", time::countdown(at, now)),
            (_, Some(place), _) => format!("{} in line", text::ordinal(place)),
            (.., Some(length)) => format!("took ~{}", time::span(length)),
            _ => String::new(),
        }),
    };
    Line::join([own, notes(target)], "; ")
}

pub fn notes(target: &Target) -> Line {
    let notes = target.marks.iter().filter_map(|mark| match mark {
        Mark::Note(tone, words) => Some(Line::of(*tone, words)),
        Mark::Next(_) | Mark::Drift(_) => None,
    });
    Line::join(notes, "; ")
}

/// The empty categories, on one line.
pub fn empty_groups(report: &Report) -> String {
    let empty = report.groups.iter().filter(|group| group.targets.is_empty() && report.summary.counts.is_some());
    empty.map(|group| format!("{} (0)", group.title)).collect::<Vec<_>>().join(" · ")
}

pub fn stage_title(stage: &Stage) -> String {
    let state = match stage.outcome {
        Outcome::Passed => "done",
        Outcome::Underway => "under way",
        _ => "to come",
    };
    format!("Stage {} ({}), {state}", stage.name, stage.clusters.len())
}

/// What it is, and its state.
pub fn gate(gate: &Gate, now: Time) -> [Line; 2] {
    let name = match gate.wait_seconds.and_then(TimeDelta::try_seconds) {
        Some(length) => format!("{} wait", time::span(length)),
        None => "approval".to_owned(),
    };
    let state = match gate.state {
        GateState::Passed => Line::of(Tone::Good, "✓ passed"),
        GateState::Timer { since, until } => Line::of(Tone::Warning, "◔ ").then(look::timer(since, until, now)),
        GateState::AwaitsApproval { .. } => Line::of(Tone::Accent, "◔ needs approval"),
        GateState::ToCome => Line::faint("· to come"),
    };
    [Line::plain(name), state]
}

/// A check in a table: its glyph, then its note or else its age.
pub fn check(check: &Check, now: Time) -> Line {
    let words = match check.outcome {
        _ if !check.note.is_empty() => check.note.clone(),
        Outcome::Underway => "not yet".to_owned(),
        _ => check.since.map(|since| time::age(since, now)).unwrap_or_default(),
    };
    let (tone, glyph) = look::outcome(check.outcome);
    Line::of(tone, glyph).and(Tone::Plain, format!(" {words}"))
}

/// `✓ Started › ✓ Applied › ▶ Available`.
pub fn chain(checks: &[Check]) -> Line {
    Line::join(checks.iter().map(|check| look::labelled(look::outcome(check.outcome), check.name)), " › ")
}

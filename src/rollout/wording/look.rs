//! The glyph and tone of each state. No state is told by colour alone.

use crate::{
    api::{Time, text, time},
    page::{Line, Tone},
    rollout::{Awaited, Cell, ClusterHealth, Code, Counts, Next, Outcome, Phase, Severity, Summary},
};

pub fn phase(phase: Phase) -> (Tone, &'static str) {
    match phase {
        Phase::Stuck => (Tone::Bad, "✗"),
        Phase::Unknown => (Tone::Warning, "?"),
        Phase::Paused => (Tone::Accent, "‖"),
        Phase::Waiting => (Tone::Warning, "◔"),
        Phase::Progressing => (Tone::Busy, "▶"),
        Phase::Complete => (Tone::Good, "✓"),
    }
}

/// A drift, or a warning about a complete rollout, shows beside the phase so that the phase cannot hide it.
pub fn phase_label(summary: &Summary) -> Line {
    let warned = summary
        .causes
        .iter()
        .any(|cause| cause.severity != Severity::Note && !matches!(cause.code, Code::Drift | Code::Diff));
    labelled(phase(summary.phase), summary.phase.word())
        .and(Tone::Warning, if summary.has_drift() { " ≠" } else { "" })
        .and(Tone::Warning, if warned && summary.phase == Phase::Complete { " !" } else { "" })
}

pub fn labelled((tone, glyph): (Tone, &str), words: impl AsRef<str>) -> Line {
    Line::of(tone, format!("{glyph} {}", words.as_ref()))
}

pub fn severity(severity: Severity) -> (Tone, &'static str) {
    match severity {
        Severity::Blocking => (Tone::Bad, "✗"),
        Severity::Warning => (Tone::Warning, "!"),
        Severity::Note => (Tone::Plain, "·"),
    }
}

pub fn outcome(outcome: Outcome) -> (Tone, &'static str) {
    match outcome {
        Outcome::Passed => (Tone::Good, "✓"),
        Outcome::Underway => (Tone::Busy, "▶"),
        Outcome::Failed => (Tone::Bad, "✗"),
        Outcome::Held => (Tone::Plain, "□"),
        Outcome::NotReached => (Tone::Faint, "·"),
        Outcome::Unknown => (Tone::Warning, "?"),
    }
}

pub fn cell(cell: Cell) -> (Tone, &'static str) {
    match cell {
        Cell::Failed => (Tone::Bad, "✗"),
        Cell::Unknown => (Tone::Warning, "?"),
        Cell::Unchecked => (Tone::Plain, "?"),
        Cell::Drifted => (Tone::Warning, "≠"),
        Cell::Updating => (Tone::Busy, "▶"),
        Cell::Timer => (Tone::Warning, "◔"),
        Cell::ToDo => (Tone::Plain, "□"),
        Cell::Done => (Tone::Good, "■"),
    }
}

pub fn cell_word(cell: Cell) -> &'static str {
    match cell {
        Cell::Failed => "failed",
        Cell::Unknown => "unknown",
        Cell::Unchecked => "not checked",
        Cell::Drifted => "drift",
        Cell::Updating => "updating",
        Cell::Timer => "timer",
        Cell::ToDo => "to do",
        Cell::Done => "done",
    }
}

pub fn strip(cells: &[Cell]) -> Line {
    cells.iter().map(|each| cell(*each)).fold(Line::default(), |line, (tone, glyph)| line.and(tone, glyph))
}

pub fn legend() -> Line {
    Line::join(Cell::ALL.map(|each| strip(&[each]).and(Tone::Plain, format!(" {}", cell_word(each)))), "  ")
}

pub fn cluster_health(health: ClusterHealth) -> ((Tone, &'static str), &'static str) {
    match health {
        ClusterHealth::Healthy => ((Tone::Good, "✓"), "healthy"),
        ClusterHealth::Unhealthy => ((Tone::Bad, "✗"), "unhealthy"),
        ClusterHealth::Ready => ((Tone::Good, "✓"), "ready"),
        ClusterHealth::NotReady => ((Tone::Bad, "✗"), "not ready"),
        ClusterHealth::HeartbeatLate => ((Tone::Warning, "◔"), "heartbeat late"),
        ClusterHealth::AgentSilent => ((Tone::Bad, "?"), "agent silent"),
        ClusterHealth::NeverSeen => ((Tone::Warning, "?"), "never seen"),
        ClusterHealth::NotJoined => ((Tone::Warning, "?"), "not joined"),
        ClusterHealth::Leaving => ((Tone::Warning, "−"), "leaving"),
        ClusterHealth::Unreadable => ((Tone::Warning, "?"), "unreadable"),
        ClusterHealth::Unknown => ((Tone::Warning, "?"), "unknown"),
    }
}

pub fn timer_bar(since: Time, until: Time, now: Time) -> Line {
    const WIDTH: i64 = 10;
    let passed = ((now - since).num_seconds() * WIDTH / (until - since).num_seconds().max(1)).clamp(0, WIDTH) as usize;
    Line::of(Tone::Warning, "━".repeat(passed)).and(Tone::Faint, "┄".repeat(WIDTH as usize - passed))
}

pub fn timer(since: Time, until: Time, now: Time) -> Line {
    timer_bar(since, until, now).and(Tone::Warning, format!(" {}", time::countdown(until, now)))
}

/// What is applied and cannot be checked counts, so that it never reads as nothing done. The phase tells the two apart.
pub fn fraction(counts: Option<Counts>) -> String {
    counts.map_or("?".to_owned(), |counts| format!("{}/{}", counts.done + counts.unchecked, counts.total))
}

/// A count that may be unknown.
pub fn figure(count: Option<impl ToString>) -> String {
    count.map_or_else(|| "?".to_owned(), |count| count.to_string())
}

pub fn next(next: &Next, now: Time) -> Line {
    match next {
        Next::Nothing => Line::default(),
        Next::Moves(targets) => Line::of(Tone::Busy, text::count(targets.len(), "move")),
        Next::At(deadline) => Line::of(Tone::Warning, format!("in {}", time::countdown(*deadline, now))),
        Next::Person(Awaited::Step) => Line::of(Tone::Accent, "step"),
        Next::Person(Awaited::Resume) => Line::of(Tone::Accent, "resume"),
        Next::Person(Awaited::Approve) => Line::of(Tone::Accent, "approve"),
        Next::Person(Awaited::Edit) => Line::of(Tone::Accent, "edit"),
    }
}

/// The one-line reason, with its age.
pub fn reason(summary: &Summary, now: Time) -> String {
    summary
        .since
        .map_or_else(|| summary.reason.clone(), |since| format!("{}, {}", summary.reason, time::age(since, now)))
}

/// The reason without the workload's name, where that only repeats the rollout's.
pub fn brief_reason(summary: &Summary) -> &str {
    let without_subject = summary.causes.iter().find_map(|cause| {
        let (kind, key) = cause.manifest.as_ref()?.split_once(' ')?;
        let name = key.rsplit('/').next().filter(|name| summary.rollout.key.name.starts_with(name))?;
        summary.reason.strip_prefix(&format!("{kind} {name} "))
    });
    without_subject.map_or(&summary.reason, |rest| rest.strip_prefix("is ").unwrap_or(rest))
}

//! The glyph and tone of each state. No state is told by colour alone.

use crate::{
    api::{Time, text, time},
    page::{Line, Tone},
    rollout::{Awaited, Cause, Cell, ClusterHealth, Code, Counts, Next, Outcome, Phase, Severity, Summary},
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

/// A failure under a pause, a drift, or a warning about a complete rollout shows beside the phase so that the phase cannot hide it.
pub fn phase_label(summary: &Summary, is_failing: bool) -> Line {
    let warned = summary.causes.iter().any(|cause| {
        cause.severity != Severity::Note && !matches!(cause.code, Code::Drift | Code::Diff | Code::DriftBlocksApply)
    });
    let label = match summary.is_promoting {
        true => labelled(phase(Phase::Progressing), "promoting"),
        false => labelled(phase(summary.phase), summary.phase.word()),
    };
    label
        .and(Tone::Bad, if is_failing && summary.phase != Phase::Stuck { " ✗" } else { "" })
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

/// The one-line reason, with its age. Under a pause, that is the age of the failure that the reason starts with.
pub fn reason(summary: &Summary, now: Time) -> String {
    let Some(since) = summary.since else { return summary.reason.clone() };
    let titles = summary.causes.iter().map(|cause| &cause.title).filter(|_| summary.phase == Phase::Paused);
    let aged = titles.filter(|title| summary.reason.starts_with(*title)).map(String::len).max();
    let (aged, rest) = summary.reason.split_at(aged.unwrap_or(summary.reason.len()));
    format!("{aged}, {}{rest}", time::age(since, now))
}

/// A budget that holds a failing release back is the safety net at work, and no failure.
pub fn cause(cause: &Cause, summary: &Summary) -> (Tone, &'static str) {
    let has_failure = summary.causes.iter().any(|other| other.severity == Severity::Blocking && !is_budget(other));
    severity(if is_budget(cause) && has_failure { Severity::Note } else { cause.severity })
}

pub fn is_budget(cause: &Cause) -> bool {
    matches!(cause.code, Code::BudgetSpent | Code::BudgetExhausted)
}

/// `0/6`. A complete rollout counts a cluster that has only drifted, so that its row agrees with itself.
pub fn done(summary: &Summary) -> String {
    match summary.counts {
        Some(Counts { total, .. }) if summary.phase == Phase::Complete => format!("{total}/{total}"),
        counts => fraction(counts),
    }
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

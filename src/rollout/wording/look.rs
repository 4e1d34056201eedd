//! The glyph and tone of each state. No state is told by colour alone.

use crate::{
    api::{Time, text, time},
    page::{Line, Tone},
    rollout::{Counts, Next, Phase, Severity, Summary, Target, TargetState},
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

pub fn phase_label(of: Phase) -> Line {
    let (tone, glyph) = phase(of);
    Line::of(tone, format!("{glyph} {}", of.word()))
}

pub fn target_state(state: TargetState) -> (Tone, &'static str) {
    match state {
        TargetState::Ready => (Tone::Good, "✓"),
        TargetState::Waiting { .. } => (Tone::Warning, "◔"),
        TargetState::InFlight => (Tone::Busy, "▶"),
        TargetState::Failed => (Tone::Bad, "✗"),
        TargetState::Pending => (Tone::Faint, "·"),
        TargetState::Leaving => (Tone::Faint, "−"),
        TargetState::Unknown => (Tone::Warning, "?"),
    }
}

pub fn severity(severity: Severity) -> (Tone, &'static str) {
    match severity {
        Severity::Blocking => (Tone::Bad, "✗"),
        Severity::Warning => (Tone::Warning, "!"),
        Severity::Note => (Tone::Plain, "·"),
    }
}

/// A target in one character. Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Failed,
    Unknown,
    Moving,
    Waiting,
    Behind,
    Done,
}

impl Cell {
    pub fn of(target: &Target) -> Self {
        match target.state {
            TargetState::Failed => Self::Failed,
            TargetState::Unknown => Self::Unknown,
            TargetState::InFlight | TargetState::Leaving => Self::Moving,
            TargetState::Waiting { .. } => Self::Waiting,
            TargetState::Ready if target.updated => Self::Done,
            TargetState::Ready | TargetState::Pending => Self::Behind,
        }
    }

    pub fn look(self) -> (Tone, &'static str) {
        match self {
            Self::Failed => (Tone::Bad, "✗"),
            Self::Unknown => (Tone::Warning, "?"),
            Self::Moving => (Tone::Busy, "▶"),
            Self::Waiting => (Tone::Warning, "◔"),
            Self::Behind => (Tone::Faint, "□"),
            Self::Done => (Tone::Good, "■"),
        }
    }
}

pub fn legend() -> Line {
    let cells = [
        (Cell::Done, "done"),
        (Cell::Moving, "in flight"),
        (Cell::Waiting, "timer"),
        (Cell::Behind, "to do"),
        (Cell::Failed, "failed"),
        (Cell::Unknown, "unknown"),
    ];
    cells.into_iter().fold(Line::default(), |line, (cell, word)| {
        line.and(cell.look().0, cell.look().1).and(Tone::Faint, format!(" {word}  "))
    })
}

/// Done, then updated, then the rest. Only a finished rollout fills it.
pub fn progress_bar(counts: Counts, width: usize) -> Line {
    let share = |part: usize| match part {
        0 if counts.total > 0 => 0,
        _ if part >= counts.total => width,
        _ => (part * width / counts.total).max(1).min(width.saturating_sub(1)),
    };
    let (done, updated) = (share(counts.done), share(counts.updated.max(counts.done)));
    Line::of(Tone::Good, "█".repeat(done))
        .and(Tone::Warning, "▒".repeat(updated.saturating_sub(done)))
        .and(Tone::Faint, "░".repeat(width - updated.max(done)))
}

pub fn timer_bar(since: Time, until: Time, now: Time) -> Line {
    const WIDTH: i64 = 12;
    let passed = ((now - since).num_seconds() * WIDTH / (until - since).num_seconds().max(1)).clamp(0, WIDTH) as usize;
    Line::of(Tone::Warning, "█".repeat(passed)).and(Tone::Faint, "░".repeat(WIDTH as usize - passed))
}

pub fn fraction(counts: Option<Counts>) -> String {
    counts.map_or("?".to_owned(), |counts| format!("{}/{}", counts.done, counts.total))
}

pub fn next(next: &Next, now: Time) -> Line {
    match next {
        Next::Nothing => Line::default(),
        Next::Moves(targets) => Line::of(Tone::Busy, text::one_or_count(targets, "move")),
        Next::At(deadline) => Line::of(Tone::Warning, time::countdown(*deadline, now)),
        Next::Person => Line::of(Tone::Accent, "you"),
    }
}

/// The one-line reason, with its age.
pub fn reason(summary: &Summary, now: Time) -> String {
    summary
        .since
        .map_or_else(|| summary.reason.clone(), |since| format!("{}, {}", summary.reason, time::age(since, now)))
}

/// A count that may be unknown.
pub fn figure(count: Option<impl ToString>) -> String {
    count.map_or_else(|| "?".to_owned(), |count| count.to_string())
}

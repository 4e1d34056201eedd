//! Drawing one target's states along a time axis.

use std::collections::HashMap;

use chrono::TimeDelta;

use crate::{
    api::{Name, Time, time},
    page::{Line, Tone},
    rollout::{
        Cell, Target,
        timeline::{Happening, Timeline},
        wording::look,
    },
};

/// A state that lasts until the next one begins.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub from: Time,
    pub cell: Cell,
    /// It began before the dashboard was watching, so its start is only a condition's timestamp.
    pub estimated: bool,
}

/// Maps times to columns. The column of `now` is followed by the forecast.
pub struct Axis {
    pub start: Time,
    pub now: Time,
    pub past: usize,
    pub future: usize,
}

/// What is known of a target, oldest first. `changes` are its watched changes: when, from what and to what.
pub fn spans(target: &Target, changes: &[Transition], watched: Time) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut add = |from: Option<Time>, cell, estimated| {
        if let Some(from) =
            from.filter(|from| spans.last().is_none_or(|last: &Span| last.from <= *from && last.cell != cell))
        {
            spans.push(Span { from, cell, estimated });
        }
    };
    let before = |at: Option<Time>| at.filter(|at| *at < watched);
    add(before(target.started).filter(|_| target.updated), Cell::Updating, true);
    match changes.first() {
        Some((_, Some(first), _)) => add(Some(watched), *first, true),
        Some(_) => {}
        // Nothing is known of a silent cluster's past, whatever its conditions say.
        None if Cell::of(target) == Cell::Unknown => add(Some(watched), Cell::Unknown, true),
        None => add(before(target.since.max(target.started)).or(Some(watched)), Cell::of(target), true),
    }
    changes.iter().for_each(|(at, _, cell)| add(Some(*at), *cell, false));
    spans
}

/// When a target changed, from what if that is known, and to what.
pub type Transition = (Time, Option<Cell>, Cell);

/// Each target's changes of state, by name.
pub fn changes(timeline: &Timeline) -> HashMap<&Name, Vec<Transition>> {
    let mut changes = HashMap::<_, Vec<_>>::new();
    for entry in &timeline.entries {
        if let Happening::Target { name, before, cell, .. } = &entry.happening {
            changes.entry(name).or_default().push((entry.at, *before, *cell));
        }
    }
    changes
}

fn fill(cell: Cell) -> char {
    match cell {
        Cell::Updating => '━',
        Cell::Timer => '─',
        Cell::Done => '═',
        Cell::Failed => 'x',
        Cell::ToDo | Cell::Drifted | Cell::Unchecked => '·',
        Cell::Unknown => ' ',
    }
}

pub fn legend() -> Line {
    let states = [Cell::ToDo, Cell::Updating, Cell::Timer, Cell::Done, Cell::Failed];
    let states = states.map(|cell| {
        look::strip(&[cell])
            .and(look::cell(cell).0, fill(cell).to_string().repeat(2))
            .and(Tone::Plain, format!(" {}", look::cell_word(cell)))
    });
    Line::join(states.into_iter().chain([Line::plain("┄┄ forecast")]), "  ")
}

/// One row of characters that later writes may cover.
struct Track(Vec<(Tone, char)>);

impl Track {
    fn write(&mut self, column: usize, tone: Tone, text: &str) {
        self.0.iter_mut().skip(column).zip(text.chars()).for_each(|(cell, c)| *cell = (tone, c));
    }

    fn is_blank(&self, columns: std::ops::Range<usize>) -> bool {
        self.0.get(columns).is_some_and(|cells| cells.iter().all(|(_, c)| *c == ' '))
    }

    fn line(self) -> Line {
        self.0
            .chunk_by(|a, b| a.0 == b.0)
            .fold(Line::default(), |line, run| line.and(run[0].0, run.iter().map(|(_, c)| c).collect::<String>()))
    }
}

impl Axis {
    fn column(&self, at: Time) -> usize {
        let share = (at - self.start).as_seconds_f64() / (self.now - self.start).as_seconds_f64().max(1.0);
        ((share * self.past as f64) as usize).min(self.past + self.future)
    }

    fn track(&self) -> Track {
        let mut track = Track(vec![(Tone::Plain, ' '); self.past + self.future + 1]);
        track.write(self.past, Tone::Faint, "│");
        track
    }

    /// Times of day in UTC, at round intervals.
    pub fn titles(&self) -> Line {
        let mut track = self.track();
        let seconds = (self.now - self.start).num_seconds();
        track.write(self.past.saturating_sub(1), Tone::Strong, "now");
        let steps = [5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600];
        let step = steps
            .into_iter()
            .find(|step| step * self.past as i64 >= seconds * 12)
            .unwrap_or(86_400 * (1 + seconds / 432_000));
        let first = time::after(time::whole(self.start), step - self.start.timestamp().rem_euclid(step));
        for at in (0..).map(|count| time::after(first, count * step)).take_while(|at| *at < self.now) {
            let label = at
                .format(match step {
                    ..60 => "%H:%M:%S",
                    60..86_400 => "%H:%M",
                    _ => "%m-%d",
                })
                .to_string();
            if track.is_blank(self.column(at)..self.column(at) + label.len() + 1) {
                track.write(self.column(at), Tone::Faint, &label);
            }
        }
        track.line()
    }

    /// `next` is what the forecast has for it, and when.
    pub fn lane(&self, spans: &[Span], next: Option<(Time, Cell)>) -> Line {
        let mut track = self.track();
        for (position, span) in spans.iter().enumerate() {
            let until = spans.get(position + 1).map_or(self.now, |next| next.from);
            if until < self.start {
                continue;
            }
            let from = self.column(span.from).min(self.past.saturating_sub(1));
            let (tone, glyph) = look::cell(span.cell);
            let length = self.column(until).min(self.past).saturating_sub(from);
            track.write(from, tone, &fill(span.cell).to_string().repeat(length));
            track.write(from, tone, glyph);
            let label = format!(" {}{} ", if span.estimated { "~" } else { "" }, time::span(until - span.from));
            if matches!(span.cell, Cell::Updating | Cell::Timer | Cell::Failed) && length > label.len() + 2 {
                track.write(from + (length - label.len()).div_ceil(2), tone, &label);
            }
        }
        if self.future > 0
            && let Some((at, cell)) = next
        {
            let column = self.column(at).max(self.past + 1);
            track.write(self.past + 1, Tone::Faint, &"┄".repeat(column - self.past));
            // One that lies beyond the edge gets no glyph.
            if column < self.past + self.future {
                track.write(column, look::cell(cell).0, look::cell(cell).1);
            }
        }
        track.line()
    }

    /// Releases, pauses and steps, each with a label where there is room for it.
    pub fn milestones(&self, milestones: &[(Time, &str, String)]) -> Line {
        let mut track = self.track();
        let shown = || {
            milestones
                .iter()
                .filter(|(at, ..)| *at >= self.start)
                .map(|(at, glyph, label)| (self.column(*at).min(self.past.saturating_sub(1)), glyph, label))
        };
        shown().for_each(|(column, glyph, _)| track.write(column, Tone::Accent, glyph));
        for (column, _, label) in shown() {
            let width = label.chars().count();
            let place = [column + 2, column.saturating_sub(width + 1)]
                .into_iter()
                .find(|start| label.is_ascii() && track.is_blank(*start..start + width + 1));
            place.into_iter().for_each(|start| track.write(start, Tone::Accent, label));
        }
        track.line()
    }
}

/// A little before `at`, so that what happened then is not on the very edge.
pub fn with_margin(at: Time, now: Time) -> Time {
    (at - (now - at) / 16).min(now - TimeDelta::seconds(30))
}

//! A framed document over the screen.

use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    layout::{Constraint, Margin, Rect},
    style::Modifier,
    widgets::{Clear, Widget},
};
use tokio::time::Instant;

use crate::{
    page::{Line, Page},
    rollout::Action,
    ui::{
        context::key_hint,
        keys::Command,
        widgets::{Border, Canvas, Document, Heading, MAIN, Size},
    },
};

/// Nobody has read a question that has been on screen for less than this.
const TIME_TO_READ: Duration = Duration::from_millis(500);

/// A popup's answer to a key.
pub enum Reply {
    Stay,
    Close,
    /// The question does not know the key, which may be a letter of a word that was meant for somewhere else.
    Cancel,
    TooSoon,
    Run(Command),
    Propose(Action),
    EditReason(String),
    EditTag(String),
    TogglePruning,
    /// Ask again, as it would be with `--force`.
    Force,
    Confirm,
}

#[derive(Default)]
pub struct Window {
    pub document: Document,
    /// Keys can arrive before a frame does, and a terminal can be too small to show a question.
    pub shown_at: Option<Instant>,
}

/// Only a letter confirms: Enter is pressed too often, for other things, to be allowed to write.
pub fn is_key(key: KeyEvent, letter: char) -> bool {
    key.code == KeyCode::Char(letter) && (key.modifiers - crossterm::event::KeyModifiers::SHIFT).is_empty()
}

pub fn keys(keys: &[(&str, &str)]) -> Line {
    Line::join(keys.iter().map(|(key, words)| key_hint(key, words)), "  ")
}

pub fn width(wanted: u16, body: Rect) -> u16 {
    if Size::of(body.width) == Size::Narrow { body.width } else { wanted.min(body.width - 4) }
}

/// Dims the screen, draws the frame for this many lines, and returns its inside. On a narrow terminal it leaves the top
/// of the list in view.
pub fn frame(canvas: &mut Canvas, body: Rect, width: u16, lines: u16, heading: &Heading) -> Rect {
    let margin = u16::from(lines.saturating_add(6) <= body.height);
    let mut area = body.centered(Constraint::Length(width), Constraint::Length(lines.saturating_add(2 + 2 * margin)));
    if Size::of(body.width) == Size::Narrow {
        area.y = body.bottom() - area.height;
    }
    canvas
        .buffer
        .set_style(body, ratatui::style::Style::new().add_modifier(Modifier::DIM).remove_modifier(Modifier::BOLD));
    Clear.render(area.outer(Margin::new(1, 0)).intersection(body), canvas.buffer);
    canvas.frame(area, heading, Border::Popup).inner(Margin::new(0, margin))
}

impl Window {
    pub fn of(page: Page, legend: Line) -> Self {
        let mut window = Self::default();
        window.document.show(page);
        window.document.heading.legend = legend;
        window
    }

    fn could_be_read(&self) -> bool {
        self.shown_at.is_some_and(|at| at.elapsed() >= TIME_TO_READ)
    }

    /// For the key that confirms.
    pub fn agree(&self) -> Reply {
        if self.could_be_read() { Reply::Confirm } else { Reply::TooSoon }
    }

    /// For any other key. While keys keep coming from before it could be read, nobody is reading.
    pub fn note_key(&mut self) {
        if !self.could_be_read() {
            self.shown_at = None;
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, body: Rect, wanted_width: u16) {
        let width = width(wanted_width, body);
        let lines = self.document.height_at(width.saturating_sub(2));
        let hint = if lines > body.height.saturating_sub(2) { key_hint("j k", "more") } else { Line::default() };
        let inside = frame(canvas, body, width, lines, &Heading { hint, ..self.document.heading.clone() });
        self.document.draw(canvas, inside, MAIN, false);
        self.shown_at = (!inside.is_empty()).then(|| self.shown_at.unwrap_or_else(Instant::now));
    }
}

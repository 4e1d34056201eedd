//! A framed document over the screen.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::{Constraint, Rect};

use crate::{
    page::{Line, Page},
    ui::{
        context::key_hint,
        keys::Command,
        widgets::{Border, Canvas, Document, Heading, MAIN, Size},
    },
};

/// A popup's answer to a key.
pub enum Reply {
    Stay,
    Close,
    Run(Command),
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
    pub was_drawn: bool,
}

/// Only `y` confirms: Enter is pressed too often, for other things, to be allowed to write.
pub fn is_yes(key: KeyEvent) -> bool {
    key.code == KeyCode::Char('y') && key.modifiers.is_empty()
}

pub fn keys(keys: &[(&str, &str)]) -> Line {
    Line::join(keys.iter().map(|(key, words)| key_hint(key, words)), "  ")
}

pub fn width(wanted: u16, body: Rect) -> u16 {
    if Size::of(body.width) == Size::Narrow { body.width } else { wanted.min(body.width) }
}

/// Draws the frame for this many lines, and returns its inside. On a narrow terminal it leaves the top of the list in view.
pub fn frame(canvas: &mut Canvas, body: Rect, width: u16, lines: u16, heading: &Heading) -> Rect {
    let mut area = body.centered(Constraint::Length(width), Constraint::Length(lines.saturating_add(2)));
    if Size::of(body.width) == Size::Narrow {
        area.y = body.bottom() - area.height;
    }
    canvas.frame(area, heading, Border::Popup)
}

impl Window {
    pub fn of(page: Page, legend: Line) -> Self {
        let mut window = Self::default();
        window.document.show(page);
        window.document.heading.legend = legend;
        window
    }

    pub fn draw(&mut self, canvas: &mut Canvas, body: Rect, wanted_width: u16) {
        let width = width(wanted_width, body);
        let lines = self.document.height_at(width.saturating_sub(2));
        let hint = if lines > body.height.saturating_sub(2) { key_hint("j k", "more") } else { Line::default() };
        let inside = frame(canvas, body, width, lines, &Heading { hint, ..self.document.heading.clone() });
        self.document.draw(canvas, inside, MAIN, false);
        self.was_drawn = !inside.is_empty();
    }
}

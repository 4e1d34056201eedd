//! How tones look. Only the terminal's own foreground, background and named colours are used.

use ratatui::{
    buffer::Buffer,
    layout::Rect,
    style::{Color, Modifier, Style},
    text::Span,
    widgets::Widget,
};

use crate::page::{Line, Tone};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Theme {
    pub colour: bool,
    pub ascii: bool,
    /// Yellow and cyan are faint on white, so a light terminal can ask for darker accents.
    pub light: bool,
}

impl Theme {
    fn style(self, tone: Tone) -> Style {
        let (colour, modifier) = match tone {
            Tone::Plain => (None, Modifier::empty()),
            Tone::Strong => (None, Modifier::BOLD),
            Tone::Faint => (None, Modifier::DIM),
            Tone::Good => (Some(Color::Green), Modifier::empty()),
            Tone::Busy => (Some(if self.light { Color::Blue } else { Color::Cyan }), Modifier::empty()),
            Tone::Warning => (Some(if self.light { Color::Indexed(130) } else { Color::Yellow }), Modifier::empty()),
            Tone::Bad => (Some(Color::Red), Modifier::BOLD),
            Tone::Accent => (Some(Color::Magenta), Modifier::empty()),
        };
        Style { fg: colour.filter(|_| self.colour), ..Style::new().add_modifier(modifier) }
    }

    /// Draws `line` on row `y` of `area`, cut to fit.
    pub fn put(self, buffer: &mut Buffer, area: Rect, y: usize, line: &Line, selected: bool) {
        let Some(y) = u16::try_from(y).ok().filter(|y| *y < area.height) else { return };
        let row = Rect { y: area.y + y, height: 1, ..area };
        let line = line.clone().cut(area.width.into());
        let spans = line.spans().iter().map(|(tone, text)| {
            let text = if self.ascii { text.chars().map(plain_glyph).collect() } else { text.clone() };
            // Reversed, a full block would read as empty.
            if selected && !text.contains(['█', '▒', '░']) {
                Span::styled(text, Modifier::REVERSED)
            } else {
                Span::styled(text, self.style(*tone).remove_modifier(Modifier::REVERSED))
            }
        });
        if selected {
            buffer.set_style(row, Modifier::REVERSED);
        }
        spans.collect::<ratatui::text::Line>().render(row, buffer);
    }
}

fn plain_glyph(glyph: char) -> char {
    match glyph {
        '✓' => '+',
        '✗' => 'x',
        '▶' | '→' | '›' => '>',
        '◀' | '←' => '<',
        '◔' | '…' => '~',
        '‖' | '│' => '|',
        '█' | '■' => '#',
        '▒' => '=',
        '░' | '□' | '·' => '.',
        '−' | '─' => '-',
        '≠' => '!',
        '↑' => '^',
        '↓' => 'v',
        other => other,
    }
}

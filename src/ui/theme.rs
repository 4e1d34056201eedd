//! How tones look. Apart from the cursor's row, only the terminal's own foreground and background are used.

use ratatui::{
    buffer::Buffer,
    style::{Color, Modifier, Style},
};

use crate::page::Tone;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Theme {
    pub colour: bool,
    pub ascii: bool,
    /// Yellow and cyan are faint on white, so a light terminal can ask for darker accents.
    pub light: bool,
}

impl Theme {
    pub fn style(self, tone: Tone) -> Style {
        let warning = if self.light { Color::Indexed(130) } else { Color::Yellow };
        let (colour, modifier) = match tone {
            Tone::Plain => (None, Modifier::empty()),
            Tone::Strong => (None, Modifier::BOLD),
            Tone::Faint => (None, Modifier::DIM),
            Tone::Good => (Some(if self.light { Color::Indexed(28) } else { Color::Green }), Modifier::empty()),
            Tone::Busy => (Some(if self.light { Color::Blue } else { Color::Cyan }), Modifier::empty()),
            Tone::Warning => (Some(warning), Modifier::empty()),
            Tone::Bad => (Some(Color::Red), Modifier::BOLD),
            Tone::Accent => (Some(Color::Magenta), Modifier::empty()),
            Tone::Found => (Some(warning), Modifier::REVERSED | Modifier::UNDERLINED),
        };
        Style { fg: if self.colour { colour } else { None }, ..Style::new().add_modifier(modifier) }
    }

    /// It sets both colours, so that the row can be read even where the terminal is not as `light` says.
    pub fn cursor(self) -> Style {
        match (self.colour, self.light) {
            (false, _) => Style::new().add_modifier(Modifier::REVERSED),
            (true, false) => Style::new().bg(Color::Indexed(237)).fg(Color::Indexed(254)),
            (true, true) => Style::new().bg(Color::Indexed(254)).fg(Color::Indexed(234)),
        }
    }

    /// The last step of a frame, so that it covers the borders too.
    pub fn finish(self, buffer: &mut Buffer) {
        for cell in buffer.content.iter_mut().filter(|cell| self.ascii && !cell.symbol().is_ascii()) {
            if let Some(plain) = cell.symbol().parse().ok().and_then(ascii) {
                cell.set_char(plain);
            }
        }
    }
}

fn ascii(glyph: char) -> Option<char> {
    Some(match glyph {
        '✓' | '╭' | '╮' | '╰' | '╯' => '+',
        '✗' | '×' => 'x',
        '▶' | '→' | '›' | '▸' => '>',
        '◀' | '←' => '<',
        '◔' | '…' | '⋯' => '~',
        '‖' | '│' => '|',
        '▐' | '■' | '┃' | '┏' | '┓' | '┗' | '┛' | '║' | '═' | '╔' | '╗' | '╚' | '╝' => '#',
        '━' => '=',
        '□' => 'o',
        '·' | '┄' => '.',
        '−' | '─' => '-',
        '≠' => '%',
        '◆' | '●' => '*',
        '↑' => '^',
        '↓' | '▾' | '▼' => 'v',
        _ => return None,
    })
}

//! Drawing lines, frames and tabs, and noting what a click on them means.

use ratatui::{
    buffer::Buffer,
    layout::{Margin, Rect},
    style::Style,
    text,
    widgets::{
        Block, BorderType, Borders, Clear, Padding, Scrollbar, ScrollbarOrientation, ScrollbarState, StatefulWidget,
        Tabs, Widget,
    },
};

use crate::{
    page::{Line, Tone},
    ui::{keys::Command, theme::Theme},
};

/// What is under the mouse.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hit {
    /// A tab. Only commands that show something are ever put here.
    Tab(Command),
    Pane(usize),
    /// A row of a pane, by its position among all of that pane's rows.
    Row(usize, usize),
}

/// The words on a frame.
#[derive(Debug, Clone, Default)]
pub struct Heading {
    pub title: Line,
    /// At the top right.
    pub hint: Line,
    /// At the bottom right.
    pub legend: Line,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Border {
    All {
        focused: bool,
    },
    /// For narrow terminals.
    Top {
        focused: bool,
    },
    /// A title and no lines, so that the text can be selected with the mouse.
    None,
    Popup,
}

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub theme: Theme,
    /// Later ones are on top.
    pub hits: Vec<(Rect, Hit)>,
}

impl Canvas<'_> {
    /// Cut to `width`. With no colour a selected line loses its tones, which reverse video would turn into blocks.
    pub fn text(&self, line: &Line, width: u16, selected: bool) -> text::Line<'static> {
        let style = |tone| {
            if selected && !self.theme.colour && tone != Tone::Found { Style::new() } else { self.theme.style(tone) }
        };
        line.clone()
            .cut(width.into())
            .spans()
            .iter()
            .map(|(tone, text)| text::Span::styled(text.clone(), style(*tone)))
            .collect()
    }

    /// Draws `line` on row `y` of `area`.
    pub fn put(&mut self, area: Rect, y: usize, line: &Line, selected: bool) {
        let Some(row) = area.rows().nth(y) else { return };
        if selected {
            self.buffer.set_style(row, self.theme.cursor());
        }
        self.text(line, row.width, selected).render(row, self.buffer);
    }

    /// Draws the lines from the top of `area`, and returns what is left of it.
    pub fn lines(&mut self, area: Rect, lines: &[Line]) -> Rect {
        lines.iter().enumerate().for_each(|(y, line)| self.put(area.inner(Margin::new(1, 0)), y, line, false));
        let used = area.height.min(lines.len() as u16);
        Rect { y: area.y + used, height: area.height - used, ..area }
    }

    /// A narrow terminal has no frame to carry a legend, so it takes the last row. Returns the area that is left.
    pub fn legend_if_narrow(&mut self, area: Rect, legend: &Line) -> Rect {
        if super::Size::of(self.buffer.area.width) != super::Size::Narrow || area.height < 8 {
            return area;
        }
        self.put(area.inner(Margin::new(1, 0)), usize::from(area.height - 1), legend, false);
        Rect { height: area.height - 1, ..area }
    }

    /// Returns the inside. The hint gives way to the title.
    pub fn frame(&mut self, area: Rect, heading: &Heading, border: Border) -> Rect {
        let (borders, has_focus) = match border {
            Border::All { focused } => (Borders::ALL, focused),
            Border::Top { focused } => (Borders::TOP, focused),
            Border::None => (Borders::NONE, false),
            Border::Popup => (Borders::ALL, true),
        };
        // With no colour, the weight of the line tells the focus.
        let kind = match border {
            _ if self.theme.colour || !has_focus => BorderType::Rounded,
            Border::Popup => BorderType::Double,
            _ => BorderType::Thick,
        };
        let line = self.theme.style(if has_focus { Tone::Accent } else { Tone::Faint });
        let text = Style::reset();
        let room = usize::from(area.width).saturating_sub(4);
        let padded = |line: &Line| {
            self.text(&Line::plain(" ").then(line.clone().cut(room)).and(Tone::Plain, " "), area.width, false)
        };
        let mut block =
            Block::new().borders(borders).border_type(kind).border_style(line).title_style(text).padding(Padding::ZERO);
        if !heading.title.is_empty() {
            let mut title = padded(&heading.title);
            if borders == Borders::TOP {
                title.spans.insert(0, text::Span::styled(kind.to_border_set().horizontal_top, line));
            }
            block = block.title_top(title);
        }
        if !heading.hint.is_empty() && heading.title.width() + heading.hint.width() + 4 <= room {
            block = block.title_top(padded(&heading.hint).right_aligned());
        }
        if !heading.legend.is_empty() && borders == Borders::ALL {
            block = block.title_bottom(padded(&heading.legend).right_aligned());
        }
        let inside = block.inner(area);
        Clear.render(area, self.buffer);
        block.render(area, self.buffer);
        inside
    }

    /// The open tab is in brackets.
    pub fn tabs(&mut self, area: Rect, tabs: &[(Line, Hit)], open: Option<usize>) {
        let mut x = area.x;
        let mut titles = Vec::new();
        for (position, (title, hit)) in tabs.iter().enumerate() {
            let title = if open == Some(position) {
                title
                    .spans()
                    .iter()
                    .fold(Line::of(Tone::Strong, "["), |line, (tone, text)| {
                        line.and(if *tone == Tone::Plain { Tone::Strong } else { *tone }, text)
                    })
                    .and(Tone::Strong, "]")
            } else {
                Line::plain(" ").then(title.clone()).and(Tone::Plain, " ")
            };
            let width = title.width() as u16;
            self.hits.push((Rect { x, width, ..area }.intersection(area), *hit));
            x = x.saturating_add(width);
            titles.push(self.text(&title, width, false));
        }
        let used = Rect { width: x.saturating_sub(area.x), ..area }.intersection(area);
        Clear.render(used, self.buffer);
        Tabs::new(titles).divider("").padding("", "").select(None).render(area, self.buffer);
    }

    /// On the column to the right of `area`, which is its frame or its margin.
    pub fn scrollbar(&mut self, area: Rect, top: usize, length: usize) {
        let height = usize::from(area.height);
        let track = Rect { width: area.width + 1, ..area }.intersection(self.buffer.area);
        if length > height && !track.is_empty() {
            let mut state = ScrollbarState::new(length - height + 1).position(top).viewport_content_length(height);
            let bar = Scrollbar::new(ScrollbarOrientation::VerticalRight)
                .begin_symbol(None)
                .end_symbol(None)
                .track_symbol(None);
            bar.thumb_symbol("▐").render(track, self.buffer, &mut state);
        }
    }
}

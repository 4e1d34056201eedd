//! Scrolls any page, and holds the selection among its links.

use ratatui::{buffer::Buffer, layout::Rect};

use super::{Theme, filter::Filter};
use crate::{
    api::{Key, Kind, Labels},
    page::{
        Line, Link, Page, Row,
        layout::{LaidOutLine, lay_out},
    },
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Motion {
    Lines(isize),
    Pages(isize),
    Top,
    Bottom,
}

impl Motion {
    pub fn applied(self, position: usize, height: usize, length: usize) -> usize {
        match self {
            Self::Lines(lines) => position.saturating_add_signed(lines),
            Self::Pages(pages) => position.saturating_add_signed(pages * height as isize),
            Self::Top => 0,
            Self::Bottom => length,
        }
        .min(length.saturating_sub(1))
    }
}

#[derive(Default)]
pub struct Pager {
    pub filter: String,
    pub object: Option<(Kind, Key)>,
    head: Vec<Line>,
    lines: Vec<LaidOutLine>,
    cursor: Option<usize>,
    top: usize,
    height: usize,
}

impl Pager {
    pub fn selected(&self) -> Option<&Link> {
        self.lines.get(self.cursor?)?.link.as_ref()
    }

    /// Takes a newer version of the page. The cursor follows its row to wherever that has moved.
    pub fn show(&mut self, mut page: Page, width: usize, labels: impl Fn(&Link) -> Labels) {
        let filter = Filter::parse(&self.filter);
        if !filter.is_empty() {
            page.rows.retain(|row| match row {
                Row::Cells(cells, link) => filter.matches(
                    &cells.iter().map(Line::text).collect::<Vec<_>>().join(" "),
                    &link.as_ref().map(&labels).unwrap_or_default(),
                ),
                Row::Text(line) => filter.matches(&line.text(), &Labels::default()),
                Row::Heading(_) | Row::Columns(_) | Row::Blank => true,
            });
        }
        let (held, was_at) = (self.selected().cloned(), self.cursor);
        self.object = page.object;
        self.head = page.head.into_iter().flat_map(|line| line.wrap(width)).collect();
        self.lines = lay_out(page.rows, width);
        self.cursor = self.links().min_by_key(|at| (self.lines[*at].link != held, at.abs_diff(was_at.unwrap_or(0))));
        if was_at.is_some_and(|at| (self.top..self.top + self.height).contains(&at)) {
            self.reveal();
        }
    }

    fn links(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.lines.len()).filter(|at| self.lines[*at].link.is_some())
    }

    fn reveal(&mut self) {
        if let Some(cursor) = self.cursor {
            self.top = self.top.clamp((cursor + 1).saturating_sub(self.height.max(1)), cursor);
        }
    }

    pub fn shift(&mut self, motion: Motion) {
        let visible = self.top..self.top + self.height;
        if let (Motion::Lines(step @ (1 | -1)), Some(cursor)) = (motion, self.cursor) {
            let next =
                if step == 1 { self.links().find(|at| *at > cursor) } else { self.links().rfind(|at| *at < cursor) };
            // Text between two links is scrolled through, not jumped over.
            if let Some(next) = next.filter(|at| (visible.start.saturating_sub(1)..=visible.end).contains(at)) {
                self.cursor = Some(next);
                return self.reveal();
            }
        }
        self.top = motion.applied(self.top, self.height, self.lines.len().saturating_sub(self.height) + 1);
        let Some(cursor) = self.cursor.filter(|_| !matches!(motion, Motion::Lines(1 | -1))) else { return };
        let wanted = motion.applied(cursor, self.height, self.lines.len());
        self.cursor = self
            .links()
            .filter(|at| (self.top..self.top + self.height).contains(at))
            .min_by_key(|at| at.abs_diff(wanted))
            .or(self.cursor);
    }

    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect, theme: Theme) {
        let head = self.head.len().min(usize::from(area.height) / 2);
        self.height = usize::from(area.height).saturating_sub(head + 1);
        self.top = self.top.min(self.lines.len().saturating_sub(self.height));
        for (y, line) in self.head.iter().take(head).enumerate() {
            theme.put(buffer, area, y, line, false);
        }
        let position = if self.lines.len() > self.height {
            format!(" {}-{} of {} ", self.top + 1, self.top + self.height, self.lines.len())
        } else {
            String::new()
        };
        theme.put(buffer, area, head, &Line::faint(format!("{position:─>0$}", usize::from(area.width))), false);
        for (at, laid) in self.lines.iter().enumerate().skip(self.top).take(self.height) {
            theme.put(buffer, area, head + 1 + at - self.top, &laid.line(), self.cursor == Some(at));
        }
    }
}

//! A page in a pane: scrolled, filtered or searched, with a cursor if it has links.

use ratatui::layout::{Margin, Rect};

use super::{Canvas, Heading, Hit, Motion};
use crate::{
    api::Labels,
    page::{
        Line, Link, Page, Row, Tone,
        layout::{LaidOutLine, lay_out},
    },
    ui::filter::Filter,
};

#[derive(Default)]
pub struct Document {
    /// Its name where panes become tabs.
    pub tab: String,
    pub heading: Heading,
    /// What was typed after `/`.
    pub query: String,
    /// Whether `/` highlights, as in YAML and diffs, instead of hiding rows.
    pub searches: bool,
    /// Whether it stays at its end as lines are added, until the user scrolls up.
    pub follows: bool,
    /// Whether a long line is cut instead of wrapped.
    pub cuts_lines: bool,
    pub sorting: super::Sorting,
    pub page: Page,
    lines: Vec<LaidOutLine>,
    /// The width, the query and the order for which `lines` were laid out.
    laid_out_for: Option<(u16, String, super::Sorting)>,
    /// What a search looks for.
    pattern: Option<regex::Regex>,
    cursor: Option<usize>,
    /// The line of the last match that was gone to.
    found: Option<usize>,
    top: usize,
    height: usize,
}

impl Document {
    pub fn named(tab: &str) -> Self {
        Self {
            tab: tab.to_owned(),
            heading: Heading { title: Line::plain(tab), ..Heading::default() },
            ..Self::default()
        }
    }

    /// Takes a newer version of the page. Its first head line, if it has one, becomes the title.
    pub fn show(&mut self, page: Page) {
        if let Some(title) = page.head.first() {
            self.heading.title = title.clone();
        }
        if page != self.page {
            self.page = page;
            self.laid_out_for = None;
        }
    }

    /// For when it is about to show something else.
    pub fn rewind(&mut self) {
        self.top = 0;
        self.cursor = None;
        self.found = None;
    }

    pub fn selected(&self) -> Option<&Link> {
        self.lines.get(self.cursor?)?.link.as_ref()
    }

    /// All of it, with no line cut or wrapped.
    pub fn whole_text(&self) -> String {
        let rows = self.page.head.iter().skip(1).cloned().map(Row::Text).chain(self.page.rows.iter().cloned());
        lay_out(rows.collect(), usize::MAX / 4).iter().map(|line| line.line().text() + "\n").collect()
    }

    /// How many lines it takes in a pane of this inner width.
    pub fn height_at(&mut self, width: u16) -> u16 {
        self.lay_out(width.saturating_sub(2));
        self.lines.len().try_into().unwrap_or(u16::MAX)
    }

    fn lay_out(&mut self, width: u16) {
        let width = if self.cuts_lines { u16::MAX } else { width };
        let wanted = Some((width, self.query.clone(), self.sorting));
        let Some(before) =
            Some(std::mem::replace(&mut self.laid_out_for, wanted)).filter(|before| *before != self.laid_out_for)
        else {
            return;
        };
        self.pattern =
            Some(&self.query).filter(|query| !query.is_empty()).and_then(|query| crate::ui::filter::pattern(query));
        let filter = Filter::parse(if self.searches { "" } else { &self.query });
        let is_kept = |row: &&Row| match row {
            _ if filter.is_empty() => true,
            Row::Cells(cells, _) => filter.matches(&Line::join(cells.iter().cloned(), " ").text(), &Labels::default()),
            Row::Text(line) => filter.matches(&line.text(), &Labels::default()),
            Row::Heading(_) | Row::Columns(_) | Row::Blank => true,
        };
        let rows =
            self.page.head.iter().skip(1).cloned().map(Row::Text).chain(self.page.rows.iter().filter(is_kept).cloned());
        let held = self.selected().cloned();
        let was_at = self.cursor;
        let mut rows: Vec<_> = rows.collect();
        self.sorting.apply_to_tables(&mut rows);
        self.lines = lay_out(rows, width.max(8).into());
        self.cursor = self.links().min_by_key(|at| (self.lines[*at].link != held, at.abs_diff(was_at.unwrap_or(0))));
        if self.searches && before.is_some_and(|(_, query, _)| query != self.query) && !self.query.is_empty() {
            self.found = None;
            self.next_match();
        }
    }

    fn links(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.lines.len()).filter(|at| self.lines[*at].link.is_some())
    }

    /// Goes to the next line that matches the search, or with no search to the next drifted field.
    pub fn next_match(&mut self) -> bool {
        let is_match =
            |text: String| self.pattern.as_ref().map_or(text.contains('≠'), |pattern| pattern.is_match(&text));
        let start = self.found.map_or(0, |at| at + 1).min(self.lines.len());
        self.found = (start..self.lines.len()).chain(0..start).find(|at| is_match(self.lines[*at].line().text()));
        if let Some(at) = self.found.filter(|at| !(self.top..self.top + self.height).contains(at)) {
            self.top = at.saturating_sub(self.height / 2);
        }
        self.found.is_some()
    }

    pub fn click(&mut self, line: usize) {
        if self.lines.get(line).is_some_and(|line| line.link.is_some()) {
            self.cursor = Some(line);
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
                self.top = self.top.clamp((next + 1).saturating_sub(self.height.max(1)), next);
                return;
            }
        }
        self.top = motion.applied(self.top, self.height, self.lines.len().saturating_sub(self.height) + 1);
        let Some(cursor) = self.cursor.filter(|_| !matches!(motion, Motion::Lines(1 | -1))) else { return };
        let wanted = motion.applied(cursor, self.height, self.lines.len());
        let in_view = self.links().filter(|at| (self.top..self.top + self.height).contains(at));
        self.cursor = in_view.min_by_key(|at| at.abs_diff(wanted)).or(self.cursor);
    }

    fn highlighted(&self, line: Line) -> Line {
        if !self.searches {
            return line;
        }
        let Some(pattern) = self.pattern.as_ref() else { return line };
        let text = line.text();
        let mut done = 0;
        let mut result = Line::default();
        for found in pattern.find_iter(&text) {
            result = result.then(line.slice(done..found.start())).and(Tone::Found, found.as_str());
            done = found.end();
        }
        result.then(line.slice(done..text.len()))
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, pane: usize, focused: bool) {
        let text = area.inner(Margin::new(1, 0));
        let is_at_end = self.follows && self.top + self.height >= self.lines.len() && self.query.is_empty();
        self.height = text.height.into();
        self.lay_out(text.width);
        self.top = if is_at_end { usize::MAX } else { self.top }.min(self.lines.len().saturating_sub(self.height));
        for (y, (at, laid_out)) in self.lines.iter().enumerate().skip(self.top).take(self.height).enumerate() {
            let selected = focused && self.cursor == Some(at);
            if selected || self.found == Some(at) {
                canvas.put(area, y, &Line::plain("›"), selected);
            }
            canvas.put(text, y, &self.highlighted(laid_out.line()), selected);
            canvas.hits.extend(area.rows().nth(y).map(|row| (row, Hit::Row(pane, at))));
        }
        canvas.scrollbar(
            if area.right() == canvas.buffer.area.right() { text } else { area },
            self.top,
            self.lines.len(),
        );
    }
}

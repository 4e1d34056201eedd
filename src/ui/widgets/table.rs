//! A list with column titles, of which only the visible rows are laid out. Columns take the size of their content.

use ratatui::layout::Rect;

use super::{Canvas, Cursor, Hit, MAIN, names};
use crate::page::{Line, Tone};

/// For the cursor and the mark.
pub const GUTTER: usize = 3;

pub struct Column {
    pub title: Line,
    width: Width,
    /// Where room is short, the column with the highest rank is left out first. Zero is never left out.
    rank: u8,
    is_shown: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Width {
    Whole,
    Fixed(usize),
    /// Its cells may be cut at their end, down to this width.
    Words(usize),
    /// The same, and they lose the part that they share first.
    Names(usize),
}

impl Column {
    /// Its cells are never cut.
    pub fn new(title: &str) -> Self {
        Self { title: Line::faint(title), width: Width::Whole, rank: 0, is_shown: true }
    }

    pub fn fixed(title: &str, width: usize) -> Self {
        Self { width: Width::Fixed(width), ..Self::new(title) }
    }

    pub fn words(title: &str, least: usize) -> Self {
        Self { width: Width::Words(least), ..Self::new(title) }
    }

    pub fn names(title: &str, least: usize) -> Self {
        Self { width: Width::Names(least), ..Self::new(title) }
    }

    pub fn titled(self, title: Line) -> Self {
        Self { title, ..self }
    }

    pub fn optional(self, rank: u8) -> Self {
        Self { rank, ..self }
    }

    pub fn only_if(self, is_shown: bool) -> Self {
        Self { is_shown, ..self }
    }

    fn least(&self, wanted: usize) -> usize {
        match self.width {
            Width::Whole | Width::Fixed(_) => wanted,
            Width::Words(least) | Width::Names(least) => wanted.min(least),
        }
    }
}

pub enum TableRow {
    Cells(Vec<Line>),
    Marked(Vec<Line>),
    /// Across all columns.
    Across(Line),
}

impl TableRow {
    fn cell(&self, column: usize) -> Option<&Line> {
        match self {
            Self::Cells(cells) | Self::Marked(cells) => cells.get(column),
            Self::Across(_) => None,
        }
    }
}

/// The width of each column, of which zero leaves it out, and the gap between them.
fn fit(columns: &[Column], mut widths: Vec<usize>, room: usize) -> (Vec<usize>, usize) {
    let total = |widths: &[usize], gap: usize| {
        widths.iter().filter(|width| **width > 0).map(|width| width + gap).sum::<usize>().saturating_sub(gap)
    };
    if total(&widths, 2) <= room {
        return (widths, 2);
    }
    let least = |widths: &[usize]| Vec::from_iter(columns.iter().zip(widths).map(|(one, width)| one.least(*width)));
    while total(&least(&widths), 1) > room {
        let optional = (0..columns.len()).filter(|at| columns[*at].rank > 0 && widths[*at] > 0);
        let Some(dropped) = optional.max_by_key(|at| columns[*at].rank) else { break };
        widths[dropped] = 0;
    }
    let least = least(&widths);
    let gap = if total(&widths, 2) <= room { 2 } else { 1 };
    for _ in room..total(&widths, gap) {
        let spare = (0..widths.len()).filter(|at| widths[*at] > least[*at]);
        let Some(widest) = spare.max_by_key(|at| widths[*at] - least[*at]) else { break };
        widths[widest] -= 1;
    }
    (widths, gap)
}

/// With no rows, `empty` is shown in their place. Columns without titles get no line for them.
pub fn draw(
    canvas: &mut Canvas,
    area: Rect,
    cursor: &mut Cursor,
    columns: &[Column],
    empty: &str,
    row: impl Fn(usize) -> TableRow,
) {
    let area = Rect { width: area.width.saturating_sub(u16::from(area.right() == canvas.buffer.area.right())), ..area };
    let titled = u16::from(columns.iter().any(|column| !column.title.is_empty())).min(area.height);
    let body = Rect { y: area.y + titled, height: area.height - titled, ..area };
    let visible = cursor.visible(body.height.into());
    let rows: Vec<_> = visible.clone().map(row).collect();
    let wanted = columns.iter().enumerate().map(|(at, column)| match column.width {
        _ if !column.is_shown => 0,
        Width::Fixed(width) => width,
        _ => rows.iter().filter_map(|row| row.cell(at)).chain([&column.title]).map(Line::width).max().unwrap_or(0),
    });
    let (widths, gap) = fit(columns, cursor.steadied(wanted.collect()), usize::from(area.width).saturating_sub(GUTTER));
    let laid_out = |cells: &[Line]| {
        let shown = cells.iter().zip(&widths).enumerate().filter(|(_, (_, width))| **width > 0);
        let cells = shown.map(|(at, (cell, width))| match columns[at].width {
            Width::Names(_) => names::shortened(cell, rows.iter().filter_map(|row| row.cell(at)), *width).fit(*width),
            _ => cell.clone().fit(*width),
        });
        Line::join(cells, &" ".repeat(gap))
    };
    if titled > 0 {
        let titles: Vec<_> = columns.iter().map(|column| column.title.clone()).collect();
        canvas.put(area, 0, &Line::plain(" ".repeat(GUTTER)).then(laid_out(&titles)), false);
    }
    for (y, (at, row)) in visible.clone().zip(&rows).enumerate() {
        let selected = cursor.selects(at);
        let pointer = Line::of(Tone::Accent, if selected { "›" } else { " " });
        let line = match row {
            TableRow::Cells(cells) => pointer.and(Tone::Plain, "  ").then(laid_out(cells)),
            TableRow::Marked(cells) => pointer.and(Tone::Accent, "* ").then(laid_out(cells)),
            TableRow::Across(line) => pointer.then(line.clone()),
        };
        canvas.put(body, y, &line, selected);
    }
    canvas.hits.extend(body.rows().zip(visible.clone()).map(|(row, at)| (row, Hit::Row(MAIN, at))));
    canvas.scrollbar(body, visible.start, cursor.len());
    if cursor.is_empty() {
        canvas.lines(body, &Line::plain(format!("  {empty}")).wrap(usize::from(body.width).saturating_sub(2)));
    }
}

//! A list with column titles, of which only the visible rows are laid out.

use ratatui::{
    layout::{Constraint, Layout, Rect},
    style::Modifier,
    widgets::{Cell, Row, Table, Widget},
};

use super::{Canvas, Cursor, Hit, MAIN};
use crate::page::{Line, Tone};

pub struct Column {
    pub title: Line,
    /// Zero leaves the column out.
    pub width: Constraint,
}

impl Column {
    pub fn fixed(title: &str, width: usize) -> Self {
        Self { title: Line::faint(title), width: Constraint::Length(width as u16) }
    }

    /// It takes what the others leave.
    pub fn rest(title: &str) -> Self {
        Self { title: Line::faint(title), width: Constraint::Fill(1) }
    }

    pub fn only_if(self, shown: bool) -> Self {
        if shown { self } else { Self { width: Constraint::Length(0), ..self } }
    }
}

/// What the fixed columns, the gutter and a scrollbar leave.
pub fn rest_width(columns: &[Column], area: Rect) -> usize {
    let taken = columns.iter().map(|column| match column.width {
        Constraint::Length(width @ 1..) => width + 1,
        _ => 0,
    });
    area.width.saturating_sub(taken.sum::<u16>() + 4).into()
}

pub enum TableRow {
    Cells(Vec<Line>),
    Marked(Vec<Line>),
    /// Across all columns.
    Across(Line),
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
    let is_shown = |column: &Column| column.width != Constraint::Length(0);
    let area = Rect { width: area.width.saturating_sub(u16::from(area.right() == canvas.buffer.area.right())), ..area };
    let constraints = [Constraint::Length(2)]
        .into_iter()
        .chain(columns.iter().filter(|column| is_shown(column)).map(|column| column.width));
    let widths: Vec<_> =
        Layout::horizontal(constraints).spacing(1).split(area).iter().map(|column| column.width).collect();
    let titled = u16::from(columns.iter().any(|column| !column.title.is_empty())).min(area.height);
    let body = Rect { y: area.y + titled, height: area.height - titled, ..area };
    let visible = cursor.visible(body.height.into());
    let laid_out = |gutter: Line, cells: Vec<Line>, selected| {
        let cells = cells.into_iter().zip(columns).filter(|(_, column)| is_shown(column)).map(|(cell, _)| cell);
        let cells = [gutter]
            .into_iter()
            .chain(cells)
            .zip(&widths)
            .map(|(cell, width)| Cell::new(canvas.text(&cell, *width, selected)));
        Row::new(cells.collect::<Vec<_>>())
    };
    let rows = visible.clone().map(|at| {
        let selected = cursor.selects(at);
        let gutter = |mark| Line::plain(if selected { "›" } else { " " }).and(Tone::Accent, mark);
        let row = match row(at) {
            TableRow::Cells(cells) => laid_out(gutter(""), cells, selected),
            TableRow::Marked(cells) => laid_out(gutter("*"), cells, selected),
            TableRow::Across(line) => {
                Row::new([Cell::new(canvas.text(&gutter("").then(line), area.width, selected))
                    .column_span(widths.len() as u16)])
            }
        };
        if selected { row.style(Modifier::REVERSED) } else { row }
    });
    let mut table = Table::new(rows.collect::<Vec<_>>(), widths.iter().copied());
    if titled > 0 {
        table =
            table.header(laid_out(Line::default(), columns.iter().map(|column| column.title.clone()).collect(), false));
    }
    table.render(area, canvas.buffer);
    canvas.hits.extend(body.rows().zip(visible.clone()).map(|(row, at)| (row, Hit::Row(MAIN, at))));
    canvas.scrollbar(body, visible.start, cursor.len());
    if cursor.is_empty() {
        canvas.lines(body, &Line::plain(format!("  {empty}")).wrap(usize::from(body.width).saturating_sub(2)));
    }
}

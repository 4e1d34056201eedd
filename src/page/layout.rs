//! Fits a page to a width, for the screen and for standard output alike.

use std::sync::Arc;

use unicode_width::UnicodeWidthStr;

use super::{Line, Link, Row};

const GAP: usize = 2;
/// In a table that is longer, a row with a link is cut and not wrapped, so that only a screenful is ever aligned.
const MAX_WRAPPED: usize = 300;

/// One line of the screen.
pub struct LaidOutLine {
    content: Content,
    pub link: Option<Link>,
}

enum Content {
    Ready(Line),
    /// A row that is cut and never wrapped. Of thousands only a screenful is drawn, so it is aligned then.
    Cells {
        cells: Vec<Line>,
        widths: Arc<[usize]>,
        width: usize,
    },
}

impl LaidOutLine {
    pub fn line(&self) -> Line {
        match &self.content {
            Content::Ready(line) => line.clone(),
            Content::Cells { cells, widths, width } => {
                align(cells.clone(), widths, usize::MAX / 2).remove(0).cut(*width)
            }
        }
    }
}

pub fn lay_out(rows: Vec<Row>, width: usize) -> Vec<LaidOutLine> {
    let mut laid = Vec::with_capacity(rows.len());
    let tables: Vec<_> = rows
        .chunk_by(|_, next| !matches!(next, Row::Columns(_)))
        .map(|table| (table.len(), Arc::<[_]>::from(column_widths(table, width))))
        .collect();
    let mut rows = rows.into_iter();
    for (length, widths) in tables {
        let one_line =
            |cells, link| LaidOutLine { content: Content::Cells { cells, widths: widths.clone(), width }, link };
        for row in rows.by_ref().take(length) {
            let lines = match row {
                Row::Blank => vec![Line::default()],
                Row::Heading(line) | Row::Text(line) => line.wrap(width),
                Row::Columns(titles) if titles.is_empty() => continue,
                Row::Columns(titles) => {
                    laid.push(one_line(titles.into_iter().map(Line::faint).collect(), None));
                    continue;
                }
                Row::Cells(cells, None) => align(cells, &widths, width),
                Row::Cells(cells, mut link) if length <= MAX_WRAPPED => {
                    let lines = align(cells, &widths, width).into_iter();
                    laid.extend(lines.map(|line| LaidOutLine { content: Content::Ready(line), link: link.take() }));
                    continue;
                }
                Row::Cells(cells, link) => {
                    laid.push(one_line(cells, link));
                    continue;
                }
            };
            laid.extend(lines.into_iter().map(|line| LaidOutLine { content: Content::Ready(line), link: None }));
        }
    }
    laid
}

/// Of every column but the last. The widest give way until the last has a third of the room.
fn column_widths(table: &[Row], width: usize) -> Vec<usize> {
    let mut widths = Vec::<usize>::new();
    for row in table {
        let cells: Vec<_> = match row {
            Row::Columns(titles) => titles.iter().map(|title| title.width()).collect(),
            Row::Cells(cells, _) => cells.iter().map(Line::width).collect(),
            _ => continue,
        };
        widths.resize(widths.len().max(cells.len()), 0);
        widths.iter_mut().zip(cells).for_each(|(widest, cell)| *widest = cell.max(*widest));
    }
    let last = widths.pop().unwrap_or(0).min(width / 3);
    let room = width.saturating_sub(last + GAP * widths.len());
    widths.iter_mut().for_each(|column| *column = room.min(*column));
    while widths.iter().sum::<usize>() > room
        && let Some(widest) = widths.iter_mut().max()
    {
        *widest -= 1;
    }
    widths
}

fn align(mut cells: Vec<Line>, widths: &[usize], width: usize) -> Vec<Line> {
    let last = cells.pop().unwrap_or_default();
    let margin = |width| Line::plain(" ".repeat(width));
    let start = cells
        .into_iter()
        .zip(widths)
        .filter(|(_, width)| **width > 0)
        .fold(Line::default(), |line, (cell, width)| line.then(cell.fit(*width)).then(margin(GAP)));
    let used = start.width();
    let longest_word = last.text().split(' ').map(|word| word.width()).max().unwrap_or(0);
    // A word that would have to be broken goes to a line of its own, if it fits there.
    if used + longest_word > width && longest_word + GAP <= width {
        return [start].into_iter().chain(margin(GAP).then(last).wrap(width)).collect();
    }
    let starts = [start].into_iter().chain(std::iter::repeat_with(|| margin(used)));
    starts.zip(last.wrap(width.saturating_sub(used).max(8))).map(|(start, rest)| start.then(rest)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_and_wrapped_by_cells() {
        assert_eq!(Line::plain("日本語テキスト").fit(6).text(), "日本… ");
        let wrapped: Vec<_> = Line::plain("  one two three four").wrap(11).iter().map(Line::text).collect();
        assert_eq!(wrapped, ["  one two", "  three", "  four"]);
    }

    #[test]
    fn a_table_is_aligned_and_its_last_column_wraps() {
        let row = |name: &str, words: &str| Row::Cells(vec![Line::plain(name), Line::plain(words)], None);
        let laid = lay_out(vec![Row::Columns(vec!["A", "B"]), row("abc", "first words then more"), row("d", "x")], 20);
        assert_eq!(
            laid.iter().map(|laid| laid.line().text()).collect::<Vec<_>>(),
            ["A    B", "abc  first words", "     then more", "d    x"]
        );
    }
}

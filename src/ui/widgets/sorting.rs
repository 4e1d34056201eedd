//! The order of a list's rows, and which of them it shows.

use crate::{
    api::{Time, time},
    page::{Line, Row},
    ui::keys::Command,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sort {
    Name,
    Phase,
    Age,
    Progress,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum SortKey {
    Number(i64),
    Text(String),
    Unknown,
}

/// Until a key has chosen another, a list has an order of its own, with the worst first.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sorting {
    by: Option<Sort>,
    is_reversed: bool,
}

impl Sort {
    pub fn of(command: Command) -> Option<Self> {
        Some(match command {
            Command::SortName => Self::Name,
            Command::SortPhase => Self::Phase,
            Command::SortAge => Self::Age,
            Command::SortProgress => Self::Progress,
            _ => return None,
        })
    }

    /// The columns of a page's table that it can go by, the best first.
    fn titles(self) -> &'static [&'static str] {
        match self {
            Self::Name => &["ROLLOUT", "BINDING", "OBJECT", "POD", "CLUSTER", "REASON"],
            Self::Phase => &["PHASE", "STATE", "HERE", "PICKED", "TYPE"],
            Self::Age => &["AGE", "FIRST SEEN"],
            Self::Progress => &["DONE", "READY", "RESTARTS", "COUNT"],
        }
    }
}

impl SortKey {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn count(count: usize) -> Self {
        Self::Number(count.try_into().unwrap_or(i64::MAX))
    }

    /// The oldest first.
    pub fn since(since: Option<Time>) -> Self {
        since.map_or(Self::Unknown, |since| Self::Number(since.timestamp()))
    }

    fn of_cell(cell: &Line, by: Sort) -> Self {
        let text = cell.text();
        let number = match by {
            Sort::Age => time::parse_duration(&text).ok().map(|age| -age.as_secs().cast_signed()),
            Sort::Progress => text.split('/').next().and_then(|count| count.parse().ok()),
            Sort::Name | Sort::Phase => None,
        };
        number.map_or(Self::Text(text), Self::Number)
    }
}

impl Sorting {
    /// Choosing the same again reverses it.
    pub fn choose(&mut self, by: Sort) {
        *self = Self { by: Some(by), is_reversed: self.by == Some(by) && !self.is_reversed };
    }

    pub fn apply<T>(self, rows: &mut [T], key: impl Fn(&T, Sort) -> SortKey) {
        let Some(by) = self.by else { return };
        rows.sort_by_cached_key(|row| key(row, by));
        if self.is_reversed {
            rows.reverse();
        }
    }

    /// Sorts each table of a page that has a column to go by.
    pub fn apply_to_tables(self, rows: &mut [Row]) {
        let Some(by) = self.by else { return };
        for table in rows.chunk_by_mut(|_, next| matches!(next, Row::Cells(..))) {
            let [Row::Columns(titles), rows @ ..] = table else { continue };
            let column = by.titles().iter().find_map(|wanted| titles.iter().position(|title| title.trim() == *wanted));
            let Some(column) = column else { continue };
            self.apply(rows, |row, by| match row {
                Row::Cells(cells, _) => cells.get(column).map_or(SortKey::Unknown, |cell| SortKey::of_cell(cell, by)),
                _ => SortKey::Unknown,
            });
        }
    }

    /// For a title. Empty for the list's own order.
    pub fn words(self) -> String {
        let by = self
            .by
            .map(|by| format!("by {} {}", format!("{by:?}").to_lowercase(), if self.is_reversed { "↓" } else { "↑" }));
        by.unwrap_or_default()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Showing {
    #[default]
    All,
    Failing,
    NeedingAttention,
}

impl Showing {
    pub fn next(self) -> Self {
        match self {
            Self::All => Self::Failing,
            Self::Failing => Self::NeedingAttention,
            Self::NeedingAttention => Self::All,
        }
    }

    pub fn admits(self, is_failing: bool, needs_attention: bool) -> bool {
        self == Self::All || is_failing || (self == Self::NeedingAttention && needs_attention)
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Failing => "failing",
            Self::NeedingAttention => "needing attention",
        }
    }
}

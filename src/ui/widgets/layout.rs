//! Turning a size into rectangles. Nothing here draws.

use ratatui::layout::{Constraint, Layout, Rect};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Size {
    /// No side borders, and the other panes are tabs below the main one.
    Narrow,
    Medium,
    /// There is room for more previews.
    Wide,
}

impl Size {
    pub fn of(width: u16) -> Self {
        match width {
            ..100 => Self::Narrow,
            100..160 => Self::Medium,
            _ => Self::Wide,
        }
    }
}

/// How a screen's panes share its area.
pub enum Split {
    Pane(usize),
    /// One of these at a time.
    Tabs(Vec<usize>),
    Rows(Vec<(Constraint, Split)>),
    Columns(Vec<(Constraint, Split)>),
}

impl Split {
    /// Side by side, each with its weight.
    pub fn beside(panes: &[(u16, usize)]) -> Self {
        Self::Columns(panes.iter().map(|(weight, pane)| (Constraint::Fill(*weight), Self::Pane(*pane))).collect())
    }

    /// `top` gets this many rows, and `bottom` the rest.
    pub fn over(height: u16, top: Self, bottom: Self) -> Self {
        Self::Rows(vec![(Constraint::Length(height), top), (Constraint::Fill(1), bottom)])
    }

    /// `left` gets this share of the columns.
    pub fn left_of(percent: u16, left: Self, right: Self) -> Self {
        Self::Columns(vec![(Constraint::Percentage(percent), left), (Constraint::Fill(1), right)])
    }

    /// The panes that share each area.
    pub fn areas(&self, area: Rect) -> Vec<(Vec<usize>, Rect)> {
        let (layout, parts) = match self {
            Self::Pane(pane) => return vec![(vec![*pane], area)],
            Self::Tabs(panes) => return vec![(panes.clone(), area)],
            Self::Rows(parts) => (Layout::vertical(parts.iter().map(|(size, _)| *size)), parts),
            Self::Columns(parts) => (Layout::horizontal(parts.iter().map(|(size, _)| *size)), parts),
        };
        layout.split(area).iter().zip(parts).flat_map(|(area, (_, part))| part.areas(*area)).collect()
    }
}

/// The height of a list that wants `wanted` rows. It gives those that it does not need to the preview below it, and
/// always leaves that enough to be useful.
pub fn list_height(wanted: usize, area: Rect) -> u16 {
    let preview = (area.height * 9 / 20).min((area.height / 3).max(11));
    (area.height - preview).min(wanted.max(4).try_into().unwrap_or(u16::MAX))
}

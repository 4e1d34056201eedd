//! The selected row of a list, and the part of the list that is in view.

use std::ops::Range;

use crate::ui::keys::Command;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Motion {
    Lines(isize),
    Pages(isize),
    Top,
    Bottom,
}

impl Motion {
    pub fn of(command: Command) -> Option<Self> {
        Some(match command {
            Command::Up => Self::Lines(-1),
            Command::Down => Self::Lines(1),
            Command::PageUp => Self::Pages(-1),
            Command::PageDown => Self::Pages(1),
            Command::Top => Self::Top,
            Command::Bottom => Self::Bottom,
            _ => return None,
        })
    }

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

#[derive(Debug, Default)]
pub struct Cursor {
    pub at: usize,
    /// Until the user has moved it or acted on its row, it stays on the row that matters most.
    pub held: bool,
    selectable: Vec<bool>,
    top: usize,
    height: usize,
    /// The widest that each column has been since the rows were last counted.
    widths: Vec<usize>,
}

impl Cursor {
    /// Replaces `rows`, and follows the selected one to its new place. While `steady`, a mere change of order waits.
    pub fn replace<K: Ord>(
        &mut self,
        rows: &mut Vec<K>,
        new: Vec<K>,
        steady: bool,
        is_selectable: impl Fn(&K) -> bool,
    ) {
        let sorted = |rows: &'_ [K]| {
            let mut order: Vec<_> = (0..rows.len()).collect();
            order.sort_unstable_by_key(|at| &rows[*at]);
            order
        };
        if steady
            && self.held
            && rows.len() == new.len()
            && sorted(rows).iter().zip(sorted(&new)).all(|(old, at)| rows[*old] == new[at])
        {
            return;
        }
        let followed = rows.get(self.at).and_then(|selected| new.iter().position(|row| row == selected));
        if self.selectable.len() != new.len() {
            self.widths.clear();
        }
        self.selectable = new.iter().map(is_selectable).collect();
        *rows = new;
        self.select(if self.held { followed.unwrap_or(self.at) } else { 0 });
    }

    /// Selects the nearest row that can be.
    pub fn select(&mut self, wanted: usize) {
        self.at = (0..self.selectable.len())
            .filter(|at| self.selectable[*at])
            .min_by_key(|at| at.abs_diff(wanted))
            .unwrap_or(0);
    }

    pub fn shift(&mut self, motion: Motion) {
        let wanted = motion.applied(self.at, self.height, self.selectable.len());
        let can = |at: &usize| self.selectable[*at];
        let beyond = if wanted < self.at { (0..=wanted).rfind(can) } else { (wanted..self.selectable.len()).find(can) };
        self.select(beyond.unwrap_or(wanted));
        self.held = true;
    }

    /// Columns only grow, so that they stay where they are while their cells change. Nothing follows the last.
    pub fn steadied(&mut self, mut widths: Vec<usize>) -> Vec<usize> {
        let before_last = widths.len().saturating_sub(1);
        for (width, earlier) in widths.iter_mut().zip(&self.widths).take(before_last).filter(|(width, _)| **width > 0) {
            *width = (*width).max(*earlier);
        }
        self.widths.clone_from(&widths);
        widths
    }

    /// `17 of 300`, counting the rows that can be selected.
    pub fn position(&self) -> String {
        let count = |rows: &[bool]| rows.iter().filter(|can| **can).count();
        match count(&self.selectable) {
            0 => String::new(),
            all => format!("{} of {all}", count(&self.selectable[..=self.at.min(self.len() - 1)])),
        }
    }

    pub fn len(&self) -> usize {
        self.selectable.len()
    }

    pub fn is_empty(&self) -> bool {
        self.selectable.is_empty()
    }

    pub fn selects(&self, row: usize) -> bool {
        row == self.at && self.selectable.get(row) == Some(&true)
    }

    /// Scrolls as little as keeps the cursor in view, with the headings next to it.
    pub fn visible(&mut self, height: usize) -> Range<usize> {
        let (before, after) = self.selectable.split_at(self.at.min(self.len()));
        let first = self.at - before.iter().rev().take_while(|can| !**can).count();
        let last = self.at + after.iter().skip(1).take_while(|can| !**can).count();
        self.height = height.max(1);
        self.top =
            self.top.min(self.len().saturating_sub(self.height)).max((last + 1).saturating_sub(self.height)).min(first);
        self.top = self.top.max((self.at + 1).saturating_sub(self.height));
        self.top..self.len().min(self.top + height)
    }
}

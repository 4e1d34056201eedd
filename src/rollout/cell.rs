//! A target's state in one character, and a rollout's targets in a few.

use super::{Target, TargetState};

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Failed,
    Unknown,
    Drifted,
    Updating,
    Timer,
    ToDo,
    /// Everything is applied, and the health of something cannot be told.
    Unchecked,
    Done,
}

impl Cell {
    pub const ALL: [Self; 7] =
        [Self::Done, Self::Updating, Self::Timer, Self::ToDo, Self::Failed, Self::Drifted, Self::Unknown];

    pub fn of(target: &Target) -> Self {
        match target.state {
            TargetState::Failed if target.has_only_drifted && target.updated => Self::Drifted,
            TargetState::Failed => Self::Failed,
            TargetState::Unknown if target.lacks_only_health() && target.drift().is_some() => Self::Drifted,
            TargetState::Unknown if target.lacks_only_health() => Self::Unchecked,
            TargetState::Unknown => Self::Unknown,
            TargetState::InFlight | TargetState::Leaving => Self::Updating,
            TargetState::Waiting { .. } => Self::Timer,
            TargetState::Ready if target.drift().is_some() => Self::Drifted,
            TargetState::Ready if target.updated => Self::Done,
            TargetState::Ready | TargetState::Pending => Self::ToDo,
        }
    }
}

/// A cell for each target if there is room. Otherwise each state gets its share, and at least one cell.
pub fn strip(cells: impl Iterator<Item = Cell>, room: usize) -> Vec<Cell> {
    let cells: Vec<_> = cells.collect();
    if cells.len() <= room {
        return cells;
    }
    // Each state with its targets and its cells, in the order of first appearance.
    let mut shares = Vec::<(Cell, usize, usize)>::new();
    for cell in cells {
        match shares.iter_mut().find(|(known, ..)| *known == cell) {
            Some((_, targets, _)) => *targets += 1,
            None => shares.push((cell, 1, 1)),
        }
    }
    for _ in shares.len()..room {
        if let Some((.., given)) = shares.iter_mut().max_by_key(|(_, targets, given)| targets * 1000 / (2 * given + 1))
        {
            *given += 1;
        }
    }
    shares.into_iter().flat_map(|(cell, _, given)| std::iter::repeat_n(cell, given)).collect()
}

#[cfg(test)]
mod tests {
    use super::{Cell::*, *};

    #[test]
    fn one_failure_or_drift_in_a_thousand_keeps_a_cell() {
        let cells = [vec![Failed], vec![Done; 499], vec![Drifted], vec![ToDo; 499]].concat();
        assert_eq!(strip(cells.into_iter(), 10), [vec![Failed], vec![Done; 4], vec![Drifted], vec![ToDo; 4]].concat());
        assert_eq!(strip([Done, Failed, Done].into_iter(), 10), [Done, Failed, Done]);
    }
}

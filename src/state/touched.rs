//! The rollouts that an event can affect, so that only those are planned again.

use crate::api::RolloutRef;

#[derive(Debug, PartialEq)]
pub enum Touched {
    Rollouts(Vec<RolloutRef>),
    Everything,
}

impl Touched {
    pub const NOTHING: Self = Self::Rollouts(Vec::new());

    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Rollouts(mut all), Self::Rollouts(more)) => {
                all.extend(more);
                all.dedup();
                Self::Rollouts(all)
            }
            _ => Self::Everything,
        }
    }
}

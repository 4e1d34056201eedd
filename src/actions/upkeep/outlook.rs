//! What is shown before an action on a cluster, and how it has ended.

use std::collections::BTreeMap;

use crate::{
    api::{RolloutRef, Write},
    rollout::rehearsal::Rehearsal,
};

/// All that it will do, worked out before anything is written.
#[derive(Debug, Clone, Default)]
pub struct Outlook {
    /// One sentence in the imperative, or why there is nothing to do.
    pub summary: String,
    /// The first of its writes. A drain's later ones depend on the controllers.
    pub writes: Vec<Write>,
    pub rehearsals: Vec<Rehearsal>,
    /// Whole sentences.
    pub notes: Vec<String>,
    /// The rollouts that it moves, in order.
    pub moves: Vec<RolloutRef>,
    /// Those that it leaves as they are, and why.
    pub left: BTreeMap<RolloutRef, String>,
    /// Whether `--force` would move some of those.
    pub can_be_forced: bool,
}

impl Outlook {
    pub fn has_work(&self) -> bool {
        !self.writes.is_empty() || !self.moves.is_empty()
    }
}

/// How it has ended.
#[derive(Debug, Clone, Default)]
pub struct Done {
    /// A whole sentence.
    pub summary: String,
    pub moved: Vec<RolloutRef>,
    pub left: BTreeMap<RolloutRef, String>,
}

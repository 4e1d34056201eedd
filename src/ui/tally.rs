//! How many rollouts fail or need a person, for the header and the terminal's title.

use std::collections::BTreeSet;

use crate::{
    observe::Digest,
    page::{Line, Tone},
    rollout::{Awaited, Next, Phase},
};

/// Counts of the overview's rows, where the bindings of one policy are one.
#[derive(Default)]
pub struct Tally {
    pub failing: usize,
    /// Among the failing.
    paused: usize,
    awaiting_approval: usize,
}

impl Tally {
    pub fn of(digest: &Digest) -> Self {
        let [mut failing, mut paused, mut awaiting] = <[BTreeSet<_>; 3]>::default();
        for (summary, targets) in digest.rows() {
            let row = targets.policy.as_ref().unwrap_or(&summary.rollout);
            if targets.is_failing {
                failing.insert(row);
                paused.extend((summary.phase == Phase::Paused && !summary.is_promoting).then_some(row));
            } else if summary.next == Next::Person(Awaited::Approve) {
                awaiting.insert(row);
            }
        }
        Self { failing: failing.len(), paused: paused.len(), awaiting_approval: awaiting.len() }
    }

    pub fn line(&self) -> Line {
        let paused = if self.paused > 0 { format!(" ({} paused)", self.paused) } else { String::new() };
        let failing = (self.failing > 0).then(|| Line::of(Tone::Bad, format!("{} failing{paused}", self.failing)));
        let verb = if self.awaiting_approval == 1 { "needs" } else { "need" };
        let awaiting = (self.awaiting_approval > 0)
            .then(|| Line::of(Tone::Warning, format!("{} {verb} you", self.awaiting_approval)));
        Line::join(failing.into_iter().chain(awaiting), " · ")
    }
}

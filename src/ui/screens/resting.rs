//! A large rollout is previewed only once the cursor rests on it, so that a held key passes over it at full speed.

use crate::{api::RolloutRef, ui::context::Context};

/// A rollout with more targets is large. Its forecast is made only on its own screen.
pub const MANY_TARGETS: usize = 200;

#[derive(Default)]
pub struct Previewed {
    rollout: Option<RolloutRef>,
    pub awaits_rest: bool,
}

impl Previewed {
    /// Returns whether that is another rollout than before.
    pub fn select(&mut self, rollout: Option<&RolloutRef>, cx: &Context) -> bool {
        let has_moved = self.rollout.as_ref() != rollout;
        self.rollout = rollout.cloned();
        let counts = rollout.and_then(|rollout| cx.summary(rollout)?.counts);
        let is_large = counts.is_some_and(|counts| counts.total > MANY_TARGETS);
        self.awaits_rest = is_large && cx.moving && (has_moved || self.awaits_rest);
        has_moved
    }
}

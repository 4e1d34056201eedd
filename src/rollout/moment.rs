//! What every answer about a rollout is worked out from.

use crate::{api::Time, state::State};

/// The state at one moment, with what an answer about it depends on.
#[derive(Debug, Clone, Copy)]
pub struct Moment<'a> {
    pub state: &'a State,
    pub now: Time,
    /// Seconds without progress after which a rollout counts as stuck.
    pub stuck_after: i64,
}

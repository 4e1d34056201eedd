//! The result of one reconcile pass over a CloneSet.

use super::{Figures, Pick, Step};
use crate::api::{Time, kruise::Pod};

#[derive(Debug, Clone, Default)]
pub struct Decision<'a> {
    pub figures: Figures,
    /// The pods that still have to be updated, in update order.
    pub waiting: Vec<&'a Pod>,
    /// The waiting pods that `maxUnavailable` allows to update now, even if scaling or a refresh must come first.
    pub picks: Vec<Pick<'a>>,
    pub steps: Vec<Step<'a>>,
    pub recheck: Option<Time>,
    /// Why the update cannot go on. It becomes the message of the `FailedUpdate` condition.
    pub error: Option<String>,
}

impl Decision<'_> {
    pub(super) fn recheck_at(&mut self, at: Option<Time>) {
        self.recheck = self.recheck.into_iter().chain(at).min();
    }
}

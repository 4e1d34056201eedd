//! Everything that verdicts are made from.

use std::sync::Arc;

use crate::{
    api::{Time, health::HealthRules, member::Visit},
    cluster::{Clock, Members, NoMembers, Reader},
    state::State,
};

/// It has no writer, so it can be a dump.
#[derive(Clone)]
pub struct Sources {
    pub reader: Arc<dyn Reader>,
    pub members: Arc<dyn Members>,
    pub clock: Clock,
    /// As in `Moment::stuck_after`.
    pub stuck_after: i64,
    pub rules: HealthRules,
}

impl Sources {
    /// With no members, and none of the user's health rules.
    pub fn hub_only(reader: Arc<dyn Reader>, clock: Clock, stuck_after: i64) -> Self {
        Self { reader, members: Arc::new(NoMembers), clock, stuck_after, rules: HealthRules::default() }
    }

    pub fn moment<'a>(&self, state: &'a State, now: Time) -> crate::rollout::Moment<'a> {
        crate::rollout::Moment { state, now, stuck_after: self.stuck_after }
    }

    /// Whether there is a way to the member that this visit is for.
    pub fn can_make(&self, visit: &Visit) -> bool {
        visit.routes().iter().any(|route| self.members.has_route(&visit.cluster, *route))
    }

    pub fn with_members(self, members: Arc<dyn Members>) -> Self {
        Self { members, ..self }
    }
}

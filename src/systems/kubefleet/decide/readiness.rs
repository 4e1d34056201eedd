//! Whether KubeFleet's rollout controller counts a binding as ready, or as failed.

use crate::api::{
    Condition, Time,
    kubefleet::{Binding, condition::*},
    time,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Readiness {
    Ready,
    /// Available, but with a resource whose availability cannot be tracked. It is ready strictly after `until`.
    Waiting {
        since: Time,
        until: Time,
    },
    NotReady,
}

impl Readiness {
    pub fn of(binding: &Binding, unavailable_period: i64, now: Time) -> Self {
        if binding.fresh(DIFF_REPORTED).is_some_and(Condition::is_true) {
            return Self::Ready;
        }
        let Some(available) = binding.fresh(AVAILABLE).filter(|available| available.is_true()) else {
            return Self::NotReady;
        };
        let untrackable = matches!(&*available.reason, "NotAllWorkAreAvailabilityTrackable" | "WorkNotTrackable");
        match available
            .last_transition_time
            .filter(|_| untrackable)
            .map(|since| (since, time::after(since, unavailable_period)))
        {
            Some((since, until)) if now <= until => Self::Waiting { since, until },
            _ => Self::Ready,
        }
    }
}

/// The condition that makes the budget count a binding as failed. One that is merely still applying
/// has such a condition too, so this must not be shown to people as a failure.
pub fn failing_condition(binding: &Binding) -> Option<&Condition> {
    const EXEMPT: [&str; 4] =
        ["OverriddenPending", "WorkNotSynchronizedYet", "ApplyPending", "ResourceNotAvailableYet"];
    [OVERRIDDEN, WORK_SYNCHRONIZED, APPLIED, AVAILABLE]
        .into_iter()
        .filter_map(|name| binding.fresh(name))
        .find(|condition| condition.is_false() && !EXEMPT.contains(&&*condition.reason))
}

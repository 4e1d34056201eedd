//! What a promotion knows once the hub has taken its release in.

use std::sync::Arc;

use super::bake::Bake;
use crate::{
    actions::promote::check::Round,
    api::{
        Name, Time,
        ledger::ReleaseId,
        promotion::{CheckResult, Measurement},
    },
    rollout::release::Release,
};

pub struct Course {
    pub release: ReleaseId,
    /// As in `Target::revision`.
    pub revision: Name,
    /// It is other than what ran when the hold began.
    pub is_new: bool,
    /// `None` unless a failure is to be undone.
    pub back_to: Option<Arc<Release>>,
    pub bake: Option<Bake>,
    pub checks: Checks,
    /// A staged run has been seen running, so a stop from now on is someone else's.
    pub has_run: bool,
}

#[derive(PartialEq)]
pub enum Checks {
    Idle,
    Running,
    /// With the worst measurement, in words.
    Failed(String),
    Unknown(String),
}

impl Course {
    /// A pass counts only for the bake that it was asked about. A failure always counts.
    pub fn checked(&mut self, round: &Round, worst: Option<&Measurement>, now: Time) {
        self.checks = match worst.map(|worst| (worst.result, worst.to_string())) {
            Some((CheckResult::Failed, words)) => Checks::Failed(words),
            Some((CheckResult::Unknown, words)) => Checks::Unknown(words),
            Some((CheckResult::Passed, _)) | None => Checks::Idle,
        };
        if let Some(bake) = self.bake.as_mut().filter(|bake| bake.wave == round.wave && bake.since == round.since) {
            bake.checked(round.is_last && self.checks == Checks::Idle, now);
        }
    }
}

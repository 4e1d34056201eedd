//! On whose behalf an action is taken, and what that adds to its plan: conditions, and the promotion's record.

use std::collections::BTreeSet;

use super::{
    annotations::{edit_ledger, promotion_in, set_promotion},
    pausing,
    reading::Reading,
    waves,
};
use crate::{
    api::{
        Name, Problem, RolloutRef, Time, command,
        ledger::{Digest, Earlier, Failed},
        next_step,
        pause::Signature,
        promotion::Promotion,
    },
    rollout::{Action, Objection, Proposal, Request},
    state::State,
    systems,
};

#[derive(Debug, Clone, Default)]
pub enum Requester {
    /// Someone asked for it by name. That stops any promotion.
    #[default]
    Person,
    /// As `Person`, and they have named the release to ship by its number or digest. It ships no other.
    Naming(String),
    /// It is for a pause with this tag, and no other.
    Tag(String),
    Promotion(Box<Promoter>),
}

/// What was on the rollout when a promotion began, and must still be at its first write.
#[derive(Debug, Clone, PartialEq)]
pub struct Before {
    /// The id of an earlier promotion's record.
    pub promotion: Option<Name>,
    pub pauses: Vec<Signature>,
}

/// The conditions on one of a promotion's writes, and what goes with it.
#[derive(Debug, Clone, Default)]
pub struct Promoter {
    pub id: Name,
    /// `None` removes the record.
    pub record: Option<Promotion>,
    /// Until the promotion has written its own record.
    pub before: Option<Before>,
    /// For an action that gives the release to more targets.
    pub shipping: Option<Shipping>,
    /// For the ledger.
    pub failed: Option<Failed>,
    pub earlier: Option<Earlier>,
    /// From `--revision`, `--force` and `--skip`.
    pub named: Option<String>,
    pub is_forced: bool,
    pub skips: bool,
}

#[derive(Debug, Clone)]
pub struct Shipping {
    pub release: Digest,
    /// Each target that has the release must be among these.
    pub cleared: BTreeSet<Name>,
}

impl Requester {
    pub fn naming(revision: Option<String>) -> Self {
        revision.map_or(Self::Person, Self::Naming)
    }

    /// The release that a person has named.
    pub fn named(&self) -> Option<&str> {
        match self {
            Self::Naming(named) => Some(named),
            Self::Promotion(promoter) => promoter.named.as_deref(),
            Self::Person | Self::Tag(_) => None,
        }
    }

    pub fn apply(
        &self,
        state: &State,
        rollout: &RolloutRef,
        request: &Request,
        proposal: &mut Proposal,
    ) -> Result<(), Problem> {
        match (self, &request.action) {
            (Self::Promotion(promoter), _) => return promoter.apply(state, rollout, request.now, proposal),
            (_, Action::Pause(note)) => {
                pausing::join(state, rollout, note, request, proposal);
                // An undo that paused the rollout must not lift a pause that a person now counts on.
                edit_ledger(state, rollout, proposal, |ledger| {
                    ledger.undo.iter_mut().filter(|undo| undo.result.is_none()).for_each(|undo| undo.resumes = false);
                });
            }
            (Self::Person | Self::Naming(_), Action::Resume) => pausing::name_others(state, rollout, request, proposal),
            _ => {}
        }
        if proposal.waits_for.is_none() {
            stop_promotion(state, rollout, request, proposal);
        }
        Ok(())
    }
}

fn stop_promotion(state: &State, rollout: &RolloutRef, request: &Request, proposal: &mut Proposal) {
    let Some(found) = promotion_in(state, rollout) else { return };
    let has_writes = !proposal.writes.is_empty();
    if found.is_live(request.now) {
        if !has_writes {
            proposal.summary = format!("Stop the promotion of {}", found.rollout);
        }
        proposal.notes.push(format!("This stops the promotion by {}.", found.by));
    }
    // A new pause begins the next release, so how the last promotion ended no longer counts.
    let begins_anew =
        matches!(request.action, Action::Pause(_)) && has_writes && found.until.is_none() && found.failure.is_some();
    if request.action == Action::Resume || begins_anew {
        set_promotion(state, rollout, None, proposal);
    } else if found.until.is_some() {
        // A promotion whose claim has lapsed may only be asleep.
        let status = format!("stopped when {} asked to {}", request.by, request.action.verb());
        set_promotion(state, rollout, Some(&Promotion { until: None, status, ..found }), proposal);
    }
}

fn refusal(rollout: &RolloutRef, cause: &str) -> Problem {
    Problem::new(cause, next_step!["see ", command!("rollscope why {}", rollout)])
}

impl Promoter {
    /// The record goes to the object that guards the action, so neither can land without the other.
    pub fn apply(
        &self,
        state: &State,
        rollout: &RolloutRef,
        now: Time,
        proposal: &mut Proposal,
    ) -> Result<(), Problem> {
        let stored = promotion_in(state, rollout);
        let is_ours = stored.as_ref().is_some_and(|stored| stored.is_claimed_by(&self.id));
        let pauses = systems::of(rollout).control().pause(state, rollout).map(|pause| pause.signatures());
        let present =
            Before { promotion: stored.as_ref().map(|stored| stored.id.clone()), pauses: pauses.unwrap_or_default() };
        let is_as_found = self.before.as_ref() == Some(&present) && stored.is_none_or(|stored| !stored.is_live(now));
        if !is_ours && !is_as_found {
            return Err(refusal(rollout, "someone else has acted on the rollout"));
        }
        if proposal.waits_for.is_some() {
            return Ok(());
        }
        proposal.objections.retain(|objection| match objection {
            Objection::Budget(_) | Objection::Failing(_) => !self.skips,
            Objection::StaleRun(_) | Objection::Shared(_) => !self.is_forced,
            Objection::Failed(..) | Objection::Prune(_) => true,
        });
        set_promotion(state, rollout, self.record.as_ref(), proposal);
        edit_ledger(state, rollout, proposal, |ledger| {
            let known = |failed: &&Failed| ledger.failed.iter().all(|known| known.release != failed.release);
            if let Some(failed) = self.failed.as_ref().filter(known) {
                ledger.add_failure(failed.clone());
            }
            if self.earlier.is_some() {
                ledger.earlier.clone_from(&self.earlier);
            }
        });
        Ok(())
    }

    /// Whether the checks so far are about what the action would ship.
    pub fn check_release(&self, reading: &Reading) -> Result<(), Problem> {
        let Some(Shipping { release, cleared }) = &self.shipping else { return Ok(()) };
        if reading.history()?.shipping()?.digest != *release {
            return Err(refusal(reading.rollout(), "the release has changed"));
        }
        if !waves::given(reading, release).is_subset(cleared) {
            return Err(refusal(reading.rollout(), "a target has the release and has not been checked"));
        }
        Ok(())
    }
}

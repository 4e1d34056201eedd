//! The part of a system that holds a rollout and lets it go on.

use serde_json::Value;

use crate::{
    api::{Kind, Meta, Name, Problem, Query, RolloutRef, Time, Write, pause::Pause},
    rollout::{Moment, Proposal, Request, Summary},
    state::State,
};

/// What to do about the `wake_up` writes of a proposal, judged from a fresh state.
#[derive(Debug, PartialEq)]
pub enum WakeUp {
    Send(Vec<Write>),
    /// The controller has not seen the action yet.
    Wait,
    /// The controller has moved by itself, or another target is next.
    NotNeeded,
}

/// Targets that will get the next release although the rollout is paused.
#[derive(Debug, Clone, PartialEq)]
pub struct Escape {
    pub targets: Vec<Name>,
    /// A clause that fits one target or several: `a drift blocks the apply there`.
    pub why: String,
}

/// How an undo keeps the bad release from spreading while it works.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum UndoHold {
    None,
    /// It pauses the rollout, and resumes it at its end.
    Meanwhile,
    /// It stops the staged run for good.
    Stop,
}

/// The methods with a body suit a system that has nothing special to do there.
pub trait Control: Sync {
    /// What an action must read besides what a report needs.
    fn needs(&self, _state: &State, _rollout: &RolloutRef) -> Vec<Query> {
        Vec::new()
    }

    /// Plans a pause, a step, a resume or an approval.
    fn propose(&self, state: &State, rollout: &RolloutRef, request: &Request) -> Result<Proposal, Problem>;

    /// The object that holds its pause, its promotion and its ledger. `None` if nothing can hold it.
    fn holder<'a>(&self, state: &'a State, rollout: &RolloutRef) -> Option<(Kind, &'a Meta)> {
        state.record(rollout.kind.kind(), &rollout.key).map(|record| (record.kind, record.meta()))
    }

    /// A patch of the holder's metadata.
    fn annotate(&self, state: &State, rollout: &RolloutRef, patch: Value, reason: &str) -> Option<Write> {
        self.holder(state, rollout).map(|(kind, meta)| Write::patch(kind, meta, patch, reason))
    }

    /// The pause that rollscope made, whether or not it still holds.
    fn pause(&self, state: &State, rollout: &RolloutRef) -> Option<Pause> {
        self.holder(state, rollout).and_then(|(kind, meta)| Pause::read(kind, meta).ok()?)
    }

    /// A patch of the metadata of the object that has that pause.
    fn annotate_pause(&self, state: &State, rollout: &RolloutRef, patch: Value, reason: &str) -> Option<Write> {
        self.annotate(state, rollout, patch, reason)
    }

    /// Whether a pause has anything to act on.
    fn can_be_held(&self, state: &State, rollout: &RolloutRef) -> bool;

    /// Whether a pause takes a moment to reach the targets, so that `pause_is_pending` must be asked.
    fn confirms_pauses(&self) -> bool {
        false
    }

    /// What a pause that has been written has yet to reach.
    fn pause_is_pending(&self, _moment: Moment, _rollout: &RolloutRef) -> Option<String> {
        None
    }

    fn escapes(&self, moment: Moment, rollout: &RolloutRef) -> Vec<Escape>;

    /// The targets that a step has let go for good, and that take whatever is on the hub.
    fn released(&self, _state: &State, _rollout: &RolloutRef) -> Vec<Name> {
        Vec::new()
    }

    /// The larger rollout that each of its steps moves as well.
    fn whole(&self, _state: &State, _rollout: &RolloutRef) -> Option<RolloutRef> {
        None
    }

    /// Refuses if a step would ship a change that this rollout's report does not judge. `moment` is of the whole.
    fn check_siblings(&self, _moment: Moment, _rollout: &RolloutRef) -> Result<(), Problem> {
        Ok(())
    }

    fn undo_hold(&self, state: &State, rollout: &RolloutRef) -> UndoHold;

    /// Gives these targets what an undo has restored, whatever the budget. `revision` is where the hub holds that.
    fn send_back(
        &self,
        moment: Moment,
        rollout: &RolloutRef,
        targets: &[Name],
        revision: Option<u64>,
        request: &Request,
    ) -> Result<Proposal, Problem>;

    /// Writes that change nothing, and need the rights that a step needs besides those of a pause.
    fn writes_of_a_step(&self, _state: &State, _rollout: &RolloutRef) -> Vec<Write> {
        Vec::new()
    }

    /// `overdue` says that the controller has had long enough to see the action.
    fn wake_up(&self, _state: &State, _rollout: &RolloutRef, _target: &Name, _overdue: bool, _now: Time) -> WakeUp {
        WakeUp::NotNeeded
    }

    /// Whether the controller is still carrying out the last step, although no target shows it.
    fn is_between_targets(&self, _summary: &Summary) -> bool {
        false
    }
}

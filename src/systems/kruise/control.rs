//! Holding a CloneSet and letting it go on.

use serde_json::Value;

use super::{act, decide::Inputs};
use crate::{
    api::{Name, Problem, RolloutRef, Write},
    rollout::{Action, Control, Escape, Moment, Next, Proposal, Request, Summary, UndoHold, problem},
    state::{State, kruise::Family},
};

pub struct UpdateStrategy;

impl Control for UpdateStrategy {
    fn propose(&self, state: &State, rollout: &RolloutRef, request: &Request) -> Result<Proposal, Problem> {
        let family = Family::of(state, &rollout.key).map_err(|gap| problem(&gap))?;
        // Only a step needs the pods. Someone who may not read them can still stop the update.
        match family.gaps.first().filter(|_| matches!(request.action, Action::Step(_))) {
            Some(gap) => Err(problem(gap)),
            None => act::propose(&Inputs::of(&family, request.now), request),
        }
    }

    fn annotate(&self, state: &State, rollout: &RolloutRef, patch: Value, reason: &str) -> Option<Write> {
        Some(Family::of(state, &rollout.key).ok()?.set.patch(patch, reason))
    }

    fn can_be_held(&self, state: &State, rollout: &RolloutRef) -> bool {
        Family::of(state, &rollout.key).is_ok_and(|family| !family.set.is_karmada_template())
    }

    /// A paused set updates no pod.
    fn escapes(&self, _: Moment, _: &RolloutRef) -> Vec<Escape> {
        Vec::new()
    }

    /// A partition would keep the canary's pods on the bad revision, so it is lowered for as long as they go back.
    fn undo_hold(&self, state: &State, rollout: &RolloutRef) -> UndoHold {
        let Ok(Family { set, .. }) = Family::of(state, &rollout.key) else { return UndoHold::None };
        let is_held = set.settings.paused || self.pause(state, rollout).is_some();
        if is_held || set.settings.partition.is_zero() || set.is_karmada_template() {
            UndoHold::None
        } else {
            UndoHold::Meanwhile
        }
    }

    fn send_back(
        &self,
        moment: Moment,
        rollout: &RolloutRef,
        targets: &[Name],
        _: Option<u64>,
        request: &Request,
    ) -> Result<Proposal, Problem> {
        let family = Family::of(moment.state, &rollout.key).map_err(|gap| problem(&gap))?;
        match family.gaps.first() {
            Some(gap) => Err(problem(gap)),
            None => act::send_back(&Inputs::of(&family, request.now), targets.len(), request),
        }
    }

    /// Between a recreated pod's deletion and its replacement, no pod is in flight.
    fn is_between_targets(&self, summary: &Summary) -> bool {
        summary.unobserved.is_some() || matches!(summary.next, Next::Moves(_))
    }
}

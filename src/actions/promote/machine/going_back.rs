//! After a failure: the undo, and stepping the targets off the bad revision.

use super::{Ending, Machine, Move, OnFailure, PATIENCE_SECONDS, Stage, names, present};
use crate::{
    actions::{mandate, waves},
    api::text,
    rollout::{Action, Moment, Report, StepSize},
};

impl Machine {
    pub(super) fn fail(&mut self, moment: Moment, why: String) -> Move {
        match self.pace.on_failure {
            OnFailure::Hold => self.hold(Ending::Failed, why),
            // An undo would overwrite what may be the fix.
            OnFailure::Undo if waves::pending_edit(moment, &self.rollout).is_some() => {
                self.hold(Ending::Unknown, format!("{why}, and someone has edited it since"))
            }
            OnFailure::Undo => {
                (self.stage, self.blocked, self.record.status) = (Stage::Undoing, None, format!("undoing, as {why}"));
                Move::Wait
            }
        }
    }

    pub(super) fn undo(&mut self, moment: Moment, report: &Report) -> Move {
        // The reply to an undo can be lost, and then the hub shows that it landed.
        if self.record.revision != Some(mandate::revision(moment.state, report))
            || waves::pending_edit(moment, &self.rollout).is_some()
        {
            self.undone();
            return Move::Wait;
        }
        let stop = waves::propose(moment, &self.rollout, Action::pause("")).ok().filter(|_| self.is_staged);
        Move::Act(if stop.is_some_and(|stop| !stop.writes.is_empty()) {
            Action::pause("promotion")
        } else {
            Action::Undo { to: None, prune: false }
        })
    }

    pub(super) fn undone(&mut self) {
        (self.stage, self.record.status) = (Stage::Restoring, self.record.status.replacen("undoing", "undone", 1));
    }

    /// A pause holds a target that runs the bad revision and looks healthy, so each is stepped back.
    pub(super) fn restore(&mut self, moment: Moment, report: &Report) -> Move {
        let left: Vec<_> =
            names(present(report).filter(|target| target.revision == self.release && !self.release.is_empty()));
        let is_taken_in = self.record.revision != Some(mandate::revision(moment.state, report));
        if self.is_staged {
            self.close(Ending::Undone, format!("{}; a new run goes back", self.record.status));
        } else if left.is_empty() && is_taken_in {
            self.close(Ending::Undone, self.record.status.clone());
        } else if let Some(step) =
            waves::next(moment, &self.rollout, &left).ok().filter(|step| is_taken_in && !step.moves.is_empty())
        {
            self.blocked = None;
            return Move::Act(Action::Step(StepSize::Only(step.moves)));
        } else if self
            .has_waited(if waves::busy(report).is_some() { moment.stuck_after } else { PATIENCE_SECONDS }, moment.now)
        {
            self.close(
                Ending::Undone,
                format!("{}; the bad revision is still on {}", self.record.status, text::some_of(left, 4)),
            );
        }
        Move::Wait
    }
}

//! After a failure: recording it, the undo, and reading back that the targets are well again.

use std::collections::BTreeSet;

use super::{
    Machine,
    course::Course,
    stage::{Doubt, Move, Stage, Undoing},
};
use crate::{
    actions::{
        promote::pace::{Ending, OnFailure},
        reading::{Reading, ledger_in},
        send::SETTLE_SECONDS,
        waves::{self, Readiness, Tolerance},
    },
    api::{Time, ledger::Failed, pause::MAX_HELD, time},
    rollout::{Action, Destination},
};

impl Machine {
    /// What ran before the hold is never recorded as failed: the fault is then not a release's.
    pub(super) fn record_failure(&mut self, reading: &Reading, course: &Course, what: String) {
        let targets = waves::given(reading, &course.release.digest).into_iter().take(MAX_HELD).collect();
        let failed = Failed { release: course.release.clone(), what, at: time::whole(reading.now), targets };
        if course.is_new {
            self.failed.get_or_insert(failed);
        }
    }

    pub(super) fn fail(&mut self, reading: &Reading, course: &Course, why: String) -> Stage {
        let to = match (self.pace.on_failure, &course.back_to) {
            (OnFailure::Hold, _) => return self.held(Ending::Failed, why),
            (OnFailure::Undo, None) => {
                return self.held(Ending::Failed, format!("{why}; it shipped nothing that could be undone"));
            }
            (OnFailure::Undo, Some(to)) => to.clone(),
        };
        // An undo would overwrite what may be the fix.
        let on_hub = reading.history().and_then(|history| history.current());
        if on_hub.is_ok_and(|current| current.digest != course.release.digest) {
            return self.held(Ending::Unknown, format!("{why}, and someone has edited it since"));
        }
        self.record_failure(reading, course, format!("failed its promotion: {why}"));
        self.record.status = format!("undoing, as {why}");
        self.record.failure = Some(why);
        let finished = ledger_in(&reading.state, reading.rollout())
            .ok()
            .and_then(|ledger| ledger.undo)
            .filter(|undo| undo.result.is_some());
        let to = Destination::Known { from: course.release.digest.clone(), to };
        Stage::Undoing(Undoing { to, earlier: finished.map(|undo| undo.id), since: reading.now })
    }

    pub(super) fn stop_going_back(&mut self, cause: &str) -> Stage {
        let failure = self.record.failure.as_deref().unwrap_or_default();
        self.record.status = format!("not undone: {failure}; going back has stopped, as {cause}");
        Stage::Stopping(Ending::Failed)
    }

    fn has_stalled(reading: &Reading, since: Time) -> bool {
        reading.now >= time::after(since, reading.stuck_after + SETTLE_SECONDS)
    }

    pub(super) fn undo(&mut self, reading: &Reading, undoing: Undoing) -> (Stage, Move) {
        let undo = ledger_in(&reading.state, reading.rollout()).ok().and_then(|ledger| ledger.undo);
        if undo.is_some_and(|undo| undo.result.is_some() && Some(undo.id) != undoing.earlier) {
            return (Stage::Confirming { since: reading.now }, Move::Wait);
        }
        if Self::has_stalled(reading, undoing.since) {
            return (
                self.stop_going_back("it has not got any further; `rollscope undo` goes on from here"),
                Move::Wait,
            );
        }
        // An undo that only waits writes nothing, so the claim is renewed between its rounds.
        let is_lapsing = self.written.as_ref().is_none_or(|written| written.until < Some(time::after(reading.now, 15)));
        let chosen = if is_lapsing || self.failed.is_some() {
            Move::Record
        } else {
            Move::Act(Action::Undo { to: undoing.to.clone(), prune: false })
        };
        (Stage::Undoing(undoing), chosen)
    }

    /// The undo has sent more targets back.
    pub fn moved(&mut self, now: Time) {
        if let Stage::Undoing(undoing) = &mut self.stage {
            undoing.since = now;
        }
    }

    pub(super) fn confirm(&mut self, reading: &Reading, since: Time, doubt: Option<(Doubt, Time)>) -> (Stage, Move) {
        let Ok(history) = reading.history() else { return (Stage::Confirming { since }, Move::Wait) };
        let Some((undo, current)) =
            history.ledger.undo.as_ref().zip(history.releases.first()).filter(|_| history.is_undone())
        else {
            return (self.stop_going_back("someone has edited it since"), Move::Wait);
        };
        let running = waves::running(reading, &current.digest);
        // A pod that goes back can be replaced by one of another name.
        let mut sent: BTreeSet<_> = undo.targets.iter().chain(history.stranded()).cloned().collect();
        if !reading.rollout().kind.targets_clusters() && !sent.is_empty() {
            sent.extend(running.iter().cloned());
        }
        // An undo starts no Job, so there is no outcome to wait for.
        let tolerance = Tolerance { accepts_unknown_health: true, ..self.pace.tolerance.clone() };
        match waves::readiness(&reading.report, &sent, &running, &tolerance) {
            Readiness::Ready => {
                let failure = self.record.failure.as_deref().unwrap_or_default();
                self.record.status = format!("undone to {}, as {failure}", undo.to.name);
                (Stage::Stopping(Ending::Undone), Move::Wait)
            }
            Readiness::Failed(why) | Readiness::Unknown(why) if self.has_lasted(Doubt::Blocked, doubt, reading.now) => {
                (self.stop_going_back(&format!("the hub has {} again, but {why}", undo.to.name)), Move::Wait)
            }
            Readiness::Busy(targets) if Self::has_stalled(reading, since) => (
                self.stop_going_back(&format!(
                    "the hub has {} again, but {targets} did not become ready",
                    undo.to.name
                )),
                Move::Wait,
            ),
            Readiness::Busy(_) | Readiness::Failed(_) | Readiness::Unknown(_) => {
                (Stage::Confirming { since }, Move::Wait)
            }
        }
    }
}

//! From the hold to the first wave: the command that ships, and the wait for the hub to take the release in.

use std::sync::Arc;

use super::{
    Machine,
    course::{Checks, Course},
    stage::{Doubt, Move, Stage, Undoing},
};
use crate::{
    actions::{
        promote::{pace::Ending, preflight},
        reading::Reading,
        rules, undo,
    },
    api::{Problem, Time},
    rollout::{Action, Destination, history::History},
};

impl Machine {
    pub(super) fn before_command(&mut self, reading: &Reading, doubt: Option<(Doubt, Time)>) -> (Stage, Move) {
        let unconfirmed = reading.system().control().pause_is_pending(reading.moment(), reading.rollout());
        let escapes = if self.pace.force { None } else { preflight::escapes(reading, &self.pace) };
        match unconfirmed.or(escapes) {
            None => {
                "running the command that ships the release".clone_into(&mut self.record.status);
                (Stage::Commanding, Move::RunCommand)
            }
            Some(why) if self.has_lasted(Doubt::Escapes, doubt, reading.now) => {
                (self.held(Ending::Unknown, format!("{why}; nothing was shipped")), Move::Wait)
            }
            Some(_) => (Stage::BeforeCommand, self.waiting("the hold to be in force on every target")),
        }
    }

    /// The command has ended. The error is a clause.
    pub fn commanded(&mut self, result: Result<(), String>, now: Time) {
        self.wake_at = now;
        if let Stage::Commanding = self.stage {
            self.stage = Stage::HoldingAgain { failure: result.err() };
        }
    }

    pub fn verified(&mut self, result: Result<(), Problem>, reading: &Reading) {
        self.stage = match result {
            Ok(()) if reading.is_staged() => Stage::StartingRun,
            Ok(()) => Stage::Awaiting,
            Err(problem) => self.held(Ending::Unknown, format!("{}; {}", problem.cause, problem.next)),
        };
    }

    /// A run has been created for the release, or is already shipping it.
    pub fn started_run(&mut self) {
        if let Stage::StartingRun = self.stage {
            self.stage = Stage::Awaiting;
        }
    }

    pub(super) fn start_run(&mut self, reading: &Reading) -> (Stage, Move) {
        let has_failed =
            |history: &History| history.current().is_ok_and(|release| history.failure_of(release).is_some());
        if self.pace.revision.is_none() && reading.history().is_ok_and(has_failed) {
            return (Stage::Awaiting, Move::Wait);
        }
        match preflight::strategy(reading) {
            Ok(Some(strategy)) => {
                "starting a run".clone_into(&mut self.record.status);
                self.in_time(reading.now, Stage::StartingRun, Move::Act(Action::Start { strategy, revision: None }))
            }
            Ok(None) => (Stage::Awaiting, Move::Wait),
            Err(problem) => (self.held(Ending::Unknown, problem.cause), Move::Wait),
        }
    }

    pub(super) fn await_release(&mut self, reading: &Reading, doubt: Option<(Doubt, Time)>) -> (Stage, Move) {
        // The reading that saw our hold land was made before it was known that members would be needed.
        if self.written.is_none() || self.depth() != reading.depth {
            self.written.get_or_insert_with(|| self.record.clone());
            return (Stage::Awaiting, Move::Wait);
        }
        match self.set_course(reading) {
            Ok((stage, chosen)) => self.in_time(reading.now, stage, chosen),
            Err(problem) if self.has_lasted(Doubt::Unwell, doubt, reading.now) => {
                (self.held(Ending::Unknown, problem.cause), Move::Wait)
            }
            Err(_) => (Stage::Awaiting, Move::Wait),
        }
    }

    fn set_course(&mut self, reading: &Reading) -> Result<(Stage, Move), Problem> {
        let history = reading.history()?;
        let earlier = self.earlier.clone();
        let interrupted = preflight::interrupted_undo(reading, history, earlier.as_ref());
        // After a command, what the undo left on the hub is there because someone has shipped it.
        let is_finished = history.ledger.unfinished_undo().is_none();
        if !(self.ships && is_finished)
            && let Some(failure) = interrupted
        {
            self.record.status = format!("undoing, as {failure}");
            let undoing = Undoing { to: Destination::Recorded, earlier: None, since: reading.now };
            return Ok((Stage::Undoing(undoing), Move::Wait));
        }
        rules::refuse_half_undone(reading, history)?;
        let release = history.shipping()?;
        let failure = if self.pace.revision.is_none() { history.failure_of(release) } else { None };
        // A run has its snapshot from the start, and the hub's later edits are no part of it.
        let pending = if reading.is_staged() {
            (failure.is_none() && reading.report.stages.is_empty()).then(|| "the run has not been prepared".to_owned())
        } else {
            reading.pending()
        };
        if let Some(what) = pending {
            return Ok((Stage::Awaiting, self.waiting(format!("the controller: {what}"))));
        }
        rules::check_named(history, release, self.pace.revision.as_deref())?;

        let back_to = preflight::back_to(reading, history, &self.pace, earlier.as_ref())?;
        let is_same = self.record.revision.as_ref() == Some(&release.digest) && self.record.failure.is_none();
        let is_same_rollout = earlier.as_ref().is_some_and(|earlier| earlier.rollout == self.record.rollout);
        if !is_same || !is_same_rollout || history.is_undone() {
            self.record.passed.clear();
        }
        self.record.revision = Some(release.digest.clone());
        self.record.back_to = back_to.map(|to| to.id());
        self.record.failure = None;
        self.saved = back_to.filter(|_| history.no_earlier.is_some()).map(|to| undo::save_earlier(release, to));
        let course = Course {
            release: release.id(),
            revision: reading.report.release.as_ref().map(|latest| latest.revision.clone()).unwrap_or_default(),
            is_new: preflight::is_new(reading, history, earlier.as_ref())?,
            back_to: back_to.cloned().map(Arc::new),
            bake: None,
            checks: Checks::Idle,
            has_run: false,
        };
        Ok(match failure {
            Some(failed) => (self.fail(reading, &course, format!("{} {}", release.name, failed.what)), Move::Wait),
            None => (Stage::Rolling(Box::new(course)), Move::Wait),
        })
    }
}

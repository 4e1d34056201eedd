//! A promotion as a state machine. It takes a reading of the hub and says what to do, with no I/O and no clock.

mod bake;
mod course;
mod going_back;
mod rolling;
mod shipping;
mod stage;

use std::time::Duration;

pub use stage::Move;
use stage::{Doubt, Stage};

use super::{
    check::Round,
    pace::{Ending, OnFailure, Pace},
    preflight,
};
use crate::{
    actions::{
        annotations::promotion_in,
        reading::{Depth, Reading},
        requester::{Before, Promoter, Shipping},
        waves,
    },
    api::{
        Name, Problem, Time,
        ledger::{Earlier, Failed},
        promotion::{CLAIM_SECONDS, Measurement, Promotion},
        time,
    },
    rollout::{Action, Code, Phase},
};

const MAX_MEASUREMENTS: usize = 8;

pub struct Machine {
    pace: Pace,
    /// A command puts the release on the hub.
    ships: bool,
    deadline: Time,
    stage: Stage,
    pub record: Promotion,
    /// The record as it was last written.
    written: Option<Promotion>,
    /// The record of an earlier promotion, whose passed waves count if the release is the same.
    earlier: Option<Promotion>,
    /// These two go into the ledger with the next write.
    failed: Option<Failed>,
    saved: Option<Earlier>,
    /// What stands in the way, and since when.
    doubt: Option<(Doubt, Time)>,
    /// Unless something happens, there is nothing to do before this.
    wake_at: Time,
}

fn seconds(length: Duration) -> i64 {
    length.as_secs().cast_signed()
}

impl Machine {
    /// Refuses what can be seen to be wrong before the first write.
    pub fn new(reading: &Reading, pace: Pace, ships: bool, by: &str, id: Name) -> Result<Self, Problem> {
        preflight::check(reading, &pace, ships, by)?;
        let earlier = promotion_in(&reading.state, reading.rollout());
        let before = Before {
            promotion: earlier.as_ref().map(|earlier| earlier.id.clone()),
            pauses: reading.report.summary.pauses.clone(),
        };
        // What the earlier one knew must not be lost if this one is cut off before it has worked that out again.
        let inherited = earlier.clone().unwrap_or_default();
        let record = Promotion {
            id,
            by: by.to_owned(),
            rollout: reading.rollout().to_string(),
            status: "starting".to_owned(),
            measurements: Vec::new(),
            bake: None,
            ..inherited
        };
        Ok(Self {
            deadline: time::after(reading.now, seconds(pace.timeout)),
            pace,
            ships,
            stage: Stage::Holding(before),
            record,
            written: None,
            earlier,
            failed: None,
            saved: None,
            doubt: None,
            wake_at: reading.now,
        })
    }

    pub fn is_ending(&self) -> bool {
        matches!(self.stage, Stage::Stopping(_) | Stage::Closing(_))
    }

    pub fn is_commanding(&self) -> bool {
        matches!(self.stage, Stage::Commanding)
    }

    pub fn ending(&self) -> Option<Ending> {
        if let Stage::Ended(ending) = self.stage { Some(ending) } else { None }
    }

    pub fn is_due(&self, now: Time) -> bool {
        now >= self.wake_at
    }

    /// What the next reading must have.
    pub fn depth(&self) -> Depth {
        if matches!(self.stage, Stage::Awaiting) && self.pace.on_failure == OnFailure::Undo {
            Depth::Members
        } else {
            Depth::Latest
        }
    }

    /// The conditions and the record for carrying out a move. `None` is for the record alone.
    pub fn promoter(&mut self, action: Option<&Action>, now: Time) -> Promoter {
        let is_closing = matches!(self.stage, Stage::Closing(_));
        self.record.until = (!is_closing).then(|| time::after(time::whole(now), CLAIM_SECONDS));
        let cleared = self.record.passed.iter().chain(&self.pace.tolerance.skipped).cloned().collect();
        let shipping = match (&self.stage, action) {
            (Stage::Rolling(_) | Stage::Resuming, Some(_)) => {
                self.record.revision.clone().map(|release| Shipping { release, cleared })
            }
            _ => None,
        };
        Promoter {
            id: self.record.id.clone(),
            record: (!matches!(self.stage, Stage::Resuming)).then(|| self.record.clone()),
            before: if let Stage::Holding(before) = &self.stage { Some(before.clone()) } else { None },
            shipping,
            failed: self.failed.clone(),
            earlier: self.saved.clone(),
            named: self.pace.revision.clone(),
            is_forced: self.pace.force,
            skips: !self.pace.tolerance.skipped.is_empty(),
        }
    }

    /// A move has been written, and the record with it.
    pub fn wrote(&mut self) {
        self.written = Some(self.record.clone());
        self.failed = None;
        self.saved = None;
        self.stage = match std::mem::replace(&mut self.stage, Stage::Awaiting) {
            Stage::Stopping(ending) => Stage::Closing(ending),
            Stage::Closing(ending) => Stage::Ended(ending),
            Stage::HoldingAgain { failure: None } => Stage::Verifying,
            Stage::HoldingAgain { failure: Some(why) } => {
                self.held(Ending::Failed, format!("{why}, so the hub may have only a part of the release"))
            }
            stage => stage,
        };
    }

    /// A move keeps being refused.
    pub fn give_up(&mut self, problem: &Problem) {
        let cause = &problem.cause;
        self.stage = match self.stage {
            Stage::Closing(ending) | Stage::Ended(ending) => {
                self.record.status += &format!("; that could not be recorded: {cause}");
                Stage::Ended(ending)
            }
            Stage::Stopping(ending) => {
                self.record.status += &format!("; it could not be stopped: {cause}");
                Stage::Closing(ending)
            }
            Stage::Undoing(_) | Stage::Confirming { .. } => self.stop_going_back(cause),
            _ => self.held(Ending::Unknown, cause),
        };
    }

    pub fn interrupt(&mut self, now: Time) {
        self.wake_at = now;
        match self.stage {
            Stage::Resuming => self.stage = Stage::Ended(Ending::Unknown),
            _ => self.give_up(&Problem::new("it was interrupted", "")),
        }
    }

    /// Takes the results of a round of checks.
    pub fn checked(&mut self, round: &Round, mut measurements: Vec<Measurement>, now: Time) {
        self.wake_at = now;
        let Stage::Rolling(course) = &mut self.stage else { return };
        measurements.sort_by_key(|measurement| measurement.result);
        measurements.truncate(MAX_MEASUREMENTS);
        course.checked(round, measurements.first(), now);
        if !measurements.is_empty() {
            self.record.measurements = measurements;
        }
    }

    /// `watched_since` is the start of the time in which nothing can have gone unseen.
    pub fn next(&mut self, reading: &Reading, watched_since: Time) -> Move {
        let now = reading.now;
        let stored = promotion_in(&reading.state, reading.rollout());
        let is_ours = stored.as_ref().is_some_and(|stored| stored.is_claimed_by(&self.record.id));
        let doubt = self.doubt.take();
        self.wake_at = now;
        let (stage, chosen) = match std::mem::replace(&mut self.stage, Stage::Awaiting) {
            ended @ Stage::Ended(_) => (ended, Move::Wait),
            holding @ Stage::Holding(_) if !is_ours && self.written.is_none() => (holding, hold(reading)),
            Stage::Resuming if stored.is_none() => self.finish(reading, doubt),
            stage if !is_ours => (self.lose_claim(&stage, stored), Move::Wait),
            Stage::Holding(_) if self.ships => (Stage::BeforeCommand, Move::Wait),
            Stage::Holding(_) | Stage::Awaiting => self.await_release(reading, doubt),
            Stage::BeforeCommand => self.before_command(reading, doubt),
            Stage::Commanding if is_held(reading) => self.in_time(now, Stage::Commanding, Move::Wait),
            stage @ (Stage::Commanding | Stage::HoldingAgain { .. }) => (stage, hold(reading)),
            Stage::Verifying => (Stage::Verifying, Move::Verify),
            Stage::StartingRun => self.start_run(reading),
            Stage::Rolling(course) => self.roll(reading, course, watched_since, doubt),
            Stage::Resuming => self.resume(reading),
            Stage::Undoing(undoing) => self.undo(reading, undoing),
            Stage::Confirming { since } => self.confirm(reading, since, doubt),
            Stage::Stopping(ending) if can_stop(reading) => {
                (Stage::Stopping(ending), Move::Act(Action::pause("promotion")))
            }
            Stage::Stopping(ending) | Stage::Closing(ending) => (Stage::Closing(ending), Move::Record),
        };
        self.stage = stage;
        let renewal = self
            .written
            .as_ref()
            .and_then(|written| written.until)
            .map(|until| time::after(until, -CLAIM_SECONDS * 2 / 3));
        self.wake_at = renewal.map_or(now, |renewal| self.wake_at.min(renewal));
        let is_unwritten = renewal <= Some(now) || self.written.as_ref() != Some(&self.record) || self.failed.is_some();
        match (&self.stage, chosen) {
            (Stage::Stopping(_), Move::Wait) => self.next(reading, watched_since),
            (Stage::Ended(_) | Stage::Resuming, Move::Wait) => Move::Wait,
            (_, Move::Wait) if is_unwritten => Move::Record,
            (_, chosen) => chosen,
        }
    }

    fn held(&mut self, ending: Ending, why: impl std::fmt::Display) -> Stage {
        self.record.status = format!("held, as {why}");
        Stage::Stopping(ending)
    }

    fn waiting(&mut self, what: impl std::fmt::Display) -> Move {
        self.record.status = format!("waiting for {what}");
        Move::Wait
    }

    fn in_time(&mut self, now: Time, stage: Stage, chosen: Move) -> (Stage, Move) {
        if now < self.deadline {
            return (stage, chosen);
        }
        let why = format!("it timed out while {}", self.record.status);
        (self.held(Ending::TimedOut, why), Move::Wait)
    }

    fn lose_claim(&mut self, stage: &Stage, stored: Option<Promotion>) -> Stage {
        let how = match stored {
            Some(stored) if stored.id == self.record.id => stored.status,
            Some(other) => format!("stopped, as {} has begun another promotion", other.by),
            None => "stopped, as someone has resumed the rollout".to_owned(),
        };
        let ending = match stage {
            Stage::Stopping(ending) | Stage::Closing(ending) => Some(*ending),
            Stage::Undoing(_) | Stage::Confirming { .. } => Some(Ending::Failed),
            _ => None,
        };
        if ending.is_none() {
            self.record.status = how;
        } else if self.record.status != how {
            self.record.status += &format!("; then {how}");
        }
        Stage::Ended(ending.unwrap_or(Ending::Unknown))
    }

    /// Whether this has stood in the way for too long. `earlier` is what did at the last look.
    fn has_lasted(&mut self, doubt: Doubt, earlier: Option<(Doubt, Time)>, now: Time) -> bool {
        let since = earlier.filter(|(before, _)| *before == doubt).map_or(now, |(_, since)| since);
        self.doubt = Some((doubt, since));
        now >= time::after(since, doubt.patience())
    }
}

/// A staged run is held by its gates.
fn hold(reading: &Reading) -> Move {
    if reading.is_staged() { Move::Record } else { Move::Act(Action::pause("promotion")) }
}

/// A hold that someone else has overridden is not fought.
fn can_stop(reading: &Reading) -> bool {
    let pause = waves::propose(reading.moment(), reading.rollout(), Action::pause(""));
    is_held(reading) && pause.is_ok_and(|pause| !pause.writes.is_empty())
}

fn is_held(reading: &Reading) -> bool {
    let summary = &reading.report.summary;
    let is_paused = !summary.pauses.is_empty() || summary.phase == Phase::Paused;
    reading.is_staged() || (is_paused && !summary.has_cause(&[Code::PauseOverridden]))
}

//! A promotion as a state machine. It reads a moment of the hub and says what to do, with no I/O and no clock.

mod going_back;
mod rolling;
mod start;

use std::{collections::BTreeSet, time::Duration};

use super::check::Round;
use crate::{
    actions::{
        mandate::{self, Promoter},
        waves,
    },
    api::{
        LabelSelector, Name, Problem, RolloutRef, Time,
        pause::Signature,
        promotion::{CLAIM_SECONDS, CheckResult, Measurement, Promotion},
        time,
    },
    rollout::{Action, Code, Moment, Phase, Report, Target, TargetState},
    systems,
};

/// A failed or unknown target, or a budget that allows nothing, gets this long to prove transient.
const DOUBT_SECONDS: i64 = 10;
/// Longer than another operator's claim on a step, and than the stock hub's delay before a snapshot.
const PATIENCE_SECONDS: i64 = 45;
const MAX_MEASUREMENTS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum OnFailure {
    Hold,
    Undo,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Pace {
    pub first: Option<LabelSelector>,
    pub bake: Duration,
    pub timeout: Duration,
    pub on_failure: OnFailure,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Promoted,
    Failed,
    /// It failed, and the release was taken back.
    Undone,
    TimedOut,
    /// It cannot be told whether the release is good, or something has changed under the promotion.
    Unknown,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Move {
    Wait,
    Act(Action),
    /// Write the record by itself.
    Record,
    Check(Round),
    End,
}

#[derive(Debug, Clone, PartialEq)]
enum Stage {
    /// With the id of the record, and the pause, that were there before.
    Holding(Option<Name>, Option<Signature>),
    Rolling,
    Resuming,
    Undoing,
    /// The undo is written, and the targets that have the bad revision are being stepped off it.
    Restoring,
    /// The rollout is being held and the record closed.
    Closing(Ending),
    Ended(Ending),
}

#[derive(Debug, Clone, PartialEq)]
struct Bake {
    wave: Vec<Name>,
    since: Time,
    next_round: Time,
    has_passed: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Machine {
    rollout: RolloutRef,
    pace: Pace,
    deadline: Time,
    stage: Stage,
    pub record: Promotion,
    /// The record as it was last written.
    written: Promotion,
    /// The record of an earlier promotion, whose passed waves count if the revision is the same.
    earlier: Option<Promotion>,
    is_staged: bool,
    /// A staged run has been seen running, so a stop from now on is someone else's.
    has_run: bool,
    /// What is being promoted, as in `Target::revision`, and where to.
    release: Name,
    clusters: BTreeSet<Name>,
    stepped: BTreeSet<Name>,
    bake: Option<Bake>,
    is_checking: bool,
    /// The worst result so far, in words.
    verdict: Option<(CheckResult, String)>,
    /// Since when nothing could be done.
    blocked: Option<Time>,
}

fn has(report: &Report, codes: &[Code]) -> bool {
    report.summary.causes.iter().any(|cause| codes.contains(&cause.code))
}

fn present(report: &Report) -> impl Iterator<Item = &Target> {
    report.targets().filter(|target| target.state != TargetState::Leaving)
}

fn names<'a, All: FromIterator<Name>>(targets: impl Iterator<Item = &'a Target>) -> All {
    targets.map(|target| target.name.clone()).collect()
}

fn seconds(length: Duration) -> i64 {
    length.as_secs().cast_signed()
}

impl Machine {
    pub fn is_staged(&self) -> bool {
        self.is_staged
    }

    pub fn is_closing(&self) -> bool {
        matches!(self.stage, Stage::Closing(_))
    }

    pub fn ending(&self) -> Option<Ending> {
        if let Stage::Ended(ending) = self.stage { Some(ending) } else { None }
    }

    /// The conditions and the record for carrying out a move. `None` is for the record alone.
    pub fn promoter(&mut self, action: Option<&Action>, now: Time) -> Promoter {
        self.record.until = (!self.is_closing()).then(|| time::after(time::whole(now), CLAIM_SECONDS));
        let goes_on = matches!(self.stage, Stage::Rolling | Stage::Resuming) && action.is_some();
        let is_for_revision = goes_on || matches!(action, Some(Action::Undo { .. }));
        Promoter {
            record: (self.stage != Stage::Resuming).then(|| self.record.clone()),
            id: self.record.id.clone(),
            found: if let Stage::Holding(id, pause) = &self.stage { Some((id.clone(), pause.clone())) } else { None },
            revision: self.record.revision.clone().filter(|_| is_for_revision),
            passed: goes_on.then(|| self.record.passed.iter().cloned().collect()),
        }
    }

    /// A move has been written. `moves` are the targets that it moved.
    pub fn carried_out(&mut self, action: Option<&Action>, moves: &[Name]) {
        self.written = self.record.clone();
        match (&self.stage, action) {
            (Stage::Undoing, Some(Action::Undo { .. })) => self.undone(),
            (Stage::Closing(ending), _) => self.stage = Stage::Ended(*ending),
            (_, Some(Action::Step(_))) => self.stepped.extend(moves.iter().cloned()),
            _ => {}
        }
    }

    /// A move keeps being refused.
    pub fn give_up(&mut self, problem: &Problem) {
        let (ending, cause) =
            (if self.stage == Stage::Restoring { Ending::Undone } else { Ending::Failed }, &problem.cause);
        match self.stage {
            Stage::Closing(ending) => {
                self.record.status += &format!("; that could not be recorded: {cause}");
                self.stage = Stage::Ended(ending);
            }
            Stage::Undoing | Stage::Restoring => {
                self.close(ending, format!("{}; going back has stopped: {cause}", self.record.status))
            }
            _ => self.close(Ending::Unknown, format!("held, as {cause}")),
        }
    }

    pub fn interrupt(&mut self) {
        match self.stage {
            Stage::Holding(..) | Stage::Rolling => {
                self.close(Ending::Unknown, "held, as it was interrupted".to_owned())
            }
            Stage::Resuming => self.stage = Stage::Ended(Ending::Unknown),
            _ => self.give_up(&Problem::new("it was interrupted", "")),
        }
    }

    /// Takes the results of a round. A pass counts only for the bake that it was asked about.
    pub fn checked(&mut self, round: &Round, mut measurements: Vec<Measurement>, now: Time) {
        self.is_checking = false;
        if self.stage != Stage::Rolling {
            return;
        }
        measurements.sort_by_key(|measurement| measurement.result);
        measurements.truncate(MAX_MEASUREMENTS);
        self.verdict = measurements
            .first()
            .filter(|worst| worst.result != CheckResult::Passed)
            .map(|worst| (worst.result, worst.to_string()));
        if let Some(bake) = self.bake.as_mut().filter(|bake| (&bake.wave, bake.since) == (&round.wave, round.since)) {
            bake.has_passed = round.is_last && self.verdict.is_none();
            bake.next_round = time::after(now, interval(self.pace.bake));
        }
        if !measurements.is_empty() {
            self.record.measurements = measurements;
        }
    }

    pub fn next(&mut self, moment: Moment) -> Move {
        let (report, now) = (systems::of(&self.rollout).assess(moment, &self.rollout), moment.now);
        let stored = mandate::promotion_in(moment.state, &self.rollout);
        let is_ours = stored.as_ref().is_some_and(|stored| stored.id == self.record.id && stored.until.is_some());
        let chosen = match &self.stage {
            Stage::Ended(_) => return Move::End,
            Stage::Holding(..) if !is_ours && self.written.id.is_empty() => {
                // A staged run is held by its gates.
                return if self.is_staged { Move::Record } else { Move::Act(Action::pause("promotion")) };
            }
            Stage::Resuming if stored.is_none() => self.finish(&report, now),
            _ if !is_ours => self.lose_claim(stored),
            Stage::Holding(..) | Stage::Resuming | Stage::Rolling => {
                self.stage = Stage::Rolling;
                self.roll(moment, &report)
            }
            Stage::Undoing => self.undo(moment, &report),
            Stage::Restoring => self.restore(moment, &report),
            Stage::Closing(ending) => {
                // The run that an undo has started must go on.
                let stops = !(self.is_staged && *ending == Ending::Undone)
                    && self.is_held(moment, &report)
                    && waves::propose(moment, &self.rollout, Action::pause("")).is_ok();
                return if stops {
                    Move::Act(Action::pause(if self.is_staged { "promotion" } else { "" }))
                } else {
                    Move::Record
                };
            }
        };
        let is_due = self.written.until < Some(time::after(now, CLAIM_SECONDS * 2 / 3)) || self.record != self.written;
        match chosen {
            Move::Wait if matches!(self.stage, Stage::Closing(_) | Stage::Ended(_)) => self.next(moment),
            Move::Wait if is_due && is_ours => Move::Record,
            chosen => chosen,
        }
    }

    fn close(&mut self, ending: Ending, status: String) {
        (self.stage, self.record.status) = (Stage::Closing(ending), status);
    }

    fn hold(&mut self, ending: Ending, why: impl std::fmt::Display) -> Move {
        self.close(ending, format!("held, as {why}"));
        Move::Wait
    }

    fn wait(&mut self, status: String) -> Move {
        self.record.status = status;
        Move::Wait
    }

    fn lose_claim(&mut self, stored: Option<Promotion>) -> Move {
        let ending = match self.stage {
            Stage::Closing(ending) => ending,
            Stage::Undoing => Ending::Failed,
            Stage::Restoring => Ending::Undone,
            _ => Ending::Unknown,
        };
        let how = match stored {
            Some(stored) if stored.id == self.record.id => stored.status,
            Some(other) => format!("stopped, as {} has begun another promotion", other.by),
            None => "stopped, as someone has resumed the rollout".to_owned(),
        };
        if ending == Ending::Unknown && !matches!(self.stage, Stage::Closing(_)) {
            self.record.status = how;
        } else if self.record.status != how {
            self.record.status += &format!("; then {how}");
        }
        self.stage = Stage::Ended(ending);
        Move::Wait
    }

    /// Whether it has been blocked for this long, counting from the first call.
    fn has_waited(&mut self, patience: i64, now: Time) -> bool {
        now >= time::after(*self.blocked.get_or_insert(now), patience)
    }

    fn is_held(&self, moment: Moment, report: &Report) -> bool {
        let has_pause = systems::of(&self.rollout).pause(moment.state, &self.rollout).is_some();
        self.is_staged || !has(report, &[Code::PauseOverridden]) && (has_pause || report.summary.phase == Phase::Paused)
    }
}

/// The time between two rounds of checks.
fn interval(bake: Duration) -> i64 {
    (seconds(bake) / 10).clamp(1, 30)
}

//! A promotion as a state machine. It reads a moment of the hub and says what to do, with no I/O and no clock.

use std::{collections::BTreeSet, time::Duration};

use super::check::Round;
use crate::{
    actions::{
        mandate::{self, Promoter},
        waves::{self, Readiness},
    },
    api::{
        LabelSelector, Name, Problem, RolloutRef, Time, command, next_step,
        pause::Signature,
        promotion::{CLAIM_SECONDS, CheckResult, Measurement, Promotion},
        text, time,
    },
    rollout::{Action, Code, Moment, Phase, Report, StepSize, Target, TargetState},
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
    /// Refuses what can be seen to be wrong before the first write.
    pub fn new(moment: Moment, rollout: &RolloutRef, pace: Pace, by: &str, id: Name) -> Result<Self, Problem> {
        let (system, now) = (systems::of(rollout), moment.now);
        let (report, earlier) = (system.assess(moment, rollout), mandate::promotion_in(moment.state, rollout));
        if let Some(other) = earlier.as_ref().filter(|other| other.is_live(now)) {
            let lapse = time::seconds_until(other.until.unwrap_or(now), now);
            return Err(Problem::new(
                format!("{} is already promoting {}", other.by, other.rollout),
                next_step![
                    "stop that with ",
                    command!("rollscope pause {}", rollout),
                    format!("; if it has died, its claim lapses in {lapse}s")
                ],
            ));
        }
        waves::propose(moment, rollout, Action::pause(""))?;
        let why = next_step!["see ", command!("rollscope why {}", rollout)];
        if report.summary.counts.is_none_or(|counts| counts.total == 0) {
            return Err(Problem::new(format!("no target of {rollout} is known: {}", report.summary.reason), why));
        }
        let is_staged = system.takes_runs(moment.state, rollout);
        let mut gates = report.stages.iter().flat_map(|stage| stage.before.iter().chain(&stage.after));
        if !report.stages.is_empty() && gates.all(|gate| gate.wait_seconds.is_some()) {
            return Err(Problem::new(
                format!("the run of {rollout} has no approval, so it would not wait for a check"),
                "add an Approval task between the stages of its strategy",
            ));
        }
        if let Some(first) = &pace.first {
            if is_staged || !rollout.kind.targets_clusters() {
                return Err(Problem::new(
                    format!("the controller chooses the order of {rollout}"),
                    "leave --first out",
                ));
            }
            if present(&report).all(|target| !first.matches(&target.labels)) {
                let labels: BTreeSet<_> = report
                    .targets()
                    .flat_map(|target| target.labels.iter())
                    .map(|(key, value)| format!("{key}={value}"))
                    .collect();
                return Err(Problem::new(
                    format!("--first matches no cluster of {rollout}"),
                    format!("choose from their labels: {}", text::some_of(labels, 12)),
                ));
            }
        }
        let pause = system.pause(moment.state, rollout).map(|pause| pause.signature());
        Ok(Self {
            stage: Stage::Holding(earlier.as_ref().map(|earlier| earlier.id.clone()), pause),
            record: Promotion {
                id,
                by: by.to_owned(),
                rollout: rollout.to_string(),
                status: "starting".to_owned(),
                ..Promotion::default()
            },
            written: Promotion::default(),
            deadline: time::after(now, seconds(pace.timeout)),
            rollout: rollout.clone(),
            pace,
            earlier,
            is_staged,
            has_run: false,
            release: Name::default(),
            clusters: BTreeSet::new(),
            stepped: BTreeSet::new(),
            bake: None,
            is_checking: false,
            verdict: None,
            blocked: None,
        })
    }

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

    /// An edit that the hub has yet to make a revision of.
    fn pending_edit(&self, moment: Moment) -> Option<String> {
        waves::propose(moment, &self.rollout, Action::Resume).ok()?.waits_for
    }

    /// What makes the checks so far say nothing about what would be shipped.
    fn departure(&mut self, moment: Moment, report: &Report) -> Option<&'static str> {
        let is_stopped = has(report, &[Code::RunStopped]);
        self.has_run |= !is_stopped && !has(report, &[Code::RunNotStarted]);
        let is_overtaken = present(report).any(|target| {
            !target.updated && self.record.passed.contains(&target.name) && self.rollout.kind.targets_clusters()
        });
        if !self.is_held(moment, report) {
            Some("someone has lifted the pause")
        } else if is_stopped && self.has_run {
            Some("someone has stopped the run")
        } else if self.record.revision.as_ref()? != &mandate::revision(moment.state, report) || is_overtaken {
            Some("the revision has changed")
        } else if self.rollout.kind.targets_clusters() && self.clusters != names(present(report)) {
            Some("the clusters have changed")
        } else {
            None
        }
    }

    fn roll(&mut self, moment: Moment, report: &Report) -> Move {
        let now = moment.now;
        if report.summary.counts.is_some()
            && let Some(why) = self.departure(moment, report)
        {
            self.close(Ending::Unknown, format!("stopped, as {why}"));
            return Move::Wait;
        }
        if let Some((result, why)) = self.verdict.take() {
            return if result == CheckResult::Failed {
                self.fail(moment, why)
            } else {
                self.hold(Ending::Unknown, why)
            };
        }
        if now >= self.deadline {
            return self.hold(Ending::TimedOut, format!("it timed out while {}", self.record.status));
        }
        if self.pending_edit(moment).is_some() || (self.is_staged && report.stages.is_empty()) {
            return self.wait("waiting for the hub to take in the latest edit".to_owned());
        }
        let readiness = waves::readiness(report, &self.stepped);
        if self.record.revision.is_none() && report.summary.counts.is_some() {
            self.record.revision = Some(mandate::revision(moment.state, report));
            let earlier = self.earlier.take().filter(|earlier| {
                (&earlier.revision, &earlier.rollout) == (&self.record.revision, &self.record.rollout)
            });
            self.record.passed = earlier.map(|earlier| earlier.passed).unwrap_or_default();
            self.release = report.release.as_ref().map(|release| release.revision.clone()).unwrap_or_default();
            self.clusters = names(present(report));
        }
        if readiness != Readiness::Ready {
            self.bake = None;
        }
        match readiness {
            Readiness::Failed(why) if self.has_waited(DOUBT_SECONDS, now) => self.fail(moment, why),
            Readiness::Unknown(why) if self.has_waited(DOUBT_SECONDS, now) => self.hold(Ending::Unknown, why),
            Readiness::Failed(_) | Readiness::Unknown(_) => Move::Wait,
            Readiness::Busy(targets) => {
                self.blocked = None;
                self.wait(format!("waiting for {targets} to be ready"))
            }
            Readiness::Ready => self.bake(report, now).unwrap_or_else(|| self.advance(moment, report)),
        }
    }

    /// The wave is every target that has the revision and has not passed, however it came by it. `None` once there is none.
    fn bake(&mut self, report: &Report, now: Time) -> Option<Move> {
        let wave: BTreeSet<_> =
            names(present(report).filter(|target| target.updated && !self.record.passed.contains(&target.name)));
        let wave = Vec::from_iter(wave);
        if wave.is_empty() {
            return None;
        }
        self.blocked = None;
        self.bake.take_if(|bake| bake.wave != wave);
        let next_round = time::after(now, interval(self.pace.bake));
        let bake = self.bake.get_or_insert(Bake { wave, since: now, next_round, has_passed: false });
        if bake.has_passed {
            self.record.passed.extend(self.bake.take()?.wave);
            return None;
        }
        let end = time::after(bake.since, seconds(self.pace.bake));
        self.record.status = format!("baking {} until {}", text::some_of(&bake.wave, 3), end.format("%H:%M:%S UTC"));
        // The results of one round are recorded before the next begins.
        if self.is_checking || now < bake.next_round.min(end) || self.record.measurements != self.written.measurements {
            return Some(Move::Wait);
        }
        self.is_checking = true;
        let revision = self.release.clone();
        Some(Move::Check(Round {
            rollout: self.rollout.clone(),
            wave: bake.wave.clone(),
            revision,
            since: bake.since,
            now,
            is_last: now >= end,
        }))
    }

    fn advance(&mut self, moment: Moment, report: &Report) -> Move {
        if self.record.measurements != self.written.measurements {
            return Move::Wait;
        }
        if self.is_staged {
            return self.advance_run(report, moment.now);
        }
        let waiting = || present(report).filter(|target| !target.updated);
        if waiting().next().is_none() {
            (self.stage, self.blocked) = (Stage::Resuming, None);
            return Move::Act(Action::Resume);
        }
        let first: Vec<_> = names(
            waiting().filter(|target| self.pace.first.as_ref().is_some_and(|first| first.matches(&target.labels))),
        );
        let is_canary = first.is_empty() && self.record.passed.is_empty();
        let step =
            waves::next(moment, &self.rollout, &if first.is_empty() { names::<Vec<_>>(waiting()) } else { first });
        match step {
            Ok(mut step) => {
                step.moves.truncate(if is_canary { 1 } else { usize::MAX });
                (self.blocked, self.record.status) = (None, format!("stepping {}", text::some_of(&step.moves, 3)));
                Move::Act(Action::Step(StepSize::Only(step.moves)))
            }
            Err(_) if waves::busy(report).is_some() => self.wait("waiting for the budget".to_owned()),
            Err(problem) if self.has_waited(PATIENCE_SECONDS, moment.now) => self.hold(Ending::Unknown, problem.cause),
            Err(_) => self.wait("waiting for the budget".to_owned()),
        }
    }

    fn advance_run(&mut self, report: &Report, now: Time) -> Move {
        match report.summary.phase {
            Phase::Complete => {
                (self.stage, self.blocked) = (Stage::Resuming, None);
                Move::Record
            }
            _ if has(report, &[Code::RunStopped, Code::RunNotStarted]) => Move::Act(Action::Resume),
            _ if has(report, &[Code::RunApprovalPending, Code::RunApprovalIgnored]) => {
                self.record.status = "approving the next gate".to_owned();
                Move::Act(Action::Approve)
            }
            Phase::Stuck if self.has_waited(PATIENCE_SECONDS, now) => {
                self.hold(Ending::Unknown, &report.summary.reason)
            }
            _ => self.wait("waiting for the run".to_owned()),
        }
    }

    fn finish(&mut self, report: &Report, now: Time) -> Move {
        let (ending, status) = match report.summary.phase {
            Phase::Complete => (Ending::Promoted, "every wave has passed, and the rollout is complete".to_owned()),
            // A controller takes a moment to pass a resume on.
            Phase::Paused | Phase::Stuck if !self.has_waited(DOUBT_SECONDS, now) => return Move::Wait,
            Phase::Paused => (
                Ending::Unknown,
                format!("every wave has passed, but the rollout is paused: {}", report.summary.reason),
            ),
            Phase::Stuck => {
                (Ending::Failed, format!("every wave has passed, but the rollout is stuck: {}", report.summary.reason))
            }
            _ if now >= self.deadline => {
                (Ending::TimedOut, "every wave has passed and it is resumed, but it is not complete".to_owned())
            }
            _ => return self.wait("resumed, and waiting for it to complete".to_owned()),
        };
        (self.stage, self.record.status) = (Stage::Ended(ending), status);
        Move::Wait
    }

    fn fail(&mut self, moment: Moment, why: String) -> Move {
        match self.pace.on_failure {
            OnFailure::Hold => self.hold(Ending::Failed, why),
            // An undo would overwrite what may be the fix.
            OnFailure::Undo if self.pending_edit(moment).is_some() => {
                self.hold(Ending::Unknown, format!("{why}, and someone has edited it since"))
            }
            OnFailure::Undo => {
                (self.stage, self.blocked, self.record.status) = (Stage::Undoing, None, format!("undoing, as {why}"));
                Move::Wait
            }
        }
    }

    fn undo(&mut self, moment: Moment, report: &Report) -> Move {
        // The reply to an undo can be lost, and then the hub shows that it landed.
        if self.record.revision != Some(mandate::revision(moment.state, report)) || self.pending_edit(moment).is_some()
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

    fn undone(&mut self) {
        (self.stage, self.record.status) = (Stage::Restoring, self.record.status.replacen("undoing", "undone", 1));
    }

    /// A pause holds a target that runs the bad revision and looks healthy, so each is stepped back.
    fn restore(&mut self, moment: Moment, report: &Report) -> Move {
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

/// The time between two rounds of checks.
fn interval(bake: Duration) -> i64 {
    (seconds(bake) / 10).clamp(1, 30)
}

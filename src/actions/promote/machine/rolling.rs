//! The way forward: waiting for a wave, baking it, and choosing the next.

use std::collections::BTreeSet;

use super::{
    Machine,
    bake::Bake,
    course::{Checks, Course},
    is_held, seconds,
    stage::{Doubt, Move, Stage},
};
use crate::{
    actions::{
        promote::{check::Round, pace::Ending},
        reading::Reading,
        waves::{self, NextWave, Readiness},
    },
    api::{Name, Time, text, time},
    rollout::{Action, Code, Phase, Target, TargetState, review},
};

impl Machine {
    /// What makes the checks so far say nothing about what would be shipped.
    fn what_changed(&self, reading: &Reading, course: &mut Course) -> Option<&'static str> {
        let summary = &reading.report.summary;
        summary.counts?;
        let is_stopped = summary.has_cause(&[Code::RunStopped]);
        course.has_run |= !is_stopped && !summary.has_cause(&[Code::RunNotStarted]);
        let shipping = reading.history().and_then(|history| history.shipping());
        if !is_held(reading) {
            Some("someone has lifted the pause")
        } else if is_stopped && course.has_run {
            Some("someone has stopped the run")
        } else if shipping.is_ok_and(|release| release.digest != course.release.digest) {
            Some("the revision has changed")
        } else {
            None
        }
    }

    pub(super) fn roll(
        &mut self,
        reading: &Reading,
        mut course: Box<Course>,
        watched_since: Time,
        doubt: Option<(Doubt, Time)>,
    ) -> (Stage, Move) {
        let now = reading.now;
        match &course.checks {
            Checks::Failed(why) => {
                self.record_failure(reading, &course, format!("failed its promotion: {why}"));
                return (self.fail(reading, &course, why.clone()), Move::Wait);
            }
            Checks::Unknown(why) => return (self.held(Ending::Unknown, why), Move::Wait),
            Checks::Idle | Checks::Running => {}
        }
        if let Some(why) = self.what_changed(reading, &mut course) {
            if !self.has_lasted(Doubt::Changed, doubt, now) {
                return (Stage::Rolling(course), Move::Wait);
            }
            self.record.status = format!("stopped, as {why}");
            return (Stage::Stopping(Ending::Unknown), Move::Wait);
        }
        if now >= self.deadline {
            return self.in_time(now, Stage::Rolling(course), Move::Wait);
        }
        let given = waves::given(reading, &course.release.digest);
        let running = waves::running(reading, &course.release.digest);
        let readiness = waves::readiness(&reading.report, &given, &running, &self.pace.tolerance);
        let is_unwell = matches!(readiness, Readiness::Failed(_) | Readiness::Unknown(_));
        if is_unwell && self.has_lasted(Doubt::Unwell, doubt, now) {
            match readiness {
                Readiness::Failed(why) => {
                    // A cluster's own fault, such as expired credentials, says nothing against the release.
                    if !review::failing(&reading.report).is_empty() {
                        self.record_failure(reading, &course, format!("failed its promotion: {why}"));
                    }
                    return (self.fail(reading, &course, why), Move::Wait);
                }
                Readiness::Unknown(why) => return (self.held(Ending::Unknown, why), Move::Wait),
                Readiness::Ready | Readiness::Busy(_) => {}
            }
        }

        // A wave is every target that has the release and has not passed, however it came by it.
        let unchecked = self.pace.tolerance.counted(&reading.report).map(|target| &target.name);
        let unchecked: BTreeSet<_> =
            unchecked.filter(|name| given.contains(*name) && !self.record.passed.contains(*name)).collect();
        course.bake.take_if(|bake| bake.since < watched_since);
        if course.bake.is_none() && readiness == Readiness::Ready && !unchecked.is_empty() {
            let wave = unchecked.into_iter().cloned().collect();
            course.bake = Some(Bake::new(wave, source(reading), reading.ended, seconds(self.pace.bake)));
        }
        if let Some(chosen) = self.bake(reading, &mut course, &running) {
            return (Stage::Rolling(course), chosen);
        }
        match readiness {
            Readiness::Ready => self.advance(reading, course, &given, doubt),
            Readiness::Busy(targets) => {
                self.wake_at = self.deadline;
                (Stage::Rolling(course), self.waiting(format!("{targets} to be ready")))
            }
            Readiness::Failed(_) | Readiness::Unknown(_) => (Stage::Rolling(course), Move::Wait),
        }
    }

    /// `None` if no wave is baking. A cluster that joins meanwhile does not stop the checks, and is the next wave.
    fn bake(&mut self, reading: &Reading, course: &mut Course, running: &BTreeSet<Name>) -> Option<Move> {
        let now = reading.now;
        let bake = course.bake.as_mut()?;
        let wave: Vec<_> = reading.report.present().filter(|target| bake.wave.contains(&target.name)).collect();
        let is_ready = |target: &&Target| running.contains(&target.name) && self.pace.tolerance.is_ready(target);
        let is_wave_ready = wave.iter().all(is_ready);
        // An autoscaler's new pods make a wave unready for a moment, which says nothing of the release.
        let is_scaling = bake.source != source(reading)
            && wave.iter().all(|target| is_ready(target) || target.state == TargetState::InFlight);
        if wave.is_empty() || (!is_wave_ready && !is_scaling) {
            course.bake = None;
            return None;
        }
        if is_wave_ready && wave.iter().all(|target| target.updated) {
            bake.source = source(reading);
        }
        if bake.has_passed && is_wave_ready {
            self.record.passed.extend(course.bake.take()?.wave);
            return Some(Move::Wait);
        }
        self.record.status =
            format!("baking {} until {}", text::some_of(&bake.wave, 3), bake.end.format("%H:%M:%S UTC"));
        self.record.bake = Some([bake.since, bake.end].map(crate::api::time::whole));
        // The results of one round are recorded before the next begins.
        let is_recorded = self.written.as_ref().is_some_and(|written| written.measurements == self.record.measurements);
        if course.checks == Checks::Running || now < bake.next_round || !is_recorded {
            if self.doubt.is_none() {
                self.wake_at =
                    if course.checks == Checks::Running { self.deadline } else { bake.next_round.min(self.deadline) };
            }
            return Some(Move::Wait);
        }
        course.checks = Checks::Running;
        Some(Move::Check(Round {
            rollout: reading.rollout().clone(),
            wave: bake.wave.clone(),
            revision: course.revision.clone(),
            since: bake.since,
            now,
            is_last: now >= bake.end,
        }))
    }

    fn advance(
        &mut self,
        reading: &Reading,
        course: Box<Course>,
        given: &BTreeSet<Name>,
        doubt: Option<(Doubt, Time)>,
    ) -> (Stage, Move) {
        // A round whose bake was called off can still fail.
        if course.checks == Checks::Running {
            return (Stage::Rolling(course), Move::Wait);
        }
        let waiting: Vec<_> =
            self.pace.tolerance.counted(&reading.report).filter(|target| !given.contains(&target.name)).collect();
        let is_first = |target: &Target| self.pace.first.as_ref().is_some_and(|first| first.matches(&target.labels));
        let has_first = waiting.iter().any(|target| is_first(target));
        let next: Vec<_> =
            waiting.iter().filter(|target| !has_first || is_first(target)).map(|target| target.name.clone()).collect();
        let most = if !has_first && self.record.passed.is_empty() { 1 } else { usize::MAX };
        let chosen = match waves::next(reading, &next, most, &self.pace.tolerance) {
            NextWave::Done => return self.resume(reading),
            NextWave::Act(action) => {
                self.record.status = match &action {
                    Action::Step(size) => format!("stepping {}", text::some_of(size.named(), 3)),
                    Action::Approve => "approving the next gate".to_owned(),
                    _ => "starting the run".to_owned(),
                };
                Move::Act(action)
            }
            NextWave::Wait(what) => self.waiting(what),
            NextWave::Blocked(problem) if self.has_lasted(Doubt::Blocked, doubt, reading.now) => {
                let way_on = if reading.is_staged() { "" } else { "; --skip CLUSTER goes on past one that is down" };
                return (self.held(Ending::Unknown, format!("{}{way_on}", problem.cause)), Move::Wait);
            }
            NextWave::Blocked(_) => self.waiting(if reading.is_staged() { "the run" } else { "the budget" }),
        };
        (Stage::Rolling(course), chosen)
    }

    /// Either move removes the record.
    pub(super) fn resume(&mut self, reading: &Reading) -> (Stage, Move) {
        (Stage::Resuming, if reading.is_staged() { Move::Record } else { Move::Act(Action::Resume) })
    }

    pub(super) fn finish(&mut self, reading: &Reading, doubt: Option<(Doubt, Time)>) -> (Stage, Move) {
        let summary = &reading.report.summary;
        let tolerance = &self.pace.tolerance;
        let skipped = text::some_of(&tolerance.skipped, 4);
        let is_rest_done =
            tolerance.counted(&reading.report).all(|target| target.updated && tolerance.is_ready(target));
        let (ending, status) = match summary.phase {
            _ if tolerance.is_complete(summary) => (Ending::Promoted, "and the rollout is complete".to_owned()),
            _ if !skipped.is_empty() && is_rest_done => {
                (Ending::Promoted, format!("and it is resumed; skipped and not checked: {skipped}"))
            }
            // A controller takes a moment to pass a resume on.
            Phase::Paused | Phase::Stuck if !self.has_lasted(Doubt::Unwell, doubt, reading.now) => {
                return (Stage::Resuming, Move::Wait);
            }
            Phase::Paused => (Ending::Unknown, format!("but the rollout is paused: {}", summary.reason)),
            Phase::Stuck => (Ending::Failed, format!("but the rollout is stuck: {}", summary.reason)),
            _ if reading.now >= self.deadline => {
                (Ending::TimedOut, "and it is resumed, but it is not complete".to_owned())
            }
            _ => {
                "resumed, and waiting for it to complete".clone_into(&mut self.record.status);
                self.wake_at = time::after(reading.now, 5);
                return (Stage::Resuming, Move::Wait);
            }
        };
        self.record.status = format!("every wave has passed, {status}");
        (Stage::Ended(ending), Move::Wait)
    }
}

/// The hub's own name for the latest revision.
fn source(reading: &Reading) -> String {
    reading.system().releases().latest_source(&reading.state, reading.rollout()).unwrap_or_default()
}

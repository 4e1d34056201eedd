//! The way forward: waiting for a wave, baking it, and choosing the next.

use std::collections::BTreeSet;

use super::{
    Bake, DOUBT_SECONDS, Ending, Machine, Move, PATIENCE_SECONDS, Stage, has, interval, names, present, seconds,
};
use crate::{
    actions::{
        mandate,
        promote::check::Round,
        waves::{self, Readiness},
    },
    api::{Name, Time, promotion::CheckResult, text, time},
    rollout::{Action, Code, Moment, Phase, Report, StepSize},
};

/// Removing a cluster that was unscheduled before the promotion began is part of the release, and no change to it.
fn scheduled(report: &Report) -> BTreeSet<Name> {
    names(present(report).filter(|target| !target.is_unscheduled))
}

impl Machine {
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
        } else if self.rollout.kind.targets_clusters() && self.clusters != scheduled(report) {
            Some("the clusters have changed")
        } else {
            None
        }
    }

    pub(super) fn roll(&mut self, moment: Moment, report: &Report) -> Move {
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
        if waves::pending_edit(moment, &self.rollout).is_some() || (self.is_staged && report.stages.is_empty()) {
            return self.wait("waiting for the hub to take in the latest edit".to_owned());
        }
        if let Some(what) =
            waves::unsettled(&report.summary).filter(|_| self.record.revision.is_none() && !self.is_staged)
        {
            return self.wait(format!("waiting for the controller: {what}"));
        }
        let readiness = waves::readiness(report, &self.stepped);
        if self.record.revision.is_none() && report.summary.counts.is_some() {
            self.record.revision = Some(mandate::revision(moment.state, report));
            let earlier = self.earlier.take().filter(|earlier| {
                (&earlier.revision, &earlier.rollout) == (&self.record.revision, &self.record.rollout)
            });
            self.record.passed = earlier.map(|earlier| earlier.passed).unwrap_or_default();
            self.release = report.release.as_ref().map(|release| release.revision.clone()).unwrap_or_default();
            self.clusters = scheduled(report);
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

    pub(super) fn finish(&mut self, report: &Report, now: Time) -> Move {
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
}

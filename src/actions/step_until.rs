//! `step --until`: steps a paused rollout through every target that a selector does not match.
//!
//! It keeps no state on the cluster beyond ordinary steps, so if it dies the rollout is simply paused.

use std::collections::BTreeSet;

use super::{
    following::Following,
    reading::{Depth, Reading},
    send::{Operator, Outcome, SETTLE_SECONDS, still_behind},
    waves::{self, NextWave, Readiness, Tolerance},
};
use crate::{
    api::{LabelSelector, Name, Problem, RolloutRef, command, ledger::Digest, next_step, text, time},
    rollout::{Action, Code, Moment, Phase, Report, Target, TargetState, Wait},
    systems,
};

pub struct StepUntil {
    pub rollout: RolloutRef,
    pub selector: LabelSelector,
    pub tolerance: Tolerance,
}

#[derive(Debug, PartialEq)]
pub enum Stop {
    /// Every target before the breakpoint is done.
    Reached(String),
    /// Something needs a look first.
    Interrupted(Interruption, String),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Interruption {
    Stuck,
    /// A target's state is unknown, it has drifted, or the release has changed.
    NeedsPerson,
}

/// What was so at the start, and must stay so for the run to go on.
struct Baseline {
    release: Digest,
    /// Ids of targets that had failed or drifted already.
    failed: BTreeSet<Name>,
    drifted: BTreeSet<Name>,
}

/// Where its content cannot be read, the hub's own names for it have to do.
fn release_of(reading: &Reading) -> Digest {
    match reading.history().and_then(|history| history.shipping()) {
        Ok(release) => release.digest.clone(),
        Err(_) => Digest::of(reading.system().releases().latest_source(&reading.state, reading.rollout())),
    }
}

impl Baseline {
    fn new(reading: &Reading) -> Self {
        let ids = |which: fn(&Target) -> bool| {
            reading.report.targets().filter(|target| which(target)).map(|target| target.id.clone()).collect()
        };
        Self {
            release: release_of(reading),
            failed: ids(|target| target.state == TargetState::Failed),
            drifted: ids(|target| target.drift().is_some()),
        }
    }

    fn interruption(&self, reading: &Reading) -> Option<Stop> {
        let stop = |interruption, words| Some(Stop::Interrupted(interruption, words));
        if release_of(reading) != self.release {
            return stop(Interruption::NeedsPerson, "a newer revision has appeared".to_owned());
        }
        let mut targets = reading.report.targets();
        if let Some(failed) =
            targets.find(|target| target.state == TargetState::Failed && !self.failed.contains(&target.id))
        {
            return stop(Interruption::Stuck, format!("{} failed: {}", failed.name, failed.detail));
        }
        let drifted =
            reading.report.targets().find(|target| target.drift().is_some() && !self.drifted.contains(&target.id))?;
        stop(Interruption::NeedsPerson, format!("{} has drifted", drifted.name))
    }
}

impl StepUntil {
    fn is_before(&self, target: &Target) -> bool {
        !self.selector.matches(&target.labels)
    }

    /// The targets that it will move, or why it cannot start. While it `waits` for an edit, which may be the fix,
    /// a failure of the present revision is no reason.
    pub fn targets(&self, report: &Report, waits: bool) -> Result<Vec<Name>, Problem> {
        let rollout = &self.rollout;
        if report.summary.phase != Phase::Paused {
            return Err(Problem::new(
                format!("{rollout} is {}, not paused", report.summary.phase.word()),
                next_step!["run ", command!("rollscope pause {}", rollout), " first"],
            ));
        }
        if report.summary.has_cause(&[Code::RunStopped]) {
            return Err(Problem::new(
                format!("a staged run chooses the order of {rollout}"),
                next_step!["start it with ", command!("rollscope resume {}", rollout)],
            ));
        }
        // An updated target that has failed, or whose health cannot be known, says nothing good of the release.
        let is_doubtful = |target: &&Target| {
            target.updated
                && !self.tolerance.is_ready(target)
                && matches!(target.state, TargetState::Failed | TargetState::Unknown)
        };
        let doubtful = || report.targets().filter(is_doubtful).filter(|_| !waits);
        if doubtful().all(Target::lacks_only_health)
            && let Some(target) = doubtful().next()
        {
            return Err(Problem::new(
                format!("{} is updated, and the health of one of its objects cannot be told", target.name),
                next_step!["see ", command!("rollscope why {}", rollout), ", or go on with --accept-unknown-health"],
            ));
        }
        if let Some(target) = doubtful().find(|target| !target.lacks_only_health()) {
            return Err(Problem::new(
                format!("{} is updated and not well: {}", target.name, target.detail),
                next_step!["see ", command!("rollscope why {}", rollout), "; a single `step` still works"],
            ));
        }
        // A misspelt selector would otherwise run through the whole fleet.
        if report.targets().all(|target| self.is_before(target)) {
            return Err(Problem::new(
                format!("the selector matches no target of {rollout}, so it would never stop"),
                waves::choose_a_label(report),
            ));
        }
        Ok(report
            .present()
            .filter(|target| self.is_before(target) && !target.updated)
            .map(|target| target.name.clone())
            .collect())
    }

    /// An edit that the controller has yet to take in. Until it has, targets on the old revision look updated.
    pub fn waits_for(&self, moment: Moment, report: &Report) -> Option<String> {
        let is_between = systems::of(&self.rollout).control().is_between_targets(&report.summary);
        match waves::propose(moment, &self.rollout, Action::Resume).ok().and_then(|resume| resume.waits_for) {
            Some(Wait::Controller(what) | Wait::Targets(what)) => Some(what),
            None => {
                if is_between {
                    report.summary.unobserved.clone()
                } else {
                    None
                }
            }
        }
    }

    pub fn describe(&self, targets: &[Name]) -> String {
        let names = if targets.is_empty() {
            "all before the breakpoint are updated".to_owned()
        } else {
            text::some_of(targets, 30)
        };
        format!(
            "{} of {}, wave by wave within the saved budget: {names}",
            text::count(targets.len(), "target"),
            self.rollout
        )
    }

    /// Gives the targets that it set out to move, and how it stopped.
    pub async fn run(&self, operator: &Operator) -> Result<(Vec<Name>, Stop), Problem> {
        let mut following = Following::start(operator.sources(), &self.rollout);
        let mut said = String::new();
        let mut say = |words: String| {
            if said != words {
                said.clone_from(&words);
                (operator.progress)(words);
            }
        };
        let deadline = time::after(operator.cluster.clock.now(), SETTLE_SECONDS);
        let mut reading = following.read(Depth::Latest).await?;
        while let Some(what) = self.waits_for(reading.moment(), &reading.report) {
            if reading.now >= deadline {
                let problem = still_behind(&self.rollout, &what);
                return Err(Problem::new(format!("nothing was written, as {}", problem.cause), problem.next));
            }
            say(Wait::Controller(what).sentence());
            following.tick().await;
            reading = following.read(Depth::Latest).await?;
        }
        let targets = self.targets(&reading.report, false)?;
        say(format!("Stepping {}", self.describe(&targets)));
        let baseline = Baseline::new(&reading);
        loop {
            if let Some(stop) = self.advance(operator, &reading, &baseline, &mut say).await? {
                return Ok((targets, stop));
            }
            // A timer can end with no event, so a quiet rollout is read again now and then.
            for _ in 0..10 {
                following.tick().await;
                if following.has_news() {
                    break;
                }
            }
            reading = following.read(Depth::Latest).await?;
        }
    }

    async fn advance(
        &self,
        operator: &Operator,
        reading: &Reading,
        baseline: &Baseline,
        say: &mut impl FnMut(String),
    ) -> Result<Option<Stop>, Problem> {
        let report = &reading.report;
        if let Some(stop) = baseline.interruption(reading) {
            return Ok(Some(stop));
        }
        if report.summary.phase == Phase::Complete {
            return Ok(Some(Stop::Reached(format!("{} is complete", self.rollout))));
        }
        let given = waves::given(reading, &baseline.release);
        let busy = match waves::readiness(report, &given, &waves::running(reading, &baseline.release), &self.tolerance)
        {
            Readiness::Failed(why) => return Ok(Some(Stop::Interrupted(Interruption::Stuck, why))),
            Readiness::Unknown(why) => return Ok(Some(Stop::Interrupted(Interruption::NeedsPerson, why))),
            Readiness::Busy(what) => Some(what),
            Readiness::Ready => waves::busy(report, &self.tolerance),
        };
        if let Some(what) = busy {
            say(Wait::Targets(what).sentence());
            return Ok(None);
        }
        let mut waiting = self.targets(report, false)?;
        waiting.retain(|name| !given.contains(name));
        match waves::next(reading, &waiting, usize::MAX, &self.tolerance) {
            NextWave::Done => {
                let held =
                    text::some_of(report.targets().filter(|target| !target.updated).map(|target| &target.name), 8);
                let held = if held.is_empty() { "none" } else { &held };
                Ok(Some(Stop::Reached(format!("at the breakpoint, still paused; not updated: {held}"))))
            }
            NextWave::Blocked(problem) => Ok(Some(Stop::Interrupted(Interruption::NeedsPerson, problem.cause))),
            NextWave::Wait(_) => Ok(None),
            NextWave::Act(action) => {
                let step = operator.preview(&self.rollout, &action).await?;
                if let Some(objection) = step.objections.first() {
                    let cause =
                        format!("{} cannot be stepped. {}", self.rollout, objection.words().trim_end_matches('.'));
                    return Err(Problem::new(cause, objection.next_step(&self.rollout)));
                }
                // Passing it as confirmed keeps any other release from being shipped.
                if step.ships.as_ref().is_none_or(|ships| *ships == baseline.release)
                    && let Outcome::Done { proposal, .. } =
                        operator.carry_out(&self.rollout, action, Some(step)).await?
                {
                    say(format!("{}; waiting for that to be ready", proposal.summary));
                }
                Ok(None)
            }
        }
    }
}

//! `step --until`: steps a paused rollout through every target that a selector does not match.
//!
//! It keeps no state on the cluster beyond ordinary steps, so if it dies the rollout is simply paused.

use std::{collections::BTreeSet, time::Duration};

use super::{Operator, Outcome, reading, waves};
use crate::{
    api::{LabelSelector, Name, Problem, RolloutRef, command, next_step, text},
    observe::{Health, Observer},
    rollout::{Action, Code, Moment, Phase, Report, StepSize, Target, TargetState},
    state::Scope,
    systems,
};

pub struct StepUntil {
    pub rollout: RolloutRef,
    pub selector: LabelSelector,
    pub stuck_after: i64,
}

#[derive(Debug, PartialEq)]
pub enum Stop {
    /// Every target before the breakpoint is done.
    Reached(String),
    /// Something needs a look first.
    Interrupted(String),
}

/// What was so at the start, and must stay so for the run to go on.
struct Baseline {
    revision: Option<String>,
    /// Ids of targets that had failed or drifted already.
    failed: BTreeSet<Name>,
    drifted: BTreeSet<Name>,
    /// Names of targets that have been seen on the latest revision.
    updated: BTreeSet<Name>,
}

/// An updated target that has failed, or whose health cannot be known, says nothing good of the release.
fn doubtful(report: &Report) -> Option<&Target> {
    report.targets().find(|target| target.updated && matches!(target.state, TargetState::Failed | TargetState::Unknown))
}

impl Baseline {
    fn new(report: &Report, revision: Option<String>) -> Self {
        let ids = |which: fn(&Target) -> bool| {
            report.targets().filter(|target| which(target)).map(|target| target.id.clone()).collect()
        };
        Self {
            revision,
            failed: ids(|target| target.state == TargetState::Failed),
            drifted: ids(|target| target.drift().is_some()),
            updated: BTreeSet::new(),
        }
    }

    fn departure(&mut self, report: &Report, revision: Option<String>) -> Option<String> {
        let overtaken = report.targets().any(|target| {
            !target.updated && target.state != TargetState::Leaving && self.updated.contains(&target.name)
        });
        if overtaken || revision != self.revision {
            return Some("a newer revision has appeared".to_owned());
        }
        self.updated.extend(report.targets().filter(|target| target.updated).map(|target| target.name.clone()));
        let failed = doubtful(report).or(report
            .targets()
            .find(|target| target.state == TargetState::Failed && !self.failed.contains(&target.id)));
        if let Some(target) = failed {
            return Some(format!(
                "{} {}: {}",
                target.name,
                if target.state == TargetState::Failed { "failed" } else { "is in an unknown state" },
                target.detail
            ));
        }
        report
            .targets()
            .find(|target| target.drift().is_some() && !self.drifted.contains(&target.id))
            .map(|target| format!("{} has drifted", target.name))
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
        if report.summary.causes.iter().any(|cause| cause.code == Code::RunStopped) {
            return Err(Problem::new(
                format!("a staged run chooses the order of {rollout}"),
                next_step!["start it with ", command!("rollscope resume {}", rollout)],
            ));
        }
        if let Some(target) = doubtful(report).filter(|_| !waits) {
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
            .targets()
            .filter(|target| self.is_before(target) && !target.updated && target.state != TargetState::Leaving)
            .map(|target| target.name.clone())
            .collect())
    }

    /// An edit that the controller has yet to take in. Until it has, targets on the old revision look updated.
    pub fn waits_for(&self, moment: Moment, report: &Report) -> Option<String> {
        let is_between = systems::of(&self.rollout).is_between_targets(&report.summary);
        waves::pending_edit(moment, &self.rollout).or(report.summary.unobserved.clone().filter(|_| is_between))
    }

    /// Gives the targets that it set out to move, and how it stopped.
    pub async fn run(
        &self,
        operator: &Operator,
        mut progress: impl FnMut(String),
    ) -> Result<(Vec<Name>, Stop), Problem> {
        let mut has_said = false;
        let (report, behind) = reading::settle(&operator.cluster, &self.rollout, self.stuck_after, |moment, report| {
            let what = self.waits_for(moment, report)?;
            if !std::mem::replace(&mut has_said, true) {
                progress(format!("Waiting for the controller: {what}"));
            }
            Some(what)
        })
        .await;
        if let Some(what) = behind {
            return Err(reading::still_behind(&self.rollout, &what));
        }
        let targets = self.targets(&report, false)?;
        progress(format!("Stepping {}", self.describe(&targets)));
        Ok((targets, self.step_waves(operator, progress).await?))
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

    async fn step_waves(&self, operator: &Operator, mut progress: impl FnMut(String)) -> Result<Stop, Problem> {
        let (cluster, rollout, system) = (&operator.cluster, &self.rollout, systems::of(&self.rollout));
        let mut observer = Observer::start(
            cluster.reader.clone(),
            cluster.clock.clone(),
            Scope::One(rollout.clone()),
            self.stuck_after,
        );
        let (mut baseline, mut sent, mut awaited) = (None, BTreeSet::<Name>::new(), String::new());
        loop {
            let _ = tokio::time::timeout(Duration::from_secs(1), observer.advance()).await;
            if observer.health() != Health::Current {
                continue;
            }
            let (report, revision) =
                (system.report(observer.moment(), rollout), system.latest_revision(observer.state(), rollout));
            if let Some(what) =
                baseline.get_or_insert_with(|| Baseline::new(&report, revision.clone())).departure(&report, revision)
            {
                return Ok(Stop::Interrupted(what));
            }
            if report.summary.phase == Phase::Complete && !sent.is_empty() {
                return Ok(Stop::Reached(format!("{rollout} is complete")));
            }
            let waiting = self.targets(&report, false)?;
            // The watch must show our last wave before the next is planned from it.
            if waiting.iter().any(|name| sent.contains(name)) {
                continue;
            }
            if let Some(busy) = waves::busy(&report) {
                if std::mem::replace(&mut awaited, busy) != awaited && sent.is_empty() {
                    progress(format!("Waiting for {awaited}"));
                }
                continue;
            }
            if waiting.is_empty() {
                let held =
                    text::some_of(report.targets().filter(|target| !target.updated).map(|target| &target.name), 8);
                return Ok(Stop::Reached(format!(
                    "at the breakpoint, still paused; not updated: {}",
                    if held.is_empty() { "none" } else { &held }
                )));
            }
            let wave = match waves::next(observer.moment(), rollout, &waiting) {
                Ok(wave) => wave,
                Err(problem) => return Ok(Stop::Interrupted(problem.cause)),
            };
            if wave.waits_for.is_some() {
                continue;
            }
            // Passing it as confirmed keeps a revision that the watch has yet to show from being shipped.
            let action = Action::Step(StepSize::Only(wave.moves.clone()));
            if let Outcome::Done { proposal, .. } = operator.carry_out(rollout, action, Some(wave)).await? {
                sent.extend(proposal.moves);
                progress(format!("{}; waiting for that to be ready", proposal.summary));
            }
        }
    }
}

//! The one driver of waves: which targets go next under either strategy, and whether those that went are ready.

use std::collections::BTreeSet;

use super::reading::Reading;
use crate::{
    api::{
        Name, Problem, RolloutRef, command,
        ledger::{Digest, Undo},
        next_step, text,
    },
    rollout::{
        Action, Caveat, Code, GateState, Moment, Phase, Proposal, Report, Request, StepSize, Summary, Target,
        TargetState, Wait, budget::BudgetFigures, review,
    },
    systems,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Readiness {
    Ready,
    /// With the targets that are awaited.
    Busy(String),
    Failed(String),
    Unknown(String),
}

/// What a person has said not to wait for.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tolerance {
    pub skipped: Vec<Name>,
    /// Applied and available is enough where an object's health cannot be told.
    pub accepts_unknown_health: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum NextWave {
    Act(Action),
    /// With what is awaited.
    Wait(String),
    Blocked(Problem),
    /// No target is left to move.
    Done,
}

impl Tolerance {
    pub fn is_ready(&self, target: &Target) -> bool {
        target.state == TargetState::Ready || (self.accepts_unknown_health && target.lacks_only_health())
    }

    pub fn is_complete(&self, summary: &Summary) -> bool {
        summary.phase == Phase::Complete || (self.accepts_unknown_health && summary.lacks_only_health())
    }

    pub fn counted<'a>(&'a self, report: &'a Report) -> impl Iterator<Item = &'a Target> {
        report.present().filter(|target| !self.skipped.contains(&target.name))
    }
}

pub fn propose(moment: Moment, rollout: &RolloutRef, action: Action) -> Result<Proposal, Problem> {
    let request = Request { action, by: String::new(), id: Name::default(), now: moment.now };
    systems::of(rollout).control().propose(moment.state, rollout, &request)
}

/// The targets that run the release, under whichever revision.
pub fn running(reading: &Reading, release: &Digest) -> BTreeSet<Name> {
    let by_content = reading.history.as_ref().map(|history| history.targets_of(release)).unwrap_or_default();
    let runs_it = reading.report.present().filter(|target| target.updated || by_content.contains(&target.name));
    runs_it.map(|target| target.name.clone()).collect()
}

/// Those, and the ones that a step has let go and that may not show it yet.
pub fn given(reading: &Reading, release: &Digest) -> BTreeSet<Name> {
    let mut given = running(reading, release);
    given.extend(reading.system().control().released(&reading.state, reading.rollout()));
    given
}

/// How many clusters may be unready at once. Without a budget, one goes at a time.
fn width(report: &Report) -> usize {
    match &report.budget {
        BudgetFigures::Clusters(budget) => budget.max_unavailable.value.try_into().unwrap_or(0).max(1),
        _ => 1,
    }
}

/// The most of `waiting` that the saved budget lets go now.
fn within_budget(moment: Moment, rollout: &RolloutRef, waiting: &[Name], most: usize) -> Result<Proposal, Problem> {
    let step = |size| propose(moment, rollout, Action::Step(size));
    let usual = match step(if most == 1 { StepSize::One } else { StepSize::Wave })? {
        waiting if waiting.waits_for.is_some() => return Ok(waiting),
        usual => usual.moves,
    };
    let first = usual.iter().filter(|name| waiting.contains(name));
    let rest = waiting.iter().filter(|name| !usual.contains(name));
    let mut order: Vec<_> = first.chain(rest).take(usual.len().clamp(1, most)).cloned().collect();
    loop {
        match step(StepSize::Only(order.clone())) {
            Err(_) if order.len() > 1 => drop(order.pop()),
            answer => return answer,
        }
    }
}

fn next_step_of(reading: &Reading, waiting: &[Name], most: usize, tolerance: &Tolerance) -> NextWave {
    if waiting.is_empty() {
        return NextWave::Done;
    }
    let report = &reading.report;
    let problem = match within_budget(reading.moment(), reading.rollout(), waiting, most) {
        Ok(Proposal { waits_for: Some(Wait::Controller(what) | Wait::Targets(what)), .. }) => {
            return NextWave::Wait(format!("the controller: {what}"));
        }
        Ok(step) => return NextWave::Act(Action::Step(StepSize::Only(step.moves))),
        Err(problem) => problem,
    };
    // The budget as it would be if the skipped clusters were ready.
    let room =
        width(report).saturating_sub(tolerance.counted(report).filter(|target| !tolerance.is_ready(target)).count());
    if !tolerance.skipped.is_empty() && room > 0 {
        return NextWave::Act(Action::Step(StepSize::Forced(waiting.iter().take(room.min(most)).cloned().collect())));
    }
    match busy(report, tolerance) {
        Some(_) => NextWave::Wait("the budget".to_owned()),
        None => NextWave::Blocked(problem),
    }
}

fn next_gate(report: &Report, tolerance: &Tolerance) -> NextWave {
    let summary = &report.summary;
    let mut gates = report.stages.iter().flat_map(|stage| stage.before.iter().chain(&stage.after));
    let awaits_approval = gates.any(|gate| matches!(gate.state, GateState::AwaitsApproval { .. }));
    if tolerance.is_complete(summary) {
        NextWave::Done
    } else if summary.has_cause(&[Code::RunStopped, Code::RunNotStarted]) {
        NextWave::Act(Action::Resume)
    } else if awaits_approval || summary.has_cause(&[Code::RunApprovalIgnored]) {
        NextWave::Act(Action::Approve)
    } else if summary.phase == Phase::Stuck {
        NextWave::Blocked(Problem::new(
            &summary.reason,
            next_step!["see ", command!("rollscope why {}", summary.rollout)],
        ))
    } else {
        NextWave::Wait("the run".to_owned())
    }
}

/// A rolling update steps at most `most` of `waiting`. A staged run chooses for itself, and is let past its next gate.
pub fn next(reading: &Reading, waiting: &[Name], most: usize, tolerance: &Tolerance) -> NextWave {
    if reading.is_staged() {
        next_gate(&reading.report, tolerance)
    } else {
        next_step_of(reading, waiting, most, tolerance)
    }
}

/// The clusters that going back has itself made unready. One that is dead, or was unwell anyway, holds nobody up.
pub fn spending_on_the_way_back<'a>(report: &'a Report, undo: Option<&Undo>) -> Vec<&'a Target> {
    let failing = review::failing(report);
    let spends = |target: &&Target| {
        let was_unready = undo.map(|undo| undo.unready.contains(&target.name));
        let was_sent_back = undo.is_none_or(|undo| undo.targets.contains(&target.name));
        match target.state {
            TargetState::InFlight => was_sent_back || was_unready == Some(false),
            TargetState::Failed => failing.contains(&target.name) && was_unready != Some(true),
            _ => false,
        }
    };
    report.present().filter(|target| target.updated).filter(spends).collect()
}

/// Those of `stranded` that may go back now: all that serve nothing anyway, and the others as the budget's size allows.
pub fn going_back(report: &Report, stranded: &[Name], undo: Option<&Undo>) -> Vec<Name> {
    let targets = report.present().filter(|target| !target.updated && stranded.contains(&target.name));
    let (serving, down): (Vec<_>, Vec<_>) = targets.partition(|target| target.is_serving());
    let is_alive = |target: &&&Target| target.state != TargetState::Unknown;
    let room = width(report)
        .saturating_sub(spending_on_the_way_back(report, undo).len() + down.iter().filter(is_alive).count());
    down.into_iter().chain(serving.into_iter().take(room)).map(|target| target.name.clone()).collect()
}

/// The next step for a selector that matches no target.
pub fn choose_a_label(report: &Report) -> String {
    let labels = report.targets().flat_map(|target| target.labels.iter()).map(|(key, value)| format!("{key}={value}"));
    format!("choose from their labels: {}", text::some_of(labels.collect::<BTreeSet<_>>(), 12))
}

/// What is still moving, if anything is.
pub fn busy(report: &Report, tolerance: &Tolerance) -> Option<String> {
    let is_moving = |target: &&Target| matches!(target.state, TargetState::InFlight | TargetState::Waiting { .. });
    let moving = text::some_of(tolerance.counted(report).filter(is_moving).map(|target| &target.name), 4);
    if !moving.is_empty() {
        return Some(moving);
    }
    let is_owed = systems::of(&report.summary.rollout).control().is_between_targets(&report.summary);
    is_owed.then(|| "the controller".to_owned())
}

/// Of the targets that have been `given` the release. Each must show that it is `running` it.
pub fn readiness(
    report: &Report,
    given: &BTreeSet<Name>,
    running: &BTreeSet<Name>,
    tolerance: &Tolerance,
) -> Readiness {
    let is_done = |target: &&Target| running.contains(&target.name) && tolerance.is_ready(target);
    let awaited: Vec<_> =
        tolerance.counted(report).filter(|target| given.contains(&target.name) && !is_done(target)).collect();
    if let Some(target) = awaited.iter().find(|target| target.state == TargetState::Failed) {
        return Readiness::Failed(format!("{} is stuck: {}", target.name, target.detail));
    }
    if let Some(target) = awaited.iter().find(|target| target.caveat == Some(Caveat::HeldBySpec)) {
        return Readiness::Unknown(format!("{} cannot finish: {}", target.name, target.detail));
    }
    if let Some(target) = awaited.iter().find(|target| target.state == TargetState::Unknown) {
        let way_on = if target.lacks_only_health() { " (--accept-unknown-health goes on without it)" } else { "" };
        return Readiness::Unknown(format!("the state of {} is unknown: {}{way_on}", target.name, target.detail));
    }
    if !awaited.is_empty() {
        Readiness::Busy(text::some_of(awaited.iter().map(|target| &target.name), 4))
    } else if report.summary.counts.is_none() {
        Readiness::Unknown(report.summary.reason.clone())
    } else if systems::of(&report.summary.rollout).control().is_between_targets(&report.summary) {
        Readiness::Busy("the controller".to_owned())
    } else {
        Readiness::Ready
    }
}

//! Choosing the next wave of a paused rollout, and judging the one that was stepped.

use std::collections::BTreeSet;

use crate::{
    api::{Name, Problem, RolloutRef, text},
    rollout::{Action, Moment, Proposal, Report, Request, StepSize, Summary, Target, TargetState},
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

pub fn propose(moment: Moment, rollout: &RolloutRef, action: Action) -> Result<Proposal, Problem> {
    let request = Request { action, by: String::new(), id: Name::default(), now: moment.now };
    systems::of(rollout).propose(moment.state, rollout, &request)
}

/// An edit to a paused rollout that the hub has yet to make a revision of.
pub fn pending_edit(moment: Moment, rollout: &RolloutRef) -> Option<String> {
    propose(moment, rollout, Action::Resume).ok()?.waits_for
}

/// What the controller has yet to take in, while that can change the latest revision or its targets.
pub fn unsettled(summary: &Summary) -> Option<&str> {
    summary.unobserved.as_deref().filter(|_| systems::of(&summary.rollout).keeps_revisions())
}

/// The most of `waiting` that the saved budget lets go now.
pub fn next(moment: Moment, rollout: &RolloutRef, waiting: &[Name]) -> Result<Proposal, Problem> {
    let step = |size| propose(moment, rollout, Action::Step(size));
    let usual = match step(StepSize::Wave)? {
        waiting if waiting.waits_for.is_some() => return Ok(waiting),
        usual => usual.moves,
    };
    let mut order: Vec<_> = usual
        .iter()
        .filter(|name| waiting.contains(name))
        .chain(waiting.iter().filter(|name| !usual.contains(name)))
        .cloned()
        .collect();
    order.truncate(usual.len().max(1));
    loop {
        match step(StepSize::Only(order.clone())) {
            Err(_) if order.len() > 1 => drop(order.pop()),
            answer => return answer,
        }
    }
}

/// The next step for a selector that matches no target.
pub fn choose_a_label(report: &Report) -> String {
    let labels = report.targets().flat_map(|target| target.labels.iter()).map(|(key, value)| format!("{key}={value}"));
    format!("choose from their labels: {}", text::some_of(labels.collect::<BTreeSet<_>>(), 12))
}

/// What is still moving, if anything is.
pub fn busy(report: &Report) -> Option<String> {
    let moving =
        report.targets().filter(|target| matches!(target.state, TargetState::InFlight | TargetState::Waiting { .. }));
    let owed = systems::of(&report.summary.rollout).is_between_targets(&report.summary);
    Some(text::some_of(moving.map(|target| &target.name), 4))
        .filter(|names| !names.is_empty())
        .or(owed.then(|| "the controller".to_owned()))
}

/// Of the targets that are updated, and the clusters that were `stepped` and may not show it yet.
pub fn readiness(report: &Report, stepped: &BTreeSet<Name>) -> Readiness {
    // A pod that is stepped may be replaced by one of another name.
    let is_stepped = |target: &Target| report.summary.rollout.kind.targets_clusters() && stepped.contains(&target.name);
    let targets = || {
        report.targets().filter(|target| target.state != TargetState::Leaving && (target.updated || is_stepped(target)))
    };
    let in_state = |state| targets().find(|target| target.state == state);
    if let Some(target) = in_state(TargetState::Failed) {
        return Readiness::Failed(format!("{} is stuck: {}", target.name, target.detail));
    }
    if let Some(target) = in_state(TargetState::Unknown) {
        return Readiness::Unknown(format!("the state of {} is unknown: {}", target.name, target.detail));
    }
    let awaited =
        targets().filter(|target| !target.updated || target.state != TargetState::Ready).map(|target| &target.name);
    match text::some_of(awaited, 4) {
        names if !names.is_empty() => Readiness::Busy(names),
        _ if report.summary.counts.is_none() => Readiness::Unknown(report.summary.reason.clone()),
        _ if systems::of(&report.summary.rollout).is_between_targets(&report.summary) => {
            Readiness::Busy("the controller".to_owned())
        }
        _ => Readiness::Ready,
    }
}

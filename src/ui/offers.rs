//! Which actions make sense for the selected or the marked rollouts, and why the others do not.

use super::{Origin, context::Context, keys::Command, panes::advice, place::Subject};
use crate::{
    actions::upkeep::{Drain, HandEdits, Rebalance, Upkeep},
    api::{IntOrPercent, Name, RolloutRef},
    observe::Health,
    page::Line,
    rollout::{Action, Awaited, Code, Next, Phase, Summary, WhatIf, budget::BudgetFigures, versions::Versions},
    systems,
};

/// What can be done, with a few words on it, or the reason why it cannot.
pub type Offer = Result<String, String>;

pub const ACTIONS: [Command; 10] = [
    Command::Pause,
    Command::Resume,
    Command::Step,
    Command::StepWave,
    Command::StepHere,
    Command::StepUntil,
    Command::Approve,
    Command::Undo,
    Command::Promote,
    Command::Start,
];

/// A guess from the summaries. The plan that is made from the server has the last word.
pub fn action(command: Command, rollouts: &[RolloutRef], subject: &Subject, cx: &Context) -> Offer {
    match (&cx.dashboard.operator, cx.dashboard.origin) {
        (None, Origin::Live) => return Err("needs `rollscope control`".to_owned()),
        (None, _) => return Err("a file cannot be changed".to_owned()),
        _ if matches!(cx.observer().health(), Health::Stale { .. }) => return Err("the data is stale".to_owned()),
        _ => {}
    }
    let summaries: Vec<_> = rollouts.iter().filter_map(|rollout| cx.summary(rollout)).collect();
    // What a workload's own spec, a queue or a partition holds is not lifted by a resume.
    let is_paused = |summary: &&&Summary| {
        summary.phase == Phase::Paused
            && summary.has_cause(&[Code::Paused, Code::Promotion, Code::RunStopped, Code::RunNotStarted])
            && summary.next != Next::Person(Awaited::Edit)
    };
    let all = summaries.len();
    let paused = summaries.iter().filter(is_paused).count();
    if let [only] = rollouts
        && let Some(Action::Set(WhatIf { partition: Some(to), .. })) = past_partition(command, only, cx)
    {
        return Ok(format!("lower the partition to {to}"));
    }
    let awaits_approval = |summary: &&Summary| {
        summary.causes.iter().any(|cause| matches!(cause.code, Code::RunApprovalPending | Code::RunApprovalIgnored))
    };
    let is_promoted =
        |summary: &&Summary| summary.promotion.as_ref().is_some_and(|promotion| promotion.is_live(cx.now));
    let some = |count: usize, others: &str| match all - count {
        0 if all == 1 => Ok(String::new()),
        0 => Ok(format!("all {all}")),
        1 if count == 0 => Err(format!("it is {others}")),
        _ if count == 0 => Err(format!("they are {others}")),
        rest => Ok(format!("{count} of {all}; {rest} {} {others}", if rest == 1 { "is" } else { "are" })),
    };
    let refusal = match command {
        _ if all == 0 => "no rollout is selected",
        Command::Pause => {
            return some(
                summaries.iter().filter(|summary| !is_paused(summary) || is_promoted(summary)).count(),
                "paused already",
            );
        }
        Command::Resume => return some(paused, "not paused"),
        Command::Approve if !summaries.iter().any(awaits_approval) => "no approval is waiting",
        _ if all > 1 => "one rollout at a time",
        Command::Promote if summaries.iter().any(is_promoted) => "a promotion is under way",
        Command::Start
            if rollouts
                .iter()
                .all(|rollout| systems::of(rollout).staged_runs(cx.observer().state(), rollout).is_none()) =>
        {
            "only for the External strategy"
        }
        Command::Approve | Command::Undo | Command::Promote | Command::Start => return Ok(String::new()),
        _ if paused == 0 => "pause it first",
        _ if summaries.iter().any(|summary| {
            summary.counts.is_some_and(|counts| counts.updated >= counts.total)
                && summary.next != Next::Person(Awaited::Approve)
        }) =>
        {
            "every target has the latest version"
        }
        Command::StepHere => {
            return subject.name.as_ref().map(Name::to_string).ok_or("no cluster or pod is selected".to_owned());
        }
        _ => return Ok(String::new()),
    };
    Err(refusal.to_owned())
}

/// What a step or a resume means for a CloneSet that only its own partition holds.
pub fn past_partition(command: Command, rollout: &RolloutRef, cx: &Context) -> Option<Action> {
    cx.summary(rollout).filter(|summary| summary.has_cause(&[Code::AtPartition]) && summary.pauses.is_empty())?;
    let report = cx.report(rollout);
    let BudgetFigures::Pods(budget) = &report.budget else { return None };
    let kept = budget.partition.min(budget.old);
    let partition = match command {
        Command::Step => kept - 1,
        Command::StepWave => kept - (budget.max_unavailable + budget.max_surge).max(1),
        Command::Resume => 0,
        _ => return None,
    };
    Some(Action::Set(WhatIf {
        partition: Some(IntOrPercent::Count(partition.max(0).try_into().ok()?)),
        ..WhatIf::default()
    }))
}

pub fn has_limits(rollout: &RolloutRef, cx: &Context) -> bool {
    systems::of(rollout).settings(cx.observer().state(), rollout) != WhatIf::default()
}

/// The keys that are worth pressing for one rollout: `Z undo to 2.4  p pause  L log`.
pub fn keys(summary: &Summary, versions: &Versions, cx: &Context) -> Line {
    let rollouts = [summary.rollout.clone()];
    let subject = Subject::rollout(&summary.rollout);
    let is_failing = cx.targets(&summary.rollout).is_some_and(|targets| targets.is_failing);
    let is_called_for = |command: &Command| match command {
        Command::Pause => is_failing || summary.is_promoting,
        Command::Step | Command::Resume | Command::StepWave => !is_failing && !summary.is_promoting,
        _ => true,
    };
    // The undo itself works out which release was serving. With two in use, that is the older.
    let back = match &versions.list[..] {
        [_, earlier] => earlier.tag.as_deref(),
        [_] => versions.earlier(),
        _ => None,
    };
    let undo =
        back.filter(|_| summary.has_cause(&[Code::BadRelease])).map(|tag| format!("undo to {tag}")).unwrap_or_default();
    let actions = worth_showing(&rollouts, &subject, cx).into_iter().filter(|(command, _)| is_called_for(command));
    let actions =
        actions.map(|(command, words)| cx.hint(command, if command == Command::Undo { &undo } else { words }));
    let has_log = summary.has_cause(&[Code::CrashLoop]) && matches!(cx.dashboard.origin, Origin::Live | Origin::Demo);
    Line::join(actions.chain(has_log.then(|| cx.hint(Command::Logs, ""))), "   ")
}

/// What can be done to the selected cluster or drift.
pub fn upkeep(subject: &Subject, cx: &Context) -> Vec<(Command, Offer)> {
    use Command::*;
    let system = subject.rollout.as_ref().map(systems::of).or_else(|| Some(cx.cluster(subject.name.as_ref()?)?.0));
    let can_rebalance =
        system.and_then(|system| system.clusters()).is_some_and(|one| one.maintenance().can_reschedule().is_ok());
    let is_cordoned = subject.name.as_ref().is_some_and(|name| cx.cluster_status(name).is_cordoned);
    let has_drift = |(rollout, id)| cx.report(rollout).target(id).is_some_and(|target| target.drift().is_some());
    let is_drifted =
        subject.drift.is_some() || subject.rollout.as_ref().zip(subject.target.as_ref()).is_some_and(has_drift);
    let is_cluster = subject.rollout.is_none();
    let commands = [
        (if is_cordoned { Uncordon } else { Cordon }, is_cluster),
        (Drain, is_cluster),
        (Rebalance, can_rebalance),
        (Revert, is_drifted),
        (Keep, is_drifted),
    ];
    let offer = |command| match cx.dashboard.operator {
        None if !matches!(command, Drain | Keep) => Err("needs `rollscope control`".to_owned()),
        _ => Ok(String::new()),
    };
    let fitting = commands.into_iter().filter(|(command, fits)| *fits && meant_by(*command, subject).is_ok());
    fitting.map(|(command, _)| (command, offer(command))).collect()
}

/// The actions for the footer, the likeliest first.
pub fn worth_showing(rollouts: &[RolloutRef], subject: &Subject, cx: &Context) -> Vec<(Command, &'static str)> {
    use Command::*;
    let mut causes = rollouts.iter().filter_map(|rollout| cx.summary(rollout)).flat_map(|summary| &summary.causes);
    let is_bad =
        causes.any(|cause| matches!(cause.code, Code::BadRelease | Code::ReleaseFailed | Code::UndoUnfinished));
    let possible = [Approve, Undo, Pause, Step, Resume, StepWave, StepHere]
        .into_iter()
        .filter(|command| (is_bad || *command != Undo) && action(*command, rollouts, subject, cx).is_ok());
    // A CloneSet picks its own pods, and an updated cluster has no step to take.
    let is_behind = |(rollout, id)| cx.report(rollout).target(id).is_some_and(|target| !target.updated);
    let can_choose = subject
        .rollout
        .as_ref()
        .filter(|rollout| rollout.kind.targets_clusters())
        .zip(subject.target.as_ref())
        .is_some_and(is_behind);
    possible.filter(|command| *command != StepHere || can_choose).map(|command| (command, "")).collect()
}

/// The first shell command in the advice that is on screen.
pub fn suggested_command(subject: &Subject, cx: &Context) -> Option<String> {
    let summary = subject.rollout.as_ref().and_then(|rollout| cx.summary(rollout));
    let causes = summary.into_iter().flat_map(|summary| &summary.causes).map(|cause| &cause.next);
    advice::command(subject.advice.iter().chain(causes), cx).map(ToString::to_string)
}

/// The selected drift, or else all that the selected rollout has on the selected cluster.
pub fn hand_edits(subject: &Subject) -> Option<HandEdits> {
    let rollout = subject.rollout.clone()?;
    let cluster = subject.name.clone()?;
    let (manifest, fields) =
        subject.drift.clone().map(|(manifest, path)| (Some(manifest), vec![path])).unwrap_or_default();
    rollout.kind.targets_clusters().then_some(HandEdits { rollout, cluster, manifest, fields })
}

/// What a key asks for here. The error says what to select.
pub fn meant_by(command: Command, subject: &Subject) -> Result<Upkeep, &'static str> {
    let is_cluster = subject.rollout.as_ref().is_none_or(|rollout| rollout.kind.targets_clusters());
    let cluster = subject.name.clone().filter(|_| is_cluster).ok_or("no cluster is selected");
    match command {
        Command::Cordon => cluster.map(Upkeep::Cordon),
        Command::Uncordon => cluster.map(Upkeep::Uncordon),
        Command::Drain => cluster.map(|cluster| Upkeep::Drain(Drain::of(cluster))),
        Command::Rebalance if subject.rollout.is_some() => {
            Ok(Upkeep::Rebalance(Rebalance { rollout: subject.rollout.clone(), cluster: None, force: false }))
        }
        Command::Rebalance => {
            cluster.map(|cluster| Upkeep::Rebalance(Rebalance { rollout: None, cluster: Some(cluster), force: false }))
        }
        _ => hand_edits(subject).map(Upkeep::Revert).ok_or("no drift is selected"),
    }
}

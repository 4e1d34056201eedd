//! What a staged update run means for its placement.

use super::analysis::Analysis;
use crate::{
    api::{command, kubefleet::staged::*, next_step},
    rollout::{Awaited, Cause, Code, Next, Phase, Severity::*, Verdict, kubectl_get},
};

/// `None` while clusters are being updated, which the bindings describe better.
pub fn verdict(analysis: &Analysis, run: &UpdateRun) -> Option<Verdict> {
    let name = &run.meta.name;
    match run.state() {
        RunState::Stop => {
            return Some(
                Verdict::new(Phase::Paused, format!("run {name} is stopped")).next(Next::Person(Awaited::Resume)),
            );
        }
        RunState::Initialize => return Some(Verdict::new(Phase::Stuck, "").next(Next::Person(Awaited::Resume))),
        RunState::Run | RunState::Abandoned => {}
    }
    let stage = run.current_stage()?;
    if let Some(cause) = approval(analysis, run) {
        return Some(
            Verdict::new(if cause.severity == Blocking { Phase::Stuck } else { Phase::Waiting }, cause.title)
                .since(cause.since)
                .next(Next::Person(Awaited::Approve)),
        );
    }
    let (_, until) = run.timer(stage).filter(|(_, until)| *until > analysis.moment.now)?;
    Some(
        Verdict::new(Phase::Waiting, format!("run {name} is in the timed wait after stage {}", stage.name))
            .next(Next::At(until)),
    )
}

fn approval(analysis: &Analysis, run: &UpdateRun) -> Option<Cause> {
    let stage = run.current_stage()?;
    let task = stage.pending_approval()?;
    let next = next_step![command!("rollscope approve {}", analysis.rollout)];
    let since = task.conditions.last_transition();
    let request = analysis.family.approval(&task.approval_request_name);
    match request.and_then(|request| {
        Some((
            request.status.conditions.get("Approved").filter(|approved| approved.is_true())?,
            request.meta.generation,
        ))
    }) {
        Some((approved, generation)) if approved.observed_generation == generation => None,
        Some((approved, generation)) => Some(
            Cause::new(
                Code::RunApprovalIgnored,
                Blocking,
                format!("the approval of {} is ignored", task.approval_request_name),
                next,
            )
            .saying(format!(
                "Its observedGeneration is {}, and must be the request's generation, {generation}.",
                approved.observed_generation
            ))
            .since(since),
        ),
        None => {
            let when = if stage.is_updated() { "after" } else { "before" };
            Some(
                Cause::new(
                    Code::RunApprovalPending,
                    Note,
                    format!("run {} waits for an approval {when} stage {}", run.meta.name, stage.name),
                    next,
                )
                .saying(&*task.approval_request_name)
                .since(since),
            )
        }
    }
}

pub fn causes(analysis: &Analysis) -> Option<Cause> {
    let placement = &analysis.family.placement;
    if !placement.is_external() {
        return None;
    }
    let rollout = &analysis.rollout;
    let create = format!(
        "create a {} with placementName {}, a strategy and state Run",
        run_kind(&rollout.key),
        rollout.key.name
    );
    let none = |title: String| {
        (!analysis.is_finished(&analysis.decision)).then(|| Cause::new(Code::NoRun, Blocking, title, create.clone()))
    };
    let Some(run) = analysis.family.run() else {
        let unseen = analysis.moment.state.feed(run_kind(&rollout.key))
            == &crate::state::SyncState::Unavailable(crate::api::Failure::NotInDump);
        return none(format!(
            "its strategy is External, and it has no staged update run{}",
            if unseen { " in the dump" } else { "" }
        ));
    };
    let name = &run.meta.name;
    if let Some(failure) = run.failure() {
        let (code, what, next) = match (&*failure.name, failure.message.to_lowercase()) {
            ("Initialized", _) => (
                Code::RunInitFailed,
                "could not be initialized",
                format!("a failure is final: check its resourceSnapshotIndex and strategy, then {create}").into(),
            ),
            (_, message) if ["preempt", "concurrent", "another"].iter().any(|word| message.contains(word)) => (
                Code::RunPreempted,
                "was overtaken by another writer",
                format!("let only one run at a time; then {create}").into(),
            ),
            _ => (
                Code::RunFailed,
                "has failed",
                next_step![
                    "a failure is final: see ",
                    kubectl_get(run.kind(), &run.meta.key()),
                    format!(", then {create}")
                ],
            ),
        };
        let severity = if analysis.is_finished(&analysis.decision) { Note } else { Blocking };
        return Some(
            Cause::new(code, severity, format!("run {name} {what}"), next)
                .saying(failure.explanation())
                .since(failure.last_transition_time),
        );
    }
    let start = next_step![command!("rollscope resume {}", rollout), " starts it"];
    match run.state() {
        _ if run.is_over() => none(format!("run {name} is over, and no run rolls out the latest snapshot")),
        RunState::Initialize => Some(
            Cause::new(Code::RunNotStarted, Blocking, format!("run {name} has not been started"), start)
                .since(run.meta.creation_timestamp),
        ),
        RunState::Stop => Some(Cause::new(Code::RunStopped, Note, format!("run {name} is stopped"), start)),
        _ => approval(analysis, run),
    }
}

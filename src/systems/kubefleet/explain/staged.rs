//! What a staged update run means for its placement.

use super::analysis::Analysis;
use crate::{
    api::{Failure, NextStep, RolloutRef, command, kubefleet::staged::*, next_step, text},
    rollout::{Awaited, Cause, Code, Next, Phase, Severity::*, Verdict, kubectl_get},
    state::SyncState,
    systems::kubefleet::{act::staged::pause_of, decide::rolling_update::Role},
};

/// `None` while clusters are being updated, which the bindings describe better.
pub fn verdict(analysis: &Analysis, run: &UpdateRun) -> Option<Verdict> {
    let name = &run.meta.name;
    match run.state() {
        RunState::Stop => {
            return Some(
                Verdict::new(Phase::Paused, stopped(run))
                    .since(pause_of(run).map(|pause| pause.at))
                    .next(Next::Person(Awaited::Resume)),
            );
        }
        RunState::Initialize => return Some(Verdict::new(Phase::Stuck, "").next(Next::Person(Awaited::Resume))),
        RunState::Run => {}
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

fn stopped(run: &UpdateRun) -> String {
    let whose = pause_of(run).map(|pause| format!(" {}", pause.signature())).unwrap_or_default();
    format!("run {} is stopped{whose}", run.meta.name)
}

fn approval(analysis: &Analysis, run: &UpdateRun) -> Option<Cause> {
    let task = run.current_stage()?.pending_approval()?;
    let pending = awaited_approval(run, &analysis.rollout)?;
    let request = analysis.family.approval(&task.approval_request_name);
    let approved =
        request.and_then(|request| request.status.conditions.get("Approved").filter(|approved| approved.is_true()));
    let Some((request, approved)) = request.zip(approved) else { return Some(pending) };
    let seen = approved.observed_generation;
    let generation = request.meta.generation;
    (seen != generation).then(|| {
        let title = format!("the approval of {} is ignored", task.approval_request_name);
        Cause::new(Code::RunApprovalIgnored, Blocking, title, pending.next)
            .saying(format!("Its observedGeneration is {seen}, and must be the request's generation, {generation}."))
            .since(pending.since)
    })
}

fn awaited_approval(run: &UpdateRun, rollout: &RolloutRef) -> Option<Cause> {
    let stage = run.current_stage()?;
    let task = stage.pending_approval()?;
    let when = if stage.before.iter().any(|before| before.approval_request_name == task.approval_request_name) {
        "before"
    } else {
        "after"
    };
    let empty = if stage.clusters.is_empty() { ", which is empty" } else { "" };
    let title = format!("run {} waits for an approval {when} stage {}{empty}", run.meta.name, stage.name);
    let cause = Cause::new(Code::RunApprovalPending, Note, title, command!("rollscope approve {}", rollout));
    Some(cause.saying(&*task.approval_request_name).since(task.conditions.last_transition()))
}

fn create_run(rollout: &RolloutRef) -> NextStep {
    next_step!["start a run with ", command!("rollscope start {} --strategy NAME", rollout)]
}

fn failure(run: &UpdateRun, rollout: &RolloutRef) -> Option<Cause> {
    let failure = run.failure()?;
    let create = create_run(rollout);
    let (code, what, next) = match (&*failure.name, failure.message.to_lowercase()) {
        ("Initialized", _) => (
            Code::RunInitFailed,
            "could not be initialized",
            next_step!["a failure is final: check its resourceSnapshotIndex and strategy, then ", create],
        ),
        (_, message) if ["preempt", "concurrent", "another"].iter().any(|word| message.contains(word)) => (
            Code::RunPreempted,
            "was overtaken by another writer",
            next_step!["let only one run at a time; then ", create],
        ),
        _ => (
            Code::RunFailed,
            "has failed",
            next_step!["a failure is final: see ", kubectl_get(run.kind(), &run.meta.key()), ", then ", create],
        ),
    };
    let cause = Cause::new(code, Blocking, format!("run {} {what}", run.meta.name), next);
    Some(cause.saying(failure.explanation()).since(failure.last_transition_time))
}

/// A run cannot be initialized while a cluster of the placement is in none of its stages.
fn in_no_stage(analysis: &Analysis, run: &UpdateRun, failure: &Cause) -> Option<Cause> {
    let selectors: Vec<_> = run.stage_selectors().collect();
    let members = analysis.slots().filter(|(slot, _)| !matches!(slot.role, Role::Remove | Role::Leaving));
    let mut members = members.filter_map(|(_, health)| Some(health.member.as_ref()?.meta()));
    let outsider = members.find(|member| selectors.iter().all(|selector| !selector.matches(&member.labels)))?;
    if !failure.message.contains("any stage") {
        return None;
    }
    let key = selectors.first()?.keys().next()?;
    let name = &outsider.name;
    let why = match outsider.labels.get(key) {
        Some(value) => format!("{name} has the label {key}={value}"),
        None => format!("{name} has no label {key}"),
    };
    let label = command!("kubectl label --overwrite membercluster {} {}", name, format!("{key}=VALUE"));
    Some(Cause {
        title: format!("{}: {why}, so no stage takes it", failure.title),
        next: next_step!["put it in a stage with ", label, ", then ", create_run(&analysis.rollout)],
        ..failure.clone().on(vec![name.clone()])
    })
}

fn empty_stages(run: &UpdateRun) -> Option<Cause> {
    let empty: Vec<_> =
        run.status.stages.iter().filter(|stage| stage.clusters.is_empty()).map(|stage| &stage.name).collect();
    let (noun, verb) = if empty.len() == 1 { ("stage", "is") } else { ("stages", "are") };
    let title = format!("{noun} {} of run {} {verb} empty", text::some_of(&empty, 4), run.meta.name);
    let next = "no cluster matches the stage's labelSelector, so its gates guard nothing; compare it with the clusters' labels";
    (!empty.is_empty()).then(|| Cause::new(Code::StageEmpty, if run.is_over() { Note } else { Warning }, title, next))
}

/// What a run says without its placement.
pub fn of_run_alone(run: &UpdateRun, rollout: &RolloutRef) -> impl Iterator<Item = Cause> {
    [failure(run, rollout), awaited_approval(run, rollout), empty_stages(run)].into_iter().flatten()
}

fn rolled_back(analysis: &Analysis) -> Option<Cause> {
    let newer = analysis.abandoned?.index()?;
    let earlier = analysis.family.latest?.index()?;
    let verb = if analysis.is_finished(&analysis.decision) { "rolled" } else { "rolling" };
    let title = format!(
        "{verb} back to snapshot {earlier} by run {}; snapshot {newer} is newer",
        analysis.family.run()?.meta.name
    );
    let next = "a run with no resourceSnapshotIndex ships whatever is on the hub, so fix that first";
    Some(Cause::new(Code::RolledBack, Warning, title, next))
}

pub fn causes(analysis: &Analysis) -> Vec<Cause> {
    if !analysis.family.placement.is_external() {
        return Vec::new();
    }
    let empty = analysis.family.run().and_then(|run| empty_stages(run));
    [standing(analysis), rolled_back(analysis), empty].into_iter().flatten().collect()
}

fn standing(analysis: &Analysis) -> Option<Cause> {
    let rollout = &analysis.rollout;
    let is_finished = analysis.is_finished(&analysis.decision);
    // A manifest that fails after its run has ended is no reason for another run.
    let is_delivered = analysis.shortfall() == 0
        && analysis.pending_revision().is_none()
        && analysis.slots().all(|(slot, _)| slot.role == Role::UpToDate);
    let none = |title: String| {
        (!is_finished && !is_delivered).then(|| Cause::new(Code::NoRun, Blocking, title, create_run(rollout)))
    };
    let Some(run) = analysis.family.run() else {
        let unseen = *analysis.moment.state.feed(run_kind(&rollout.key)) == SyncState::Unavailable(Failure::NotInDump);
        let title = format!(
            "its strategy is External, and it has no staged update run{}",
            if unseen { " in the dump" } else { "" }
        );
        return none(title).map(|cause| match &analysis.edit {
            Some(edit) => {
                cause.saying(format!("{}, and the hub makes no snapshot of that until a run starts.", edit.what))
            }
            None => cause,
        });
    };
    if let Some(failure) = failure(run, rollout) {
        let failure = in_no_stage(analysis, run, &failure).unwrap_or(failure);
        return Some(Cause { severity: if is_finished { Note } else { Blocking }, ..failure });
    }
    let name = &run.meta.name;
    let start = next_step![command!("rollscope resume {}", rollout), " starts it"];
    match (run.state(), &analysis.edit) {
        (_, Some(edit)) if run.is_over() => none(format!("{}, and no run rolls that out", edit.what)),
        _ if run.is_over() => none(format!("run {name} is over, and no run rolls out the latest snapshot")),
        (RunState::Initialize, _) => Some(
            Cause::new(Code::RunNotStarted, Blocking, format!("run {name} has not been started"), start)
                .since(run.meta.creation_timestamp),
        ),
        (RunState::Stop, _) => Some(Cause::new(Code::RunStopped, Note, stopped(run), start)),
        (RunState::Run, _) => approval(analysis, run),
    }
}

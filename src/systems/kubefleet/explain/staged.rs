//! What a staged update run means for its placement.

use chrono::TimeDelta;

use super::{analysis::Analysis, pace::Pace, phase::Verdict};
use crate::{
    api::{RolloutRef, Time, command, kubefleet::staged::*, next_step, text, time},
    page::{Line, Link, Page, Part, Tone, parts},
    rollout::{
        Cause, Forecast, Moment, Next, Phase,
        Severity::*,
        Wave, kubectl_get,
        wording::{look, report},
    },
    systems::kubefleet::decide::rolling_update::Role,
};

/// `None` while clusters are being updated, which the bindings describe better.
pub fn verdict(analysis: &Analysis, run: &UpdateRun) -> Option<Verdict> {
    let name = &run.meta.name;
    match run.state() {
        RunState::Stop => {
            return Some(Verdict::new(Phase::Paused, format!("run {name} is stopped")).next(Next::Person));
        }
        RunState::Initialize => return Some(Verdict::new(Phase::Stuck, "").next(Next::Person)),
        RunState::Run | RunState::Abandoned => {}
    }
    let stage = run.current_stage()?;
    if let Some(cause) = approval(analysis, run) {
        return Some(
            Verdict::new(if cause.severity == Blocking { Phase::Stuck } else { Phase::Waiting }, cause.title)
                .since(cause.since)
                .next(Next::Person),
        );
    }
    let (_, until) = run.timer(stage).filter(|(_, until)| *until > analysis.moment.now)?;
    Some(
        Verdict::new(Phase::Waiting, format!("run {name} is sitting out the wait after stage {}", stage.name))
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
                "run-approval-ignored",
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
                    "run-approval-pending",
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
        (!analysis.is_finished(&analysis.decision)).then(|| Cause::new("no-run", Blocking, title, create.clone()))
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
                "run-init-failed",
                "could not be initialized",
                format!("a failure is final: check its resourceSnapshotIndex and strategy, then {create}").into(),
            ),
            (_, message) if ["preempt", "concurrent", "another"].iter().any(|word| message.contains(word)) => (
                "run-preempted",
                "was overtaken by another writer",
                format!("let only one run at a time; then {create}").into(),
            ),
            _ => (
                "run-failed",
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
            Cause::new("run-not-started", Blocking, format!("run {name} has not been started"), start)
                .since(run.meta.creation_timestamp),
        ),
        RunState::Stop => Some(Cause::new("run-stopped", Note, format!("run {name} is stopped"), start)),
        _ => approval(analysis, run),
    }
}

pub fn forecast(analysis: &Analysis) -> Option<Forecast> {
    let (run, now) = (analysis.family.run().filter(|run| !run.is_over())?, analysis.moment.now);
    let left: Vec<_> = run.status.stages.iter().filter(|stage| !holds(&stage.conditions, "Succeeded")).collect();
    let waiting = |stage: &Stage| {
        stage
            .clusters
            .iter()
            .filter(|cluster| !holds(&cluster.conditions, "Succeeded"))
            .map(|cluster| cluster.cluster_name.clone())
            .collect::<Vec<_>>()
    };
    let waves = left
        .iter()
        .map(|stage| Wave { starts: None, targets: waiting(stage) })
        .filter(|wave| !wave.targets.is_empty())
        .collect();
    let gated = left
        .iter()
        .flat_map(|stage| stage.before.iter().chain(&stage.after))
        .any(|task| task.task == "Approval" && !task.is_done());
    let moving = matches!(super::phase::summary(analysis).phase, Phase::Progressing | Phase::Waiting);
    let (eta, basis) = match Pace::measure(analysis).map(|pace| pace.typical) {
        _ if !moving => (None, "The run is not moving.".to_owned()),
        _ if gated => (None, "Each wave is a stage. Approvals lie ahead, and take as long as people do.".to_owned()),
        None => (None, "No cluster has finished yet, so there is nothing to measure by.".to_owned()),
        Some(each) => {
            let wait = |stage: &Stage| {
                run.timer(stage)
                    .map(|(_, until)| time::seconds_until(until, now))
                    .or(run.wait_seconds(stage))
                    .unwrap_or(0)
            };
            let seconds = left
                .iter()
                .map(|stage| (waiting(stage).len() as i64 * each).saturating_add(wait(stage)))
                .fold(0, i64::saturating_add);
            (
                Some(time::whole(time::after(now, seconds))),
                format!(
                    "Each wave is a stage. At most: one cluster at a time, {} each, and the timed waits.",
                    time::span(TimeDelta::seconds(each))
                ),
            )
        }
    };
    Some(Forecast { waves, eta, basis })
}

pub fn page(moment: Moment, reference: &RolloutRef) -> Page {
    let analysis = Analysis::of(moment, reference).ok();
    let Some((analysis, run)) = analysis.as_ref().and_then(|analysis| Some((analysis, analysis.family.run()?))) else {
        return Page::titled(Line::faint(format!("{reference} has no staged update run")));
    };
    let report = super::targets::report(analysis);
    let mut page = Page::titled(
        Line::of(Tone::Strong, format!("{} {}", run.kind(), run.meta.name))
            .and(Tone::Faint, format!("  {:?}", run.state())),
    );
    page.head.push(
        look::phase_label(report.summary.phase)
            .and(Tone::Plain, format!("  {}", look::reason(&report.summary, moment.now))),
    );
    page.object = Some((run.kind(), run.meta.key()));
    for stage in &run.status.stages {
        let state = if holds(&stage.conditions, "Succeeded") {
            "done"
        } else if stage.start_time.is_some() || stage.pending_approval().is_some() {
            "under way"
        } else {
            "to come"
        };
        page.heading(format!("Stage {}: {}, {state}", stage.name, text::count(stage.clusters.len(), "cluster")));
        page.columns(&[]);
        stage.before.iter().for_each(|each| page.cells(task(run, stage, each, moment.now)));
        for cluster in &stage.clusters {
            let binding = analysis
                .decision
                .slots
                .iter()
                .find(|slot| *slot.cluster() == cluster.cluster_name && slot.role != Role::Leaving);
            match binding.and_then(|slot| report.targets().find(|target| target.id == *slot.name())) {
                Some(target) => {
                    let progress = if cluster.conditions.get("Started").is_some() {
                        report::target_state(target, moment.now)
                    } else {
                        Line::faint("· not started")
                    };
                    page.link(
                        Link::Within(reference.clone(), Part::Target(target.id.clone())),
                        vec![Line::plain(&target.name), progress],
                    );
                }
                None => page.cells(vec![Line::plain(&cluster.cluster_name), Line::of(Tone::Warning, "? no binding")]),
            }
        }
        stage.after.iter().for_each(|each| page.cells(task(run, stage, each, moment.now)));
    }
    parts::conditions(&mut page, &run.status.conditions, Some(run.meta.generation), "", moment.now);
    page
}

fn task(run: &UpdateRun, stage: &Stage, task: &StageTask, now: Time) -> Vec<Line> {
    let is_timer = task.task == "TimedWait";
    let state = match run.timer(stage) {
        _ if task.is_done() => Line::of(Tone::Good, "✓ passed"),
        Some((since, until)) if is_timer => Line::of(Tone::Warning, "◔ ")
            .then(look::timer_bar(since, until, now))
            .and(Tone::Warning, format!(" {}", time::countdown(until, now))),
        _ if holds(&task.conditions, "ApprovalRequestCreated") => {
            Line::of(Tone::Accent, format!("◔ waiting for {}", task.approval_request_name))
        }
        _ => Line::faint(format!(
            "· {}",
            run.wait_seconds(stage)
                .filter(|_| is_timer)
                .and_then(TimeDelta::try_seconds)
                .map_or("to come".to_owned(), time::span)
        )),
    };
    vec![Line::faint(if is_timer { "timed wait" } else { "approval" }), state]
}

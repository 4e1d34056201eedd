//! The page of a staged update run: its stages, waits and approvals.

use chrono::TimeDelta;

use super::analysis::Analysis;
use crate::{
    api::{RolloutRef, Time, kubefleet::staged::*, text, time},
    page::{Line, Link, Page, Part, Tone, parts},
    rollout::{
        Moment,
        wording::{look, report},
    },
    systems::kubefleet::decide::rolling_update::Role,
};

pub fn page(moment: Moment, reference: &RolloutRef) -> Page {
    let analysis = Analysis::of(moment, reference).ok();
    let Some((analysis, run)) = analysis.as_ref().and_then(|analysis| Some((analysis, analysis.family.run()?))) else {
        return Page::titled(Line::faint(format!("{reference} has no staged update run")));
    };
    let report = super::targets::of(analysis);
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

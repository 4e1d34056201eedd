//! The stages of a staged update run, with the approvals and timed waits between them.

use super::analysis::Analysis;
use crate::{
    api::{
        kubefleet::staged::{self, StageTask, UpdateRun, holds},
        text,
    },
    page::{Line, Page},
    rollout::{Gate, GateState, Outcome, Stage, wording},
};

pub fn of(analysis: &Analysis) -> Vec<Stage> {
    let Some(run) = analysis.family.run().filter(|_| analysis.family.placement.is_external()) else {
        return Vec::new();
    };
    let stage = |stage: &staged::Stage| {
        let gates = |tasks: &[StageTask]| tasks.iter().map(|task| gate(run, stage, task)).collect();
        let outcome = match holds(&stage.conditions, "Succeeded") {
            true => Outcome::Passed,
            false if stage.start_time.is_some() || stage.pending_approval().is_some() => Outcome::Underway,
            false => Outcome::NotReached,
        };
        let clusters = stage.clusters.iter().map(|cluster| cluster.cluster_name.clone()).collect();
        Stage { name: stage.name.clone(), outcome, before: gates(&stage.before), clusters, after: gates(&stage.after) }
    };
    run.status.stages.iter().map(stage).collect()
}

fn gate(run: &UpdateRun, stage: &staged::Stage, task: &StageTask) -> Gate {
    let is_timer = task.task == "TimedWait";
    let state = match run.timer(stage) {
        _ if task.is_done() => GateState::Passed,
        Some((since, until)) if is_timer => GateState::Timer { since, until },
        _ if holds(&task.conditions, "ApprovalRequestCreated") => {
            GateState::AwaitsApproval { since: task.conditions.last_transition() }
        }
        _ => GateState::ToCome,
    };
    Gate { wait_seconds: is_timer.then(|| run.wait_seconds(stage).unwrap_or(0)), state }
}

/// The run's own object: its state and conditions.
pub fn page(analysis: &Analysis) -> Option<Page> {
    let run = analysis.family.run()?;
    let mut page = Page::titled(Line::plain(format!("{} {}, in state {:?}", run.kind(), run.meta.name, run.state())));
    page.object = Some((run.kind(), run.meta.key()));
    for stage in of(analysis) {
        page.heading(wording::targets::stage_title(&stage));
        page.columns(&[]);
        let gate = |gate| wording::targets::gate(gate, analysis.moment.now).into();
        let clusters = vec![Line::plain("clusters"), Line::plain(text::some_of(&stage.clusters, 50))];
        stage
            .before
            .iter()
            .map(gate)
            .chain([clusters])
            .chain(stage.after.iter().map(gate))
            .for_each(|cells| page.cells(cells));
    }
    page.heading("Conditions");
    crate::page::parts::conditions(
        &mut page,
        &run.status.conditions,
        Some(run.meta.generation),
        "",
        analysis.moment.now,
    );
    Some(page)
}

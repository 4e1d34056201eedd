//! The stages of a staged update run that are still to come, and when it will end.

use chrono::TimeDelta;

use super::{analysis::Analysis, pace::Pace};
use crate::{
    api::{kubefleet::staged::*, time},
    rollout::{Forecast, Phase, Wave},
};

pub fn of(analysis: &Analysis) -> Option<Forecast> {
    let run = analysis.family.run().filter(|run| !run.is_over())?;
    let now = analysis.moment.now;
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

//! `rollscope step --wait`.

use std::{collections::BTreeSet, time::Duration};

use tokio::time::Instant;

use crate::{
    actions::waves::{self, Readiness, Tolerance},
    api::{Name, Problem, RolloutRef},
    cli::{exit_status::ExitStatus, globals::Globals, output},
    observe::{Follower, SETTLE, Sight, Steady},
    rollout::{Next, Phase, Report},
    state::Scope,
};

fn readiness(report: &Report, moves: &[Name], tolerance: &Tolerance) -> Readiness {
    let running: BTreeSet<_> =
        report.present().filter(|target| target.updated).map(|target| target.name.clone()).collect();
    // A pod that is stepped may be replaced by one of another name.
    let stepped = moves.iter().filter(|_| report.summary.rollout.kind.targets_clusters());
    let given = running.iter().chain(stepped).cloned().collect();
    // A step of a staged run is an approval, and lasts until the run needs a person again.
    let is_running = !report.stages.is_empty()
        && matches!(report.summary.phase, Phase::Progressing | Phase::Waiting)
        && !matches!(report.summary.next, Next::Person(_));
    match waves::readiness(report, &given, &running, tolerance) {
        Readiness::Ready if is_running => Readiness::Busy("the run".to_owned()),
        readiness => readiness,
    }
}

pub async fn run(
    globals: &Globals,
    rollout: &RolloutRef,
    moves: Vec<Name>,
    patience: Duration,
    tolerance: &Tolerance,
) -> Result<ExitStatus, Problem> {
    let source = globals.source().await?;
    let deadline = Instant::now() + patience;
    let mut follower = Follower::start(globals.sources(&source), Scope::One(rollout.clone()));
    let mut steady = Steady::default();
    loop {
        let is_fresh = follower.look().await == Sight::Fresh;
        let present = if is_fresh {
            readiness(&follower.report(rollout), &moves, tolerance)
        } else {
            Readiness::Busy("the server".to_owned())
        };
        let held_for = steady.held_for(present.clone(), Instant::now());
        let (status, words) = match present {
            Readiness::Busy(what) if Instant::now() >= deadline => {
                (ExitStatus::TimedOut, format!("timed out while waiting for {what}"))
            }
            Readiness::Busy(what) => {
                if is_fresh && held_for.is_zero() {
                    output::remark(&format!("Waiting for {what}"));
                }
                continue;
            }
            _ if held_for < SETTLE => continue,
            Readiness::Ready => (ExitStatus::Done, "Every updated target is ready.".to_owned()),
            Readiness::Failed(why) => (ExitStatus::Stuck, why),
            Readiness::Unknown(why) => (ExitStatus::NeedsPerson, why),
        };
        output::remark(&words);
        return Ok(status);
    }
}

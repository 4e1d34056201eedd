//! `rollscope step --wait`.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use crate::{
    actions::waves::{self, Readiness},
    api::{Name, Problem, RolloutRef},
    cli::{globals::Globals, output, status::Status},
    observe::{Health, Observer},
    rollout::{Next, Phase},
    state::Scope,
    systems,
};

/// An answer must hold this long, which rides out a watch cache that has yet to show the step.
const SETTLE: Duration = Duration::from_secs(2);

pub async fn run(
    globals: &Globals,
    rollout: &RolloutRef,
    moves: Vec<Name>,
    patience: Duration,
) -> Result<Status, Problem> {
    let (source, deadline) = (globals.source().await?, Instant::now() + patience);
    let mut observer = Observer::start(source.reader, source.clock, Scope::One(rollout.clone()), globals.stuck_after());
    let (stepped, mut last) = (moves.into_iter().collect(), (Readiness::Busy(String::new()), Instant::now()));
    loop {
        let _ = timeout(Duration::from_millis(250), observer.advance()).await;
        let report = systems::of(rollout).report(observer.moment(), rollout);
        // A step of a staged run is an approval, and lasts until the run needs a person again.
        let is_running = !report.stages.is_empty()
            && matches!(report.summary.phase, Phase::Progressing | Phase::Waiting)
            && !matches!(report.summary.next, Next::Person(_));
        let readiness = match waves::readiness(&report, &stepped) {
            _ if observer.health() != Health::Current => Readiness::Busy("the server".to_owned()),
            Readiness::Ready if is_running => Readiness::Busy("the run".to_owned()),
            readiness => readiness,
        };
        if readiness != last.0 {
            if let (Readiness::Busy(what), Health::Current) = (&readiness, observer.health()) {
                output::remark(&format!("Waiting for {what}"));
            }
            last = (readiness, Instant::now());
        }
        let (status, words) = match &last.0 {
            Readiness::Busy(what) if Instant::now() >= deadline => {
                (Status::TimedOut, format!("timed out while waiting for {what}"))
            }
            Readiness::Busy(_) => continue,
            _ if last.1.elapsed() < SETTLE => continue,
            Readiness::Ready => (Status::Done, "Every updated target is ready.".to_owned()),
            Readiness::Failed(why) => (Status::Stuck, why.clone()),
            Readiness::Unknown(why) => (Status::NeedsPerson, why.clone()),
        };
        output::remark(&words);
        return Ok(status);
    }
}

//! `rollscope wait`.

mod judge;

use std::time::Duration;

use judge::{Judge, Ruling};
use tokio::time::{Instant, timeout, timeout_at};

use super::{globals::Globals, output, source::Source, status::Status, values::duration};
use crate::{
    api::{Problem, RolloutRef, Time, command, next_step},
    cluster::Freshness,
    observe,
    observe::{Health, Observer},
    rollout::{
        Code, Moment, Phase, Severity, Summary,
        wording::{look, why},
    },
    state::Scope,
    systems,
    ui::Origin,
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "REF")]
    rollout: String,
    /// Give up after this long
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    timeout: Duration,
}

/// Allowed past the timeout for a first reading and for a verdict to settle, so that a short one still gets an answer.
const GRACE: Duration = Duration::from_secs(10);

pub async fn run(globals: &Globals, args: Args) -> Result<Status, Problem> {
    let source = globals.source().await?;
    let deadline = Instant::now() + args.timeout;
    let waiting = async {
        let rollout = globals.find(&*source.reader, &args.rollout, source.clock.now()).await?;
        follow(&source, &rollout, globals.stuck_after(), deadline).await
    };
    let ended = timeout_at(deadline + GRACE, waiting).await;
    ended.unwrap_or_else(|_| Ok(timed_out("the server has given no settled answer")))
}

async fn follow(source: &Source, rollout: &RolloutRef, stuck_after: i64, deadline: Instant) -> Result<Status, Problem> {
    let is_live = source.origin == Origin::Live;
    let mut judge = Judge::new(source.clock.now(), deadline);
    let mut observer =
        Observer::start(source.reader.clone(), source.clock.clone(), Scope::One(rollout.clone()), stuck_after);
    let mut said = String::new();
    loop {
        let _ = timeout(Duration::from_millis(250), observer.advance()).await;
        let (now, health) = (observer.clock.now(), observer.health());
        if health == Health::Loading {
            continue;
        }
        let summary = current(&observer, rollout)?;
        if std::mem::replace(&mut said, progress(summary, &health)) != said {
            output::remark(said.trim_end_matches([' ', ':']));
        }
        let fresh = Some(summary).filter(|_| health == Health::Current);
        let ruling = if is_live {
            judge.hear(fresh, Instant::now())
        } else {
            fresh.and_then(|summary| judge.verdict(summary)).map_or(Ruling::Waiting, Ruling::Reached)
        };
        match ruling {
            Ruling::Settling => continue,
            // Success is the one answer that a lagging cache must not give.
            Ruling::Reached(Status::Done) => {
                if judge.verdict(&read_consistently(source, &observer, rollout).await) == Some(Status::Done) {
                    return Ok(passed(summary));
                }
            }
            Ruling::Reached(status) => {
                output::remark(&unmet(summary, now));
                summary.causes.iter().take(1).for_each(|cause| output::remark(&format!("  next: {}", cause.next)));
                return Ok(status);
            }
            Ruling::Waiting => {}
        }
        if !is_live || Instant::now() >= deadline {
            return Ok(timed_out(&fresh.map_or(said, |summary| unmet(summary, now))));
        }
    }
}

/// Waiting cannot help a rollout that is gone, or one that we may not read.
fn current<'a>(observer: &'a Observer, rollout: &RolloutRef) -> Result<&'a Summary, Problem> {
    let deleted = || {
        Problem::new(
            format!("{rollout} has been deleted"),
            next_step!["list what is there with ", command!("rollscope get")],
        )
    };
    let summary = observer.summaries().get(rollout).ok_or_else(deleted)?;
    match summary.causes.iter().find(|cause| summary.phase == Phase::Unknown && cause.code == Code::Forbidden) {
        Some(cause) => Err(Problem::new(&cause.title, &cause.next)),
        None => Ok(summary),
    }
}

async fn read_consistently(source: &Source, observer: &Observer, rollout: &RolloutRef) -> Summary {
    let state = observe::load(&*source.reader, observer.scope(), Freshness::Consistent, source.clock.now()).await;
    systems::of(rollout).report(Moment { state: &state, ..observer.moment() }, rollout).summary
}

fn progress(summary: &Summary, health: &Health) -> String {
    let Summary { rollout, phase, counts, unobserved, reason, .. } = summary;
    match health {
        Health::Stale { failure, .. } => format!("{rollout}: no fresh data: {failure}"),
        _ => {
            format!("{rollout} {} {}: {}", phase.word(), look::fraction(*counts), unobserved.as_ref().unwrap_or(reason))
        }
    }
}

fn unmet(summary: &Summary, now: Time) -> String {
    let behind = summary.unobserved.as_ref().map(|what| format!(" Its status is behind: {what}.")).unwrap_or_default();
    format!("{} {} done.{behind}", why::sentence(summary, now), look::fraction(summary.counts))
}

fn passed(summary: &Summary) -> Status {
    for cause in summary.causes.iter().filter(|cause| cause.severity <= Severity::Warning) {
        output::remark(&format!("warning: {}", cause.title));
    }
    Status::Done
}

fn timed_out(unmet: &str) -> Status {
    output::remark(&format!("timed out: {unmet}"));
    Status::TimedOut
}

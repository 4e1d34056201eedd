//! `rollscope wait`.

use std::time::Duration;

use super::{
    Status,
    globals::{Globals, duration},
    output,
};
use crate::{
    api::{Problem, RolloutRef, Time, time},
    explain::{
        page::{look, why},
        report::{Next, Phase, Severity, Summary},
    },
    observe::{self, Health, Observer},
    state::Scope,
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

/// An edit to a selected resource leaves no trace on the hub until its controller has looked at it.
/// A verdict must therefore hold this long, which also rides out a stale watch cache.
const SETTLE: Duration = Duration::from_secs(2);
/// For a stuck rollout that may be about to mend itself: a fix has just been applied, or a Work has
/// come before the one that brings its namespace.
const LONG_SETTLE: Duration = Duration::from_secs(30);

fn verdict(summary: &Summary, began: Time) -> Option<Status> {
    // An edit from long before this wait may have been undone. One from about its start is what it is waiting for.
    let edit_is_lost = summary
        .causes
        .iter()
        .any(|cause| cause.code == "edit-unsnapshotted" && cause.since > Some(time::after(began, -300)));
    match summary.phase {
        Phase::Paused => Some(Status::NeedsPerson),
        Phase::Waiting if summary.next == Next::Person => Some(Status::NeedsPerson),
        Phase::Complete if summary.unobserved.is_none() && !edit_is_lost => Some(Status::Done),
        Phase::Stuck => Some(Status::Stuck),
        _ => None,
    }
}

fn unmet(summary: &Summary, now: Time) -> String {
    let behind = summary.unobserved.as_ref().map(|what| format!(" Its status is behind: {what}.")).unwrap_or_default();
    format!("{} {} done.{behind}", why::sentence(summary, now), look::fraction(summary.counts))
}

pub async fn run(globals: &Globals, args: Args) -> Result<Status, Problem> {
    let deadline = tokio::time::Instant::now() + args.timeout;
    let source = globals.source().await?;
    let rollout = globals.find(&*source.reader, &args.rollout, source.clock.now()).await?;
    let began = source.clock.now();
    let is_live = source.origin == Origin::Live;
    let scope = Scope::One(rollout.clone());
    let mut observer =
        Observer::start(source.reader.clone(), source.clock.clone(), scope.clone(), globals.stuck_after());
    let (mut said, mut holding) = (String::new(), None::<(Status, tokio::time::Instant)>);
    loop {
        let _ = tokio::time::timeout(Duration::from_millis(250), observer.advance()).await;
        let (now, health) = (observer.clock.now(), observer.health());
        if health == Health::Loading && tokio::time::Instant::now() < deadline + SETTLE * 5 {
            continue;
        }
        let Some(summary) = current(&observer, &rollout, &health)? else {
            return Ok(timed_out("the server has not answered"));
        };
        let progress = match &health {
            Health::Stale { failure, .. } => format!("{rollout}: no fresh data: {failure}"),
            _ => format!(
                "{rollout} {} {}: {}",
                summary.phase.word(),
                look::fraction(summary.counts),
                summary.unobserved.as_ref().unwrap_or(&summary.reason)
            ),
        };
        if std::mem::replace(&mut said, progress) != said {
            output::remark(said.trim_end_matches([' ', ':']));
        }
        let status = verdict(summary, began).filter(|_| health == Health::Current);
        holding = status
            .map(|status| holding.filter(|(held, _)| *held == status).unwrap_or((status, tokio::time::Instant::now())));
        let racing = status == Some(Status::Stuck)
            && (summary.unobserved.is_some()
                || summary.causes.first().is_some_and(|cause| cause.code == "namespace-missing"));
        let settle = if racing && tokio::time::Instant::now() < deadline { LONG_SETTLE } else { SETTLE };
        match holding {
            Some((status, since)) if !is_live || since.elapsed() >= settle => {
                if status != Status::Done {
                    output::remark(&unmet(summary, now));
                    summary.causes.iter().take(1).for_each(|cause| output::remark(&format!("  next: {}", cause.next)));
                    return Ok(status);
                }
                // Success is the one answer that a lagging cache must not give.
                let state = observe::load(&*source.reader, &scope, crate::cluster::Freshness::Consistent, now).await;
                let moment = crate::explain::Moment { state: &state, ..observer.moment() };
                if verdict(&crate::explain::system(&rollout).report(moment, &rollout).summary, began)
                    == Some(Status::Done)
                {
                    summary
                        .causes
                        .iter()
                        .filter(|cause| cause.severity <= Severity::Warning)
                        .for_each(|cause| output::remark(&format!("warning: {}", cause.title)));
                    return Ok(status);
                }
                holding = None;
            }
            Some(_) => continue,
            None => {}
        }
        if !is_live || tokio::time::Instant::now() >= deadline {
            return Ok(timed_out(&if health == Health::Current { unmet(summary, now) } else { said }));
        }
    }
}

fn timed_out(unmet: &str) -> Status {
    output::remark(&format!("timed out: {unmet}"));
    Status::TimedOut
}

/// Waiting cannot help a rollout that is gone, or one that we may not read.
fn current<'a>(observer: &'a Observer, rollout: &RolloutRef, health: &Health) -> Result<Option<&'a Summary>, Problem> {
    let Some(summary) = observer.summaries().get(rollout) else {
        return if *health == Health::Loading {
            Ok(None)
        } else {
            Err(Problem::new(format!("{rollout} has been deleted"), "list what is there with `rollscope get`"))
        };
    };
    match summary.causes.iter().find(|cause| summary.phase == Phase::Unknown && cause.code == "forbidden") {
        Some(cause) => Err(Problem::new(&cause.title, &cause.next)),
        None => Ok(Some(summary)),
    }
}

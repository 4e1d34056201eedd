//! `rollscope wait`.

mod judge;
mod pulse;
pub mod stepped;

use std::time::Duration;

use judge::{Judge, Ruling};
use pulse::Pulse;
use tokio::time::{Instant, timeout_at};

use super::{
    exit_status::ExitStatus,
    globals::Globals,
    output,
    source::Source,
    values::{UnknownHealth, duration},
};
use crate::{
    api::{Problem, RolloutRef, Time, command, next_step},
    observe,
    observe::{Follower, Observer, Sight, Sources},
    rollout::{
        Cause, Code, Moment, Phase, Severity, Summary,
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
    #[command(flatten)]
    health: UnknownHealth,
}

impl Args {
    /// With the defaults.
    pub fn for_rollout(rollout: String, health: UnknownHealth) -> Self {
        Self { rollout, timeout: Duration::from_secs(600), health }
    }
}

/// Allowed past the timeout, so that the last reading can be reported.
const GRACE: Duration = Duration::from_secs(1);
/// `--timeout 0s` asks for the verdict as it stands, and that may take this long to read.
const FIRST_READING: Duration = Duration::from_secs(10);

pub async fn run(globals: &Globals, args: Args) -> Result<ExitStatus, Problem> {
    let source = globals.source().await?;
    let deadline = Instant::now() + args.timeout;
    let waiting = async {
        let rollout = globals.find(&*source.reader, &args.rollout, source.clock.now()).await?;
        let judge = Judge::new(source.clock.now(), deadline, args.health.is_accepted);
        follow(&source, globals.sources(&source), &rollout, judge).await
    };
    let ended = timeout_at(deadline + if args.timeout.is_zero() { FIRST_READING } else { GRACE }, waiting).await;
    ended.unwrap_or_else(|_| Ok(timed_out("the server has given no settled answer")))
}

async fn follow(
    source: &Source,
    sources: Sources,
    rollout: &RolloutRef,
    mut judge: Judge,
) -> Result<ExitStatus, Problem> {
    let is_live = source.origin == Origin::Live;
    let mut follower = Follower::start(sources, Scope::One(rollout.clone()));
    let mut pulse = Pulse::default();
    let mut said = String::new();
    loop {
        let sight = follower.look().await;
        let observer = &follower.observer;
        let now = observer.clock.now();
        if sight == Sight::Loading || (observer.is_fetching() && !is_live) {
            continue;
        }
        let summary = current(observer, rollout)?;
        if std::mem::replace(&mut said, progress(summary, &sight)) != said {
            output::remark(said.trim_end_matches([' ', ':']));
        }
        let fresh = if sight == Sight::Fresh { Some(summary) } else { None };
        let ruling = if is_live {
            judge.rule_on(fresh, Instant::now())
        } else {
            fresh.and_then(|summary| judge.verdict(summary)).map_or(Ruling::Waiting, Ruling::Reached)
        };
        if !observer.is_fetching() {
            pulse.observe(systems::of(rollout).sign_of_controller(observer.state(), rollout), Instant::now());
        }
        let unread = if is_live { summary.causes.iter().find(|cause| cause.code == Code::NotChecked) } else { None };
        match ruling {
            Ruling::Settling => continue,
            // An edit that cannot be seen leaves no trace either while the controller is down.
            Ruling::Reached(ExitStatus::Done) if unread.is_some() && !pulse.has_beaten() => {
                if pulse.is_overdue(Instant::now()) || Instant::now() >= judge.deadline {
                    unread.inspect(|cause| output::remark(&format!("{rollout} looks complete, but {}.", cause.title)));
                    output::remark("Nothing shows that the hub's controller is running, so that is not known.");
                    output::remark(
                        "  next: check the controller, or ask for the right to read those objects or its Lease",
                    );
                    return Ok(ExitStatus::NeedsPerson);
                }
                continue;
            }
            // Success is the one answer that a lagging cache must not give.
            Ruling::Reached(ExitStatus::Done) => {
                let confirmed = read_consistently(observer, rollout).await;
                if judge.verdict(&confirmed) == Some(ExitStatus::Done) {
                    return Ok(passed(&confirmed));
                }
            }
            Ruling::Reached(status) => {
                output::remark(&unmet(summary, now));
                summary.causes.iter().take(1).for_each(|cause| output::remark(&format!("  next: {}", cause.next)));
                return Ok(status);
            }
            Ruling::Waiting => {}
        }
        if !is_live || Instant::now() >= judge.deadline {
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
    let is_final = |cause: &&Cause| match cause.code {
        Code::Forbidden => summary.counts.is_none() || summary.phase == Phase::Unknown,
        code => matches!(code, Code::Leftovers | Code::KarmadaTemplate),
    };
    match summary.causes.iter().find(is_final) {
        Some(cause) => Err(Problem::new(&cause.title, &cause.next)),
        None => Ok(summary),
    }
}

async fn read_consistently(observer: &Observer, rollout: &RolloutRef) -> Summary {
    let Moment { now, stuck_after, state } = observer.moment();
    let state = observe::load_afresh(observer.sources(), observer.scope(), &state.watched(), now).await;
    systems::of(rollout).report(Moment { state: &state, now, stuck_after }, rollout).summary
}

fn progress(summary: &Summary, sight: &Sight) -> String {
    let Summary { rollout, phase, counts, unobserved, reason, .. } = summary;
    match sight {
        Sight::Stale(failure) => format!("{rollout}: no fresh data: {failure}"),
        _ => {
            let what = unobserved.as_ref().filter(|_| !matches!(phase, Phase::Paused | Phase::Stuck)).unwrap_or(reason);
            format!("{rollout} {} {}: {what}", phase.word(), look::fraction(*counts))
        }
    }
}

fn unmet(summary: &Summary, now: Time) -> String {
    let behind = summary.unobserved.as_ref().map(|what| format!(" Its status is behind: {what}.")).unwrap_or_default();
    format!("{} {} done.{behind}", why::sentence(summary, now), look::fraction(summary.counts))
}

fn passed(summary: &Summary) -> ExitStatus {
    for cause in
        summary.causes.iter().filter(|cause| cause.severity <= Severity::Warning || cause.code == Code::NotChecked)
    {
        output::remark(&format!("warning: {}", cause.title));
    }
    ExitStatus::Done
}

fn timed_out(unmet: &str) -> ExitStatus {
    output::remark(&format!("timed out: {unmet}"));
    ExitStatus::TimedOut
}

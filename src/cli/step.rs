//! `rollscope step`.

use std::time::Duration;

use serde_json::json;

use super::{
    act,
    exit_status::ExitStatus,
    globals::Globals,
    output,
    output::Format,
    values::{UnknownHealth, duration},
    wait,
};
use crate::{
    actions::{Interruption, Requester, StepUntil, Stop},
    api::{LabelSelector, Name, Problem, command, next_step},
    cluster::Freshness,
    page::{Line, Page},
    rollout::{Action, StepSize},
    state::Scope,
};

#[derive(clap::Args)]
#[group(id = "stepping")]
pub struct Args {
    #[command(flatten)]
    common: act::Args,
    /// Move as many as the saved budget allows, not just one
    #[arg(long, group = "reach")]
    wave: bool,
    /// Move this cluster, if the saved budget allows. With --force, whatever the budget
    #[arg(long, group = "reach", value_name = "NAME")]
    cluster: Option<String>,
    /// Go wave by wave through every target that does not match, and stop early at a failure or new drift
    #[arg(long, group = "reach", value_name = "SELECTOR")]
    until: Option<LabelSelector>,
    /// Then wait until what was stepped is ready: exits 0, or 3 stuck, 4 timed out, 5 unknown
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
    /// With --wait, give up after this long
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration, requires = "wait")]
    timeout: Duration,
    #[command(flatten)]
    health: UnknownHealth,
}

pub async fn run(globals: &Globals, args: Args) -> Result<ExitStatus, Problem> {
    let size = match (args.until.clone(), &args.cluster) {
        (Some(selector), _) => return step_until(globals, args, selector).await,
        (_, Some(cluster)) if args.common.consent.force => StepSize::Forced(vec![cluster.as_str().into()]),
        (_, Some(cluster)) => StepSize::Only(vec![cluster.as_str().into()]),
        _ if args.wave => StepSize::Wave,
        _ => StepSize::One,
    };
    let (rollout, moves) = act::run(globals, args.common, Action::Step(size)).await?;
    if !args.wait {
        return Ok(ExitStatus::Done);
    }
    wait::stepped::run(globals, &rollout, moves, args.timeout, &args.health.tolerance()).await
}

async fn step_until(globals: &Globals, args: Args, selector: LabelSelector) -> Result<ExitStatus, Problem> {
    let act::Args { rollout: typed, dry_run, consent } = args.common;
    let (source, operator) = globals.source_and_operator(!dry_run.is_set()).await?;
    let scope = Scope::One(globals.find(&*source.reader, &typed, source.clock.now()).await?);
    let loaded = globals.load(source, scope, Freshness::Cached).await?.with_evidence().await;
    let rollout = loaded.rollouts.first().cloned().ok_or_else(|| {
        Problem::new(
            format!("{typed} has been deleted"),
            next_step!["list what is there with ", command!("rollscope get")],
        )
    })?;
    let breakpoint = StepUntil { rollout: rollout.clone(), selector, tolerance: args.health.tolerance() };
    let report = loaded.report(&rollout);
    let waits_for = breakpoint.waits_for(loaded.moment(), &report);
    let targets = breakpoint.targets(&report, waits_for.is_some())?;
    let conclude = |summary: String, targets: Vec<Name>| match globals.format() {
        Format::Table => output::pages([Page::titled(Line::plain(summary))]),
        format => {
            let item = json!({ "ref": rollout, "summary": summary, "dryRun": operator.is_none(), "moves": targets });
            output::document(format, &output::envelope(loaded.source.clock.now(), [item]))
        }
    };
    let Some(operator) = &operator else {
        let summary = match waits_for {
            Some(what) => {
                format!("Would wait for the controller, and then step each target before the breakpoint: {what}")
            }
            None => format!("Would step {}", breakpoint.describe(&targets)),
        };
        return conclude(summary, targets).map(|()| ExitStatus::Done);
    };
    let operator = operator.under(Requester::naming(consent.revision));
    let patience = if args.wait { args.timeout } else { Duration::MAX };
    let Ok(ended) = tokio::time::timeout(patience, breakpoint.run(&operator)).await else {
        output::remark(&format!("timed out before the breakpoint; {rollout} is still paused"));
        return Ok(ExitStatus::TimedOut);
    };
    match ended? {
        (targets, Stop::Reached(words)) => conclude(format!("Stopped: {words}"), targets).map(|()| ExitStatus::Done),
        (_, Stop::Interrupted(interruption, words)) if args.wait => {
            output::remark(&format!("stopped early: {words}; {rollout} is still paused"));
            Ok(match interruption {
                Interruption::Stuck => ExitStatus::Stuck,
                Interruption::NeedsPerson => ExitStatus::NeedsPerson,
            })
        }
        (_, Stop::Interrupted(_, words)) => Err(Problem::new(
            format!("stopped early: {words}"),
            next_step!["it is still paused; see ", command!("rollscope why {}", rollout)],
        )),
    }
}

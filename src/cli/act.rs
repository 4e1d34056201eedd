//! The actions on one rollout: `pause`, `step`, `resume`, `approve`, `start` and `undo`.

use std::{
    io::{IsTerminal, stdin},
    time::Duration,
};

use serde_json::{Value, json};

use super::values::DryRunFlag;
use super::{
    globals::Globals,
    output,
    output::Format,
    status::Status,
    values::{MemberContexts, duration},
    wait,
};
use crate::{
    actions::{Mandate, Outcome, StepUntil, Stop},
    api::{LabelSelector, Name, Problem, RolloutRef, Time, command, next_step},
    cluster::{Freshness, Reader},
    observe,
    page::{Line, Page, Tone},
    rollout::{Action, FieldChange, Moment, Proposal, StepSize, Versions, wording},
    state::Scope,
};

#[derive(clap::Args)]
#[group(id = "action")]
struct Common {
    #[arg(value_name = "REF")]
    rollout: String,
    #[command(flatten)]
    dry_run: DryRunFlag,
}

#[derive(clap::Args)]
#[group(id = "going-on")]
pub struct Args {
    #[command(flatten)]
    common: Common,
    /// Go on without asking, although the latest revision is failing
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub struct Start {
    #[command(flatten)]
    common: Common,
    /// The staged update strategy that gives the run its stages
    #[arg(long, value_name = "NAME")]
    strategy: String,
    /// The resource snapshot to ship [default: what is on the hub now]
    #[arg(long, value_name = "N")]
    revision: Option<u64>,
}

#[derive(clap::Args)]
pub struct Step {
    #[command(flatten)]
    common: Args,
    /// Move as many as the saved budget allows, not just one
    #[arg(long, group = "reach")]
    wave: bool,
    /// Move this cluster, if the saved budget allows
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
}

#[derive(clap::Args)]
pub struct Undo {
    #[command(flatten)]
    common: Common,
    /// [default: the newest earlier one that a ready target runs]
    #[arg(long, value_name = "N")]
    to_revision: Option<u64>,
    /// Also delete the objects that were added since
    #[arg(long)]
    prune: bool,
    /// Then wait as `rollscope wait` does, and exit as it would
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
    #[command(flatten)]
    pub members: MemberContexts,
}

pub async fn undo(globals: &Globals, args: Undo) -> Result<Status, Problem> {
    let waiting = args.wait.then(|| wait::Args::for_rollout(args.common.rollout.clone()));
    run(globals, Args { common: args.common, force: false }, Action::Undo { to: args.to_revision, prune: args.prune })
        .await?;
    match waiting {
        Some(waiting) => wait::run(globals, waiting).await,
        None => Ok(Status::Done),
    }
}

pub async fn start(globals: &Globals, args: Start) -> Result<(), Problem> {
    let action = Action::Start { strategy: args.strategy.into(), revision: args.revision };
    run(globals, Args { common: args.common, force: false }, action).await.map(drop)
}

pub async fn step(globals: &Globals, args: Step) -> Result<Status, Problem> {
    let size = match (args.until, args.cluster) {
        (Some(selector), _) => return step_until(globals, args.common.common, selector).await.map(|()| Status::Done),
        (_, Some(cluster)) => StepSize::Only(vec![Name::from(cluster)]),
        _ if args.wave => StepSize::Wave,
        _ => StepSize::One,
    };
    let (rollout, moves) = run(globals, args.common, Action::Step(size)).await?;
    if args.wait { wait::stepped::run(globals, &rollout, moves, args.timeout).await } else { Ok(Status::Done) }
}

impl Args {
    pub fn new(rollout: String, dry_run: DryRunFlag, force: bool) -> Self {
        Self { common: Common { rollout, dry_run }, force }
    }
}

/// Returns the rollout, and the targets that were moved.
pub async fn run(
    globals: &Globals,
    Args { common: args, force }: Args,
    action: Action,
) -> Result<(RolloutRef, Vec<Name>), Problem> {
    let (source, operator) = globals.source_and_operator(args.dry_run.needs_writer()).await?;
    let (clock, rollout) = (&source.clock, globals.find(&*source.reader, &args.rollout, source.clock.now()).await?);
    let Some(operator) = operator.as_ref().filter(|_| !args.dry_run.is_set()) else {
        let proposal = source.planner(Mandate::Person).preview(&rollout, &action).await?;
        if let Some(operator) = operator {
            operator.rehearse(&proposal).await?;
        }
        let versions = versions(&*source.reader, &rollout, &proposal, clock.now()).await;
        print(globals, &rollout, (&proposal, &versions), &source.name, None, clock.now())?;
        return Ok((rollout, Vec::new()));
    };
    let outcome = match operator.carry_out(&rollout, action.clone(), None).await? {
        Outcome::Changed(proposal) if proposal.hazard.is_some() => {
            agree(&proposal, &rollout, force)?;
            operator.carry_out(&rollout, action, Some(proposal)).await?
        }
        outcome => outcome,
    };
    match outcome {
        Outcome::Done { proposal, remarks } => {
            let versions = versions(&*operator.cluster.reader, &rollout, &proposal, clock.now()).await;
            print(globals, &rollout, (&proposal, &versions), &source.name, Some(&remarks), clock.now())?;
            Ok((rollout, proposal.moves))
        }
        Outcome::Changed(_) => Err(Problem::new(format!("{rollout} changed, so nothing was written"), "run it again")),
    }
}

/// Asks at the terminal. A script has to say `--force`.
fn agree(proposal: &Proposal, rollout: &RolloutRef, is_forced: bool) -> Result<(), Problem> {
    let (hazard, mut answer) = (proposal.hazard.as_deref().unwrap_or_default(), String::new());
    if !is_forced && stdin().is_terminal() {
        output::remark(&format!("{hazard} {}? [y/N]", proposal.summary));
        stdin().read_line(&mut answer).unwrap_or_default();
    }
    if is_forced || ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        return Ok(());
    }
    let next = next_step!["see ", command!("rollscope why {}", rollout), ", or go on all the same with --force"];
    Err(Problem::new(format!("nothing was written. {}", hazard.trim_end_matches('.')), next))
}

/// They are read only if the proposal names one.
async fn versions(reader: &dyn Reader, rollout: &RolloutRef, proposal: &Proposal, now: Time) -> Versions {
    if !proposal.changes.iter().any(|change| matches!(change, FieldChange::Revision { .. })) {
        return Versions::default();
    }
    let state = observe::load(reader, &Scope::One(rollout.clone()), Freshness::Cached, now).await;
    observe::versions(reader, Moment { state: &state, now, stuck_after: 0 }, rollout).await
}

/// Here and below, `remarks` is `None` for a dry run.
pub fn item(rollout: &RolloutRef, proposal: &Proposal, remarks: Option<&[String]>) -> Value {
    let writes: Vec<_> = proposal.fences.iter().chain(&proposal.writes).chain(&proposal.wake_up).collect();
    json!({ "ref": rollout, "summary": proposal.summary, "dryRun": remarks.is_none(), "moves": proposal.moves, "writes": writes, "notes": ([&proposal.notes[..], &proposal.leaks].concat()), "remarks": remarks.unwrap_or_default() })
}

fn print(
    globals: &Globals,
    rollout: &RolloutRef,
    (proposal, versions): (&Proposal, &Versions),
    context: &str,
    remarks: Option<&[String]>,
    now: Time,
) -> Result<(), Problem> {
    if globals.format() != Format::Table {
        let item = item(rollout, proposal, remarks);
        return output::document(globals.format(), &output::envelope(now, [item]));
    }
    let outcome = match remarks {
        _ if proposal.waits_for.is_some() => "it would wait for that",
        _ if proposal.writes.is_empty() => "nothing to do",
        None => "dry run, nothing written",
        Some(_) => "done",
    };
    let mut page = Page::titled(Line::plain(format!("{} ({context}: {outcome})", proposal.summary)));
    wording::proposal::add(&mut page, proposal, versions, remarks.is_none());
    remarks.into_iter().flatten().for_each(|remark| page.text(Tone::Warning, remark));
    output::pages([page])
}

async fn step_until(globals: &Globals, args: Common, selector: LabelSelector) -> Result<(), Problem> {
    let (source, operator) = globals.source_and_operator(!args.dry_run.is_set()).await?;
    let scope = Scope::One(globals.find(&*source.reader, &args.rollout, source.clock.now()).await?);
    let loaded = globals.load(source, scope, Freshness::Cached).await?.with_evidence().await;
    let rollout = loaded.rollouts.first().cloned().ok_or_else(|| {
        Problem::new(
            format!("{} has been deleted", args.rollout),
            next_step!["list what is there with ", command!("rollscope get")],
        )
    })?;
    let breakpoint = StepUntil { rollout: rollout.clone(), selector, stuck_after: globals.stuck_after() };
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
        return conclude(summary, targets);
    };
    let (targets, stop) = breakpoint.run(operator, |step| output::remark(&step)).await?;
    match stop {
        Stop::Reached(words) => conclude(format!("Stopped: {words}"), targets),
        Stop::Interrupted(words) => Err(Problem::new(
            format!("stopped early: {words}"),
            next_step!["it is still paused; see ", command!("rollscope why {}", rollout)],
        )),
    }
}

//! The actions on one rollout: `pause`, `resume`, `approve`, `start` and `undo`, and what they share with `step`.

use std::io::{IsTerminal, stdin};

use serde_json::{Value, json};

use super::{
    exit_status::ExitStatus,
    globals::Globals,
    output,
    output::Format,
    values::{DryRunFlag, MemberContexts, UnknownHealth},
    wait,
};
use crate::{
    actions::{Outcome, Requester},
    api::{Name, Problem, RolloutRef, Time},
    cluster::{Freshness, Reader},
    observe,
    page::{Line, Page, Tone},
    rollout::{Action, Destination, FieldChange, Moment, Proposal, Versions, wording},
    state::Scope,
};

/// How a script agrees to what a terminal would be asked.
#[derive(Default, clap::Args)]
pub struct Consent {
    /// Go on without asking, although the latest revision is failing
    #[arg(long)]
    pub force: bool,
    /// Ship only this revision, by its number or id, even if it has failed a check or been undone
    #[arg(long, value_name = "N")]
    pub revision: Option<String>,
}

#[derive(clap::Args)]
#[group(id = "going-on")]
pub struct Args {
    #[arg(value_name = "REF")]
    pub rollout: String,
    #[command(flatten)]
    pub dry_run: DryRunFlag,
    #[command(flatten)]
    pub consent: Consent,
}

#[derive(clap::Args)]
pub struct Start {
    #[arg(value_name = "REF")]
    rollout: String,
    #[command(flatten)]
    dry_run: DryRunFlag,
    /// The staged update strategy that gives the run its stages
    #[arg(long, value_name = "NAME")]
    strategy: String,
    /// The resource snapshot to ship, even if it has failed before [default: what is on the hub now]
    #[arg(long, value_name = "N")]
    revision: Option<String>,
}

#[derive(clap::Args)]
pub struct Undo {
    #[arg(value_name = "REF")]
    rollout: String,
    #[command(flatten)]
    dry_run: DryRunFlag,
    /// By its number or id [default: the newest earlier one that was serving and has not failed]
    #[arg(long, value_name = "N")]
    to_revision: Option<String>,
    /// Also delete the objects that the release created. It asks first
    #[arg(long)]
    prune: bool,
    /// Do not ask before pruning, or before changing an override that another rollout has too
    #[arg(long)]
    force: bool,
    /// Then wait as `rollscope wait` does, and exit as it would
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
    #[command(flatten)]
    pub health: UnknownHealth,
    #[command(flatten)]
    pub members: MemberContexts,
}

pub async fn undo(globals: &Globals, args: Undo) -> Result<ExitStatus, Problem> {
    let action =
        Action::Undo { to: args.to_revision.map_or(Destination::LastGood, Destination::Named), prune: args.prune };
    run(globals, Args::new(args.rollout.clone(), args.dry_run, Consent { force: args.force, revision: None }), action)
        .await?;
    if args.wait {
        wait::run(globals, wait::Args::for_rollout(args.rollout, args.health)).await
    } else {
        Ok(ExitStatus::Done)
    }
}

pub async fn start(globals: &Globals, args: Start) -> Result<(), Problem> {
    let action = Action::Start { strategy: args.strategy.into(), revision: args.revision };
    run(globals, Args::new(args.rollout, args.dry_run, Consent::default()), action).await.map(drop)
}

impl Args {
    pub fn new(rollout: String, dry_run: DryRunFlag, consent: Consent) -> Self {
        Self { rollout, dry_run, consent }
    }
}

/// Returns the rollout, and the targets that were moved.
pub async fn run(globals: &Globals, args: Args, action: Action) -> Result<(RolloutRef, Vec<Name>), Problem> {
    let (source, operator) = globals.source_and_operator(args.dry_run.needs_writer()).await?;
    let clock = &source.clock;
    let rollout = globals.find(&*source.reader, &args.rollout, clock.now()).await?;
    let requester = Requester::naming(args.consent.revision);
    let operator = operator.map(|operator| operator.under(requester.clone()));
    let Some(operator) = operator.as_ref().filter(|_| !args.dry_run.is_set()) else {
        let proposal = globals.planner(&source, requester).show(&rollout, &action).await?;
        if let Some(operator) = operator {
            operator.try_writes(&proposal.writes).await?;
        }
        let versions = versions(&*source.reader, &rollout, &proposal, clock.now()).await;
        print(globals, &rollout, (&proposal, &versions), &source.name, None, clock.now())?;
        return Ok((rollout, Vec::new()));
    };
    // A step's answer names versions, and reading those afterwards would add several round trips.
    let read_ahead = async {
        match action {
            Action::Step(_) => Some(read_versions(&*source.reader, &rollout, clock.now()).await),
            _ => None,
        }
    };
    let (outcome, known_versions) = tokio::join!(operator.carry_out(&rollout, action.clone(), None), read_ahead);
    let outcome = match outcome? {
        Outcome::Changed(proposal) if !proposal.objections.is_empty() => {
            agree(&proposal, &rollout, args.consent.force)?;
            operator.carry_out(&rollout, action, Some(proposal)).await?
        }
        outcome => outcome,
    };
    match outcome {
        Outcome::Done { proposal, remarks } => {
            let versions = match known_versions {
                Some(known) if names_versions(&proposal) => known,
                _ => versions(&*operator.cluster.reader, &rollout, &proposal, clock.now()).await,
            };
            print(globals, &rollout, (&proposal, &versions), &source.name, Some(&remarks), clock.now())?;
            Ok((rollout, proposal.moves))
        }
        Outcome::Changed(_) => Err(Problem::new(format!("{rollout} changed, so nothing was written"), "run it again")),
    }
}

/// Asks at the terminal about what `--force` has not agreed to.
fn agree(proposal: &Proposal, rollout: &RolloutRef, is_forced: bool) -> Result<(), Problem> {
    let open: Vec<_> =
        proposal.objections.iter().filter(|objection| !(is_forced && objection.yields_to_force())).collect();
    let Some(first) = open.first() else { return Ok(()) };
    let words = open.iter().map(|objection| objection.words()).collect::<Vec<_>>().join(" ");
    let mut answer = String::new();
    if stdin().is_terminal() {
        output::remark(&format!("{words} {}? [y/N]", proposal.summary));
        stdin().read_line(&mut answer).unwrap_or_default();
    }
    if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        return Ok(());
    }
    Err(Problem::new(format!("nothing was written. {}", words.trim_end_matches('.')), first.next_step(rollout)))
}

/// They are read only if the proposal names one.
async fn versions(reader: &dyn Reader, rollout: &RolloutRef, proposal: &Proposal, now: Time) -> Versions {
    if names_versions(proposal) { read_versions(reader, rollout, now).await } else { Versions::default() }
}

fn names_versions(proposal: &Proposal) -> bool {
    proposal.changes.iter().any(|change| matches!(change, FieldChange::Revision { .. }))
}

async fn read_versions(reader: &dyn Reader, rollout: &RolloutRef, now: Time) -> Versions {
    let state = observe::load(reader, &Scope::One(rollout.clone()), Freshness::Cached, now).await;
    let moment = Moment { state: &state, now, stuck_after: 0 };
    observe::versions(reader, moment, &[crate::systems::of(rollout).report(moment, rollout)]).await.remove(0)
}

/// Here and below, `remarks` is `None` for a dry run.
pub fn item(rollout: &RolloutRef, proposal: &Proposal, remarks: Option<&[String]>) -> Value {
    let writes: Vec<_> = proposal.fences.iter().chain(&proposal.writes).chain(&proposal.wake_up).collect();
    let notes: Vec<_> = proposal.warnings().chain(proposal.leaks.iter().map(String::as_str)).collect();
    let mut item = json!({ "ref": rollout, "summary": proposal.summary, "dryRun": remarks.is_none(), "moves": proposal.moves, "writes": writes, "notes": notes, "remarks": remarks.unwrap_or_default() });
    proposal.rehearsal.iter().for_each(|rehearsal| wording::rehearsal::add_fields(&mut item, rehearsal));
    item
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
        Some(_) if proposal.continues => "written",
        _ if proposal.writes.is_empty() => "nothing to do",
        None => "dry run, nothing written",
        Some(_) => "done",
    };
    let mut page = Page::titled(Line::plain(format!("{} ({context}: {outcome})", proposal.summary)));
    wording::proposal::add(&mut page, proposal, versions, remarks.is_none());
    remarks.into_iter().flatten().for_each(|remark| page.text(Tone::Warning, remark));
    output::pages([page])
}

//! `rollscope pause` and `resume`, which take one rollout or many.

use std::{collections::BTreeSet, time::Duration};

use futures::{Stream, StreamExt};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    act,
    globals::Globals,
    loaded::Loaded,
    output::{self, Format},
    source::Source,
    values::{DryRunFlag, tag},
};
use crate::{
    actions::{
        Operator, Outcome, Requester,
        many::{self, Selection},
    },
    api::{LabelSelector, Name, Problem, RolloutRef, RolloutSearch, command, next_step, pause::PauseNote, text},
    cluster::Freshness,
    rollout::{Action, Proposal, Summary},
    state::{Criterion, Scope, Unlisted},
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).multiple(true))]
pub struct Pause {
    #[arg(value_name = "REF", group = "which", conflicts_with_all = ["all", "selector", "cluster"])]
    rollouts: Vec<String>,
    /// Every rollout, idle ones too; within -n if that is given
    #[arg(long, group = "which", conflicts_with_all = ["selector", "cluster"])]
    all: bool,
    /// The rollouts with these labels
    #[arg(short = 'l', long, group = "which", value_parser = narrow_selector)]
    selector: Option<LabelSelector>,
    /// The rollouts with a target on this cluster; may be repeated
    #[arg(long, group = "which", value_name = "NAME", num_args = 1..)]
    cluster: Vec<String>,
    /// Kept with each pause, so that `resume --tag` lifts these and no others
    #[arg(long, value_parser = tag)]
    tag: Option<String>,
    /// Kept with the pause, for whoever finds it
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    dry_run: DryRunFlag,
}

#[derive(clap::Args)]
pub struct Resume {
    #[arg(value_name = "REF", required_unless_present = "tag")]
    rollouts: Vec<String>,
    /// Lift the pauses that have this tag, and no others
    #[arg(long, value_parser = tag)]
    tag: Option<String>,
    #[command(flatten)]
    dry_run: DryRunFlag,
    #[command(flatten)]
    consent: act::Consent,
}

/// `team!=$SPARED` with the variable unset would spare nobody.
fn narrow_selector(text: &str) -> Result<LabelSelector, String> {
    let selector: LabelSelector = text.parse()?;
    match selector.excludes_empty() {
        Some(label) => Err(format!("the value of {label} to leave out is empty; name one, or use --all")),
        None => Ok(selector),
    }
}

type Results = Vec<(RolloutRef, Result<Outcome, Problem>)>;

/// The hub as it is now, and the summaries of the rollouts that are meant. A name that is unknown stops everything.
async fn choose(
    globals: &Globals,
    source: Source,
    typed: &[String],
    selection: &Selection,
) -> Result<(Loaded, Vec<Summary>), Problem> {
    // A name can be of a cluster-scoped rollout, or carry its own namespace.
    let is_inside = |typed: &String| {
        RolloutSearch::parse(typed, globals.namespace()).is_ok_and(|search| {
            search.namespace.as_deref() == globals.namespace()
                && search.kinds.iter().any(|kind| kind.kind().is_namespaced())
        })
    };
    let scope = Scope::within(globals.namespace().filter(|_| typed.iter().all(is_inside)));
    let mut loaded = globals.load(source, scope, Freshness::Consistent).await?;
    if !typed.is_empty() {
        loaded.rollouts.extend(loaded.state.policies().into_iter().filter(|policy| loaded.scope.reaches(policy)));
    }
    let named = typed.iter().map(|typed| RolloutSearch::parse(typed, globals.namespace())?.resolve(&loaded.rollouts));
    let named = named.collect::<Result<BTreeSet<_>, _>>()?;
    let reports = loaded
        .rollouts
        .iter()
        .filter(|rollout| typed.is_empty() || named.contains(rollout))
        .map(|rollout| loaded.report(rollout));
    let summaries =
        reports.filter(|report| selection.covers(&loaded.state, report)).map(|report| report.summary).collect();
    Ok((loaded, summaries))
}

/// Rollouts that were named have all been found, so only a search can miss some.
fn unlisted(loaded: &Loaded, typed: &[String], criterion: Criterion) -> Unlisted {
    if typed.is_empty() { Unlisted::of(&loaded.state, &loaded.scope, criterion) } else { Unlisted::default() }
}

pub async fn pause(globals: &Globals, args: Pause) -> Result<(), Problem> {
    let action =
        Action::Pause(PauseNote { reason: args.reason.unwrap_or_default(), tag: args.tag.unwrap_or_default() });
    if let [only] = &args.rollouts[..] {
        return act::run(globals, act::Args::new(only.clone(), args.dry_run, act::Consent::default()), action)
            .await
            .map(drop);
    }
    let selection =
        Selection { labels: args.selector, clusters: args.cluster.into_iter().map(Name::from).collect(), tag: None };
    let (source, operator) = globals.source_and_operator(args.dry_run.needs_writer()).await?;
    let (loaded, chosen) = choose(globals, source, &args.rollouts, &selection).await?;
    let criterion = if selection.clusters.is_empty() { Criterion::OwnObject } else { Criterion::Cluster };
    let unlisted = unlisted(&loaded, &args.rollouts, criterion);
    if chosen.is_empty() {
        unlisted.check().map_err(|problem| Problem::new(format!("nothing was paused, and {problem}"), problem.next))?;
    }
    if let Some(stranger) = selection.clusters.iter().find(|cluster| !many::is_known(loaded.moment(), cluster)) {
        return Err(Problem::new(
            format!("nothing was written, as there is no cluster {stranger}"),
            next_step!["check the spelling; ", command!("rollscope plan"), " shows each rollout's clusters"],
        ));
    }
    if chosen.is_empty() {
        return Err(Problem::new(
            "no rollout matches, so nothing was paused",
            next_step!["see what there is with ", command!("rollscope get")],
        ));
    }
    let planner =
        operator.as_ref().map_or(globals.planner(&loaded.source, Requester::Person), |operator| operator.planner());
    let plans = many::plan_pauses(&planner, &loaded.state, &chosen, &action);
    let Some(operator) = operator.as_ref().filter(|_| !args.dry_run.is_set()) else {
        let mut results = Vec::new();
        for plan in plans {
            results.push((plan.rollout, dry_run(plan.proposal, operator.as_ref()).await));
        }
        return print(globals, &loaded, results, None, &unlisted);
    };
    let urgent: BTreeSet<_> = plans.iter().filter(|plan| plan.is_urgent).map(|plan| plan.rollout.clone()).collect();
    output::remark(&format!(
        "Pausing {} on {}, first the {} not complete.",
        text::count(plans.len(), "rollout"),
        loaded.source.name,
        urgent.len()
    ));
    let results = follow(plans.len(), urgent, operator.pause_each(plans, &action)).await;
    let (after, now) = choose(globals, loaded.source.clone(), &args.rollouts, &selection).await.map_err(|problem| {
        Problem::new(
            format!("the pauses were sent, but cannot be read back: {}", problem.cause),
            "run it again, which is safe",
        )
    })?;
    let moving = now.iter().filter_map(|summary| {
        let why = many::still_moves(after.moment(), &after.report(&summary.rollout))?;
        let is_new = chosen.iter().all(|earlier| earlier.rollout != summary.rollout);
        Some((summary.rollout.clone(), if is_new { format!("it was made since, and {why}") } else { why }))
    });
    print(globals, &after, results, Some(moving.collect()), &unlisted)
}

pub async fn resume(globals: &Globals, args: Resume) -> Result<(), Problem> {
    if let ([only], None) = (&args.rollouts[..], &args.tag) {
        return act::run(globals, act::Args::new(only.clone(), args.dry_run, args.consent), Action::Resume)
            .await
            .map(drop);
    }
    if args.consent.revision.is_some() {
        return Err(Problem::new("--revision names a release of one rollout", "resume that one by itself"));
    }
    let requester = args.tag.clone().map_or(Requester::Person, Requester::Tag);
    let (source, operator) = globals.source_and_operator(args.dry_run.needs_writer()).await?;
    let (loaded, chosen) =
        choose(globals, source, &args.rollouts, &Selection { tag: args.tag, ..Selection::default() }).await?;
    let unlisted = unlisted(&loaded, &args.rollouts, Criterion::PauseTag);
    let rollouts: Vec<_> = chosen.into_iter().map(|summary| summary.rollout).collect();
    let Some(operator) = operator.as_ref().filter(|_| !args.dry_run.is_set()) else {
        let planner = globals.planner(&loaded.source, requester);
        let mut results = Vec::new();
        for rollout in rollouts {
            let proposal = planner.show(&rollout, &Action::Resume).await;
            results.push((rollout, dry_run(proposal, operator.as_ref()).await));
        }
        return print(globals, &loaded, results, None, &unlisted);
    };
    let results =
        follow(rollouts.len(), BTreeSet::new(), operator.under(requester).resume_each(rollouts, args.consent.force))
            .await;
    print(globals, &loaded, results, Some(Vec::new()), &unlisted)
}

/// With an operator, the server tries the writes.
async fn dry_run(proposal: Result<Proposal, Problem>, operator: Option<&Operator>) -> Result<Outcome, Problem> {
    let proposal = proposal?;
    if let Some(operator) = operator {
        operator.try_writes(&proposal.writes).await?;
    }
    Ok(Outcome::Done { proposal, remarks: Vec::new() })
}

/// Collects the results, and shows how far they have got.
async fn follow(
    total: usize,
    mut urgent: BTreeSet<RolloutRef>,
    results: impl Stream<Item = (RolloutRef, Result<Outcome, Problem>)>,
) -> Results {
    let mut results = std::pin::pin!(results);
    let mut all = Vec::new();
    let began = Instant::now();
    let mut said = began;
    while let Some(result) = results.next().await {
        if urgent.remove(&result.0) && urgent.is_empty() {
            output::remark(&format!(
                "Done with those that are not complete, after {:.1}s.",
                began.elapsed().as_secs_f32()
            ));
        }
        all.push(result);
        if said.elapsed() > Duration::from_secs(2) {
            output::remark(&format!("{} of {total}", all.len()));
            said = Instant::now();
        }
    }
    all.sort_by(|a, b| a.0.cmp(&b.0));
    all
}

/// `moving` is `None` for a dry run.
fn print(
    globals: &Globals,
    loaded: &Loaded,
    results: Results,
    moving: Option<Vec<(RolloutRef, String)>>,
    unlisted: &Unlisted,
) -> Result<(), Problem> {
    let mut items = Vec::<Value>::new();
    let mut rows = Vec::new();
    for (rollout, result) in &results {
        let (word, detail, mut item) = match result {
            Ok(Outcome::Done { proposal, remarks }) => {
                let word = if proposal.writes.is_empty() {
                    "unchanged"
                } else if moving.is_some() {
                    "done"
                } else {
                    "dry-run"
                };
                let detail = [proposal.summary.as_str()]
                    .into_iter()
                    .chain(proposal.warnings())
                    .chain(remarks.iter().map(String::as_str))
                    .map(|part| part.trim_end_matches('.'));
                (
                    word,
                    detail.collect::<Vec<_>>().join(". "),
                    act::item(rollout, proposal, moving.as_ref().map(|_| &remarks[..])),
                )
            }
            Ok(Outcome::Changed(_)) => ("failed", "it has changed; run this again".to_owned(), json!({"ref": rollout})),
            Err(problem) => ("failed", format!("{}; {}", problem.cause, problem.next), json!({"ref": rollout})),
        };
        item["result"] = word.into();
        item["error"] = (word == "failed").then_some(&*detail).into();
        items.push(item);
        rows.push(vec![rollout.to_string(), word.to_owned(), detail]);
    }
    let failed = rows.iter().filter(|row| row[1] == "failed").count();
    match globals.format() {
        Format::Table if rows.is_empty() => {
            unlisted.check()?;
            output::remark("No rollout has a pause with that tag.");
        }
        Format::Table => {
            output::table(&["ROLLOUT", "RESULT", "DETAIL"], rows)?;
            let lines = moving.iter().flatten().map(|(rollout, why)| {
                text::printable(&format!("Can still move: {rollout}: {why}")).into_owned() + "\n"
            });
            output::bytes(lines.collect::<String>().as_bytes())?;
        }
        format => {
            let mut document = output::envelope(loaded.now, items);
            document["stillMoving"] =
                moving.iter().flatten().map(|(rollout, why)| json!({"ref": rollout, "why": why})).collect();
            document["notListed"] =
                unlisted.0.iter().map(|(kind, why)| json!({"kind": kind.qualified(), "why": why})).collect();
            output::document(format, &document)?;
        }
    }
    unlisted.check()?;
    loaded.finish([])?;
    if failed > 0 {
        return Err(Problem::new(
            format!("{failed} of {} failed", results.len()),
            "fix what is listed and run it again, which is safe",
        ));
    }
    Ok(())
}

//! `cordon`, `uncordon`, `drain` and `rebalance`, and what `drift --revert` shares with them.

use std::num::NonZeroUsize;

use serde_json::json;

use super::{
    exit_status::ExitStatus,
    globals::Globals,
    output::{self, Format},
    preview::Shown,
    source::Source,
    values::DryRunFlag,
};
use crate::{
    actions::{
        Operator, Requester,
        upkeep::{self, Upkeep},
    },
    api::{Name, Problem, RolloutRef},
    page::{Line, Page, parts},
    rollout::wording::rehearsal::{Detail, add_left},
};

#[derive(clap::Args)]
pub struct Cordon {
    pub cluster: String,
    #[command(flatten)]
    pub dry_run: DryRunFlag,
}

#[derive(clap::Args)]
pub struct Drain {
    cluster: String,
    #[command(flatten)]
    dry_run: DryRunFlag,
    /// Also evict what would lose its last copy or its capacity. Disruption budgets still hold
    #[arg(long)]
    force: bool,
    /// How many rollouts move at a time [default: 3]
    #[arg(long, value_name = "N")]
    at_once: Option<NonZeroUsize>,
}

#[derive(clap::Args)]
pub struct Rebalance {
    #[arg(value_name = "REF", required_unless_present = "cluster")]
    rollout: Option<String>,
    /// Every rollout whose share of this cluster would change
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    #[command(flatten)]
    dry_run: DryRunFlag,
    /// Also what would lose its capacity, being paused
    #[arg(long)]
    force: bool,
}

/// A source, and an operator unless it is a dry run on the client.
pub struct Connected<'a> {
    globals: &'a Globals,
    source: Source,
    operator: Option<Operator>,
    dry_run: DryRunFlag,
}

pub async fn cordon(globals: &Globals, args: Cordon, upkeep: fn(Name) -> Upkeep) -> Result<ExitStatus, Problem> {
    Connected::to(globals, args.dry_run).await?.run(upkeep(args.cluster.into())).await
}

pub async fn drain(globals: &Globals, args: Drain) -> Result<ExitStatus, Problem> {
    let usual = upkeep::Drain::of(args.cluster.into());
    let drain =
        upkeep::Drain { force: args.force, at_once: args.at_once.map_or(usual.at_once, NonZeroUsize::get), ..usual };
    Connected::to(globals, args.dry_run).await?.run(Upkeep::Drain(drain)).await
}

pub async fn rebalance(globals: &Globals, args: Rebalance) -> Result<ExitStatus, Problem> {
    let connected = Connected::to(globals, args.dry_run).await?;
    let rollout = match &args.rollout {
        Some(typed) => Some(connected.find(typed).await?),
        None => None,
    };
    connected
        .run(Upkeep::Rebalance(upkeep::Rebalance { rollout, cluster: args.cluster.map(Into::into), force: args.force }))
        .await
}

impl<'a> Connected<'a> {
    pub async fn to(globals: &'a Globals, dry_run: DryRunFlag) -> Result<Self, Problem> {
        let (source, operator) = globals.source_and_operator(dry_run.needs_writer()).await?;
        Ok(Self { globals, source, operator, dry_run })
    }

    pub async fn find(&self, typed: &str) -> Result<RolloutRef, Problem> {
        self.globals.find(&*self.source.reader, typed, self.source.clock.now()).await
    }

    pub async fn run(self, upkeep: Upkeep) -> Result<ExitStatus, Problem> {
        let format = self.globals.format();
        let is_dry_run = self.dry_run.is_set();
        if format == Format::Markdown && !is_dry_run {
            return Err(Problem::new("-o markdown is for a preview", "add --dry-run"));
        }
        let outlook = upkeep.preview(&self.globals.planner(&self.source, Requester::Person)).await?;
        let title = format!(
            "{} ({}{})",
            outlook.summary,
            self.source.name,
            if is_dry_run { ": dry run, nothing written" } else { "" }
        );
        let mut remarks = outlook.notes.clone();
        remarks.extend(
            outlook
                .can_be_forced
                .then(|| "--force also moves what would lose its last copy or its capacity.".to_owned()),
        );
        let shown = Shown { title: &title, remarks: &remarks, rehearsals: &outlook.rehearsals };
        if format == Format::Table {
            let mut page =
                shown.page(if matches!(upkeep, Upkeep::Revert(_)) { Detail::WithDiffs } else { Detail::Brief });
            add_left(&mut page, "It leaves", &outlook.left);
            if !outlook.writes.is_empty() {
                page.heading("Writes");
                parts::writes(&mut page, &outlook.writes, is_dry_run);
            }
            output::pages([page])?;
        }
        let done = match &self.operator {
            Some(operator) if is_dry_run => upkeep.try_writes(operator, &outlook).await.map(|()| None)?,
            Some(operator) if outlook.has_work() => Some(upkeep.carry_out(operator, &outlook).await?),
            _ => None,
        };
        let left = done.as_ref().map_or(&outlook.left, |done| &done.left);
        match (format, &done) {
            (Format::Table, None) => {}
            (Format::Table, Some(done)) => {
                let mut page = Page { head: vec![Line::default(), Line::plain(&done.summary)], ..Page::default() };
                add_left(&mut page, "Left", left);
                output::pages([page])?;
            }
            (Format::Markdown, _) => shown.print_markdown()?,
            (format, _) => {
                let mut document = shown.document(self.source.clock.now());
                let left: Vec<_> = left.iter().map(|(rollout, why)| json!({"ref": rollout, "why": why})).collect();
                let (summary, moves) =
                    done.as_ref().map_or((&outlook.summary, &outlook.moves), |done| (&done.summary, &done.moved));
                let more = json!({"summary": summary, "dryRun": is_dry_run, "writes": outlook.writes, "moves": moves, "left": left});
                more.as_object().into_iter().flatten().for_each(|(name, value)| document[name] = value.clone());
                output::document(format, &document)?;
            }
        }
        Ok(if is_dry_run || left.is_empty() { ExitStatus::Done } else { ExitStatus::Stuck })
    }
}

//! The command line: parse, wire up, print.

mod act;
mod agent;
mod blank;
mod completion;
mod config;
mod dashboard;
mod demo;
mod drift;
mod dump;
mod estimators;
mod exit_status;
mod get;
mod globals;
mod hand_over;
mod history;
mod jsonpath;
mod loaded;
mod logs;
mod loops;
mod man;
mod many;
mod output;
mod plan;
mod preview;
mod promote;
mod reconcile;
mod record;
mod report;
mod source;
mod step;
mod upkeep;
mod values;
mod wait;
mod why;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, error::ErrorKind};
use exit_status::ExitStatus;
use globals::Globals;
use output::Format;

use crate::{
    actions::upkeep::Upkeep,
    api::{Problem, crds},
    cluster::recording::Player,
    rollout::Action,
};

const EXAMPLES: &str = "\
A REF is crp/NAME, rp/NAMESPACE/NAME, karmada/NAMESPACE/NAME, karmada/NAME, pp/NAMESPACE/NAME, cpp/NAME or
cloneset/NAMESPACE/NAME.
kubectl's spellings work too, and so does a bare name that is unique.

Examples:
  rollscope demo                       try it with no cluster
  rollscope --context hub              watch a hub; nothing is written
  rollscope why checkout               why is it stuck?
  rollscope pause checkout --dry-run   what would a pause stop?";

/// A terminal dashboard and debugger for multi-cluster Kubernetes rollouts
#[derive(Parser)]
#[command(name = "rollscope", version, after_help = EXAMPLES)]
struct Cli {
    /// Open the read-only dashboard at this rollout
    #[arg(value_name = "REF")]
    rollout: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    /// The dashboard with keys that pause, step and resume; can also run the reconcile loops
    Control {
        #[arg(value_name = "REF")]
        rollout: Option<String>,
        #[command(flatten)]
        reconcile: reconcile::Args,
    },
    /// Control mode on an embedded fleet, with no cluster
    Demo(demo::Args),
    /// One row for each rollout
    Get(get::Args),
    /// Coming waves and the next writes, or with -f what a change would do; changes nothing
    Plan(plan::Args),
    /// Causes, and what to do next
    Why(why::Args),
    /// Drifts and diffs, grouped by field; can revert one, or print the override that keeps it
    Drift(drift::Args),
    /// Wait until a rollout is complete: exits 0, or 3 stuck, 4 timed out, 5 needs a person
    Wait(wait::Args),
    /// Hold one rollout or many, remembering their settings
    Pause(many::Pause),
    /// Move a paused rollout on, within its saved budget
    Step(step::Args),
    /// Restore the settings of paused rollouts
    Resume(many::Resume),
    /// Approve the gate that a staged update run waits at
    Approve(act::Args),
    /// The revisions that are kept of a rollout, or the last hour of the whole fleet
    History(history::Args),
    /// Go back to an earlier revision
    Undo(act::Undo),
    /// Roll out wave by wave, baking and checking each: exits 0, or 3 failed, 4 timed out, 5 unknown
    Promote(promote::Args),
    /// Start a staged update run for a placement with the External strategy
    Start(act::Start),
    /// Close a cluster to new placements
    Cordon(upkeep::Cordon),
    /// Open a cluster again, and take back its unfinished evictions
    Uncordon(upkeep::Cordon),
    /// Move every rollout off a cluster: exits 0 when it is empty, or 3
    Drain(upkeep::Drain),
    /// Have Karmada divide replicas afresh: exits 0 when they have moved, or 3
    Rebalance(upkeep::Rebalance),
    /// The log of the container that is failing
    Logs(logs::Args),
    /// Write up an incident from a recording, as Markdown
    Report(report::Args),
    /// Run the member side of a KubeFleet cluster
    Agent(agent::Args),
    /// Print everything that --from needs, with Secret values masked
    Dump(Selection),
    /// Save the hub's events to one compressed file, with Secret values masked
    Record(record::Args),
    /// The dashboard on a recording, with play, seek and step
    Replay {
        file: std::path::PathBuf,
        #[arg(value_name = "REF")]
        rollout: Option<String>,
    },
    /// Print CRDs for `kubectl create -f -` on an empty cluster; never apply them to a real hub
    Crds,
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
    /// Complete a command line for kubectl, which runs this through kubectl_complete-rollscope
    #[command(hide = true)]
    KubectlComplete {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        words: Vec<String>,
    },
    /// Print the man page
    Man,
}

#[derive(clap::Args)]
struct Selection {
    /// Only this rollout
    #[arg(value_name = "REF")]
    rollout: Option<String>,
}

pub fn main() -> ExitCode {
    // kubectl runs a plugin under the name kubectl-rollscope.
    let as_plugin =
        std::env::args_os().next().is_some_and(|program| program.to_string_lossy().ends_with("kubectl-rollscope"));
    let mut definition = Cli::command().bin_name(if as_plugin { "kubectl rollscope" } else { "rollscope" });
    let matches = definition.get_matches_mut();
    if let Some(refusal) = blank::refusal(&definition, &matches) {
        definition.error(ErrorKind::InvalidValue, refusal).exit();
    }
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if matches!(cli.globals.format(), Format::Name | Format::Wide) && !matches!(cli.command, Some(Command::Get(_))) {
        definition.error(ErrorKind::InvalidValue, "-o name and -o wide are only for `rollscope get`").exit();
    }
    let has_markdown = match &cli.command {
        Some(Command::Plan(args)) => !args.files.paths.is_empty(),
        other => {
            matches!(other, Some(Command::Cordon(_) | Command::Uncordon(_) | Command::Drain(_) | Command::Rebalance(_)))
        }
    };
    if cli.globals.format() == Format::Markdown && !has_markdown {
        definition
            .error(ErrorKind::InvalidValue, "-o markdown is for `plan -f`, and for the dry run of `drain` and its like")
            .exit();
    }
    if let (Some(extra), Some(_)) = (&cli.rollout, &cli.command) {
        definition.error(ErrorKind::ArgumentConflict, format!("{extra} must come after the command")).exit();
    }
    let warnings = cli.globals.warnings.clone();
    cli.globals.aim_commands_at(cli.globals.context.as_deref());
    let ended = run_to_end(cli);
    warnings.take().iter().for_each(|warning| output::remark(&format!("warning from the API server: {warning}")));
    let status = ended.unwrap_or_else(|problem| {
        output::problem(&problem);
        ExitStatus::Failed
    });
    ExitCode::from(status as u8)
}

fn run_to_end(cli: Cli) -> Result<ExitStatus, Problem> {
    // The work is mostly waiting. Each thread that decodes objects has an allocator arena of its own, and under
    // churn every such arena grows to the size of the whole state.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().map_err(|error| {
            Problem::new(
                format!("cannot start: {error}"),
                "check the limits on threads and open files with `ulimit -a`",
            )
        })?;
    let status = runtime.block_on(run(cli));
    runtime.shutdown_background();
    status
}

async fn run(Cli { rollout, command, mut globals }: Cli) -> Result<ExitStatus, Problem> {
    globals.config = config::Config::load(globals.config_file.as_deref())?;
    if let Some(
        Command::History(history::Args { members, .. })
        | Command::Undo(act::Undo { members, .. })
        | Command::Promote(promote::Args { members, .. })
        | Command::Drift(drift::Args { members, .. })
        | Command::Logs(logs::Args { members, .. }),
    ) = &command
    {
        globals.config.members.extend(members.contexts.clone());
    }
    let globals = &globals;
    let done = match command {
        None => dashboard::watch(globals, rollout.as_deref()).await,
        Some(Command::Control { rollout, reconcile }) if reconcile.is_wanted() => {
            reconcile::run(globals, rollout.as_deref(), reconcile).await
        }
        Some(Command::Control { rollout, .. }) => dashboard::control(globals, rollout.as_deref()).await,
        Some(Command::Demo(args)) => demo::run(globals, args).await,
        Some(Command::Get(args)) => get::run(globals, args).await,
        Some(Command::Plan(args)) if !args.files.paths.is_empty() => {
            return preview::run(globals, args.rollout.as_deref(), args.files).await;
        }
        Some(Command::Plan(args)) => plan::run(globals, args).await,
        Some(Command::Why(args)) => why::run(globals, args).await,
        Some(Command::Drift(args)) => return drift::run(globals, args).await,
        Some(Command::Cordon(args)) => return upkeep::cordon(globals, args, Upkeep::Cordon).await,
        Some(Command::Uncordon(args)) => return upkeep::cordon(globals, args, Upkeep::Uncordon).await,
        Some(Command::Drain(args)) => return upkeep::drain(globals, args).await,
        Some(Command::Rebalance(args)) => return upkeep::rebalance(globals, args).await,
        Some(Command::Wait(args)) => return wait::run(globals, args).await,
        Some(Command::Pause(args)) => many::pause(globals, args).await,
        Some(Command::Step(args)) => return step::run(globals, args).await,
        Some(Command::Resume(args)) => many::resume(globals, args).await,
        Some(Command::Approve(args)) => act::run(globals, args, Action::Approve).await.map(drop),
        Some(Command::History(args)) => history::run(globals, args).await,
        Some(Command::Undo(args)) => return act::undo(globals, args).await,
        Some(Command::Promote(args)) => return promote::run(globals, args).await,
        Some(Command::Start(args)) => act::start(globals, args).await,
        Some(Command::Logs(args)) => logs::run(globals, args).await,
        Some(Command::Report(args)) => report::run(globals, args).await,
        Some(Command::Agent(args)) => agent::run(globals, args).await,
        Some(Command::Dump(only)) => dump::run(globals, only.rollout.as_deref()).await,
        Some(Command::Record(args)) => record::record(globals, args).await,
        Some(Command::Replay { file, rollout }) => {
            dashboard::replay(globals, &file, rollout.as_deref(), Player::start).await
        }
        Some(Command::Crds) => output::bytes(crds::as_yaml().as_bytes()),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rollscope", &mut script);
            output::bytes(&script)
        }
        Some(Command::KubectlComplete { words }) => {
            output::bytes(completion::for_kubectl(Cli::command(), &words).as_bytes())
        }
        Some(Command::Man) => output::bytes(&man::page(&Cli::command())),
    };
    done.map(|()| ExitStatus::Done)
}

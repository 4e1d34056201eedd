//! `rollscope demo`.

use serde_json::json;

use super::{dashboard, globals::Globals, output, output::Format, source::Source};
use crate::{
    actions::Operator,
    api::{Problem, command, next_step, time},
    cluster::Clock,
    demo::{Demo, SPEEDS, Scenario, Settings},
    ui::{self, Dashboard, Origin},
};

const WELCOME: &str =
    "A simulated fleet: Enter opens a rollout, V ships a version, B breaks a cluster, :demo shows what is next";

#[derive(clap::Args)]
#[group(id = "demo")]
pub struct Args {
    /// A built-in scenario, or the path of a scenario file
    #[arg(default_value = "default")]
    scenario: String,
    /// Name the built-in scenarios
    #[arg(long, conflicts_with_all = ["scenario", "seed", "speed"])]
    list: bool,
    /// The same seed gives the same run
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many times faster than real time
    #[arg(long, value_name = "FACTOR", default_value = "1", value_parser = speed)]
    speed: f64,
}

fn speed(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|speed| SPEEDS.contains(speed))
        .ok_or_else(|| format!("give a number from {} to {}", SPEEDS.start(), SPEEDS.end()))
}

pub async fn run(globals: &Globals, args: Args) -> Result<(), Problem> {
    if args.list {
        return list(globals.format());
    }
    if globals.from.is_some() || globals.now.is_some() {
        return Err(Problem::new(
            "the demo has its own fleet and its own clock",
            next_step!["leave out --from and --now, or open the dump with ", command!("rollscope --from PATH")],
        ));
    }
    // The tour speaks of the default scenario's rollouts.
    let tour = args.scenario == "default";
    let scenario = Scenario::load(&args.scenario)?;
    let Demo { hub, panels, reconciler, members, member_writers, checks } = Demo::start(
        scenario,
        Settings { seed: args.seed, speed: args.speed, opening: time::whole(Clock::wall().now()) },
    )
    .await?;
    dashboard::require_terminal().map_err(|problem| Problem {
        next: next_step!["run ", command!("rollscope demo"), " without a pipe or a redirection"],
        ..problem
    })?;
    let source = Source {
        reader: hub.reader.clone(),
        members: members.clone(),
        clock: hub.clock.clone(),
        name: "demo".to_owned(),
        origin: Origin::Demo,
        contexts: Vec::new(),
    };
    let operator = Some(Operator { member_writers, ..globals.operator_of(hub, "you".to_owned(), members) });
    ui::run(Dashboard {
        operator,
        panels,
        checks,
        reconciler: Some(reconciler),
        tour,
        notice: (!tour).then(|| WELCOME.to_owned()),
        ..dashboard::prepare(globals, source, None).await?
    })
    .await
    .map(drop)
}

fn list(format: Format) -> Result<(), Problem> {
    let rows = Scenario::built_in().map(|name| Ok(vec![name.to_owned(), Scenario::load(name)?.description]));
    let rows = rows.collect::<Result<Vec<_>, Problem>>()?;
    match format {
        Format::Table => output::table(&["SCENARIO", "DESCRIPTION"], rows),
        format => {
            output::document(format, &rows.iter().map(|row| json!({"name": row[0], "description": row[1]})).collect())
        }
    }
}

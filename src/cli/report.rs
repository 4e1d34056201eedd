//! `rollscope report`.

use std::path::PathBuf;

use super::{globals::Globals, output, output::Format};
use crate::{
    actions::incident,
    api::{Problem, RolloutSearch, health::HealthRules},
    cluster::recording::Player,
    rollout::{incident::Incident, wording},
    state::Scope,
};

#[derive(clap::Args)]
pub struct Args {
    /// A file that `rollscope record` made
    recording: PathBuf,
    /// Only this rollout [default: each that changed or was in trouble]
    #[arg(value_name = "REF")]
    rollout: Option<String>,
}

pub async fn run(globals: &Globals, args: Args) -> Result<(), Problem> {
    let player = Player::open(&args.recording)?;
    let stuck_after = globals.stuck_after();
    let rules = &globals.config.rules;
    let mut incidents = match &args.rollout {
        Some(typed) => named(&player, &RolloutSearch::parse(typed, globals.namespace())?, stuck_after, rules).await?,
        None => {
            let all = incident::of_recording(&player, &Scope::within(globals.namespace()), stuck_after, rules).await?;
            all.into_iter().filter(Incident::is_eventful).collect()
        }
    };
    incidents.sort_by_key(|incident| incident.stopped_by.is_empty());
    match globals.format() {
        Format::Table if incidents.is_empty() => {
            output::bytes(b"No rollout changed or was in trouble in this recording.\n")
        }
        Format::Table => {
            output::bytes(incidents.iter().map(wording::incident::markdown).collect::<Vec<_>>().join("\n").as_bytes())
        }
        format => output::document(format, &output::envelope(player.end(), incidents)),
    }
}

async fn named(
    player: &Player,
    search: &RolloutSearch,
    stuck_after: i64,
    rules: &HealthRules,
) -> Result<Vec<Incident>, Problem> {
    let (listed, policies) = search.split();
    let mut incidents = Vec::new();
    if listed.is_some() {
        incidents = incident::of_recording(player, &Scope::Everything, stuck_after, rules).await?;
    }
    if policies.is_some() && !incidents.iter().any(|incident| search.matches(&incident.rollout)) {
        incidents.extend(incident::of_recording(player, &Scope::policies(None), stuck_after, rules).await?);
    }
    let known: Vec<_> = incidents.iter().map(|incident| incident.rollout.clone()).collect();
    let rollout = search.resolve(&known)?;
    incidents.retain(|incident| incident.rollout == rollout);
    Ok(incidents)
}

//! `rollscope drift`.

use super::{
    exit_status::ExitStatus,
    globals::Globals,
    output::{self, Format},
    upkeep::Connected,
    values::{DryRunFlag, MemberContexts},
};
use crate::{
    actions::upkeep::{HandEdits, Upkeep},
    api::{Problem, RolloutRef},
    observe,
    rollout::wording::drift::Drifts,
    systems,
};

#[derive(clap::Args)]
#[group(id = "drifting")]
#[command(group(clap::ArgGroup::new("resolution").args(["revert", "keep"]).requires_all(["rollout", "cluster"])))]
pub struct Args {
    /// Only this rollout
    #[arg(value_name = "REF")]
    rollout: Option<String>,
    /// Put the hub's values back on the cluster. It writes to that member
    #[arg(long)]
    revert: bool,
    /// Print the override that keeps the member's values on that cluster alone
    #[arg(long, conflicts_with = "dry_run")]
    keep: bool,
    /// The cluster to revert or keep
    #[arg(long, value_name = "NAME", requires = "resolution")]
    cluster: Option<String>,
    /// Only this object, as the list names it: "Deployment shop/web"
    #[arg(long, value_name = "OBJECT", requires = "resolution")]
    manifest: Option<String>,
    /// Only this field, as the list names it: /spec/replicas; may be repeated
    #[arg(long, value_name = "PATH", requires = "resolution")]
    field: Vec<String>,
    #[command(flatten)]
    dry_run: DryRunFlag,
    #[command(flatten)]
    pub members: MemberContexts,
}

pub async fn run(globals: &Globals, args: Args) -> Result<ExitStatus, Problem> {
    let Some((typed, cluster)) = args.rollout.as_ref().zip(args.cluster) else {
        return list(globals, args.rollout.as_deref()).await.map(|()| ExitStatus::Done);
    };
    let fields = args.field.into_iter().map(Into::into).collect();
    let edits = |rollout| HandEdits { rollout, cluster: cluster.into(), manifest: args.manifest, fields };
    if args.revert {
        let connected = Connected::to(globals, args.dry_run).await?;
        let edits = edits(connected.find(typed).await?);
        return connected.run(Upkeep::Revert(edits)).await;
    }
    let source = globals.source().await?;
    let edits = edits(globals.find(&*source.reader, typed, source.clock.now()).await?);
    let overrides = edits.keeping(&globals.sources(&source)).await?;
    match globals.format() {
        Format::Table | Format::Yaml => output::bytes(edits.as_yaml(&overrides).as_bytes())?,
        format => {
            output::document(format, &serde_json::json!({"apiVersion": "v1", "kind": "List", "items": overrides}))?
        }
    }
    Ok(ExitStatus::Done)
}

async fn list(globals: &Globals, only: Option<&str>) -> Result<(), Problem> {
    let mut loaded = globals.read(only).await?;
    let now = loaded.moment().now;
    let visits = |rollout: &RolloutRef| {
        Some((rollout.clone(), systems::of(rollout).clusters()?.drift_visits(loaded.moment(), rollout)))
    };
    let visits: Vec<_> = loaded.rollouts.iter().filter_map(visits).collect();
    observe::ask_members(&mut loaded.state, &loaded.sources, &loaded.scope, &visits, now).await;
    let drifts = Drifts::of(loaded.rollouts.iter().map(|rollout| {
        (rollout, systems::of(rollout).clusters().and_then(|clusters| clusters.drift(loaded.moment(), rollout)))
    }));
    if globals.format() == Format::Table {
        output::pages([drifts.page(now)])?;
    } else {
        let mut document = output::envelope(now, &drifts.groups);
        document["warnings"] = drifts.warnings().into();
        output::document(globals.format(), &document)?;
    }
    loaded.finish(&loaded.rollouts.iter().flat_map(|rollout| loaded.report(rollout).summary.causes).collect::<Vec<_>>())
}

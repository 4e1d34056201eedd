//! `rollscope control --reconcile` and `rollscope plan --reconcile`.

mod headless;
mod preview;
mod webhooks;

use std::net::SocketAddr;

pub use preview::plan;

use super::{dashboard, globals::Globals, loops, loops::LoopName};
use crate::{
    api::Problem,
    engine::{Engine, Options},
    ui,
    ui::Dashboard,
};

#[derive(clap::Args)]
#[group(id = "loops")]
pub struct Args {
    /// Also run these controllers, on a cluster where the stock ones do not run
    #[arg(long, value_name = "LOOPS", value_delimiter = ',')]
    reconcile: Vec<LoopName>,
    /// Reconcile although a stock controller has left a lapsed Lease
    #[arg(long, requires = "reconcile")]
    take_over: bool,
    /// No screen: JSON logs on stderr, /metrics and /healthz
    #[arg(long, requires = "reconcile", conflicts_with = "rollout")]
    headless: bool,
    /// Where to serve /metrics and /healthz [default: 127.0.0.1:9464, or a free port if that is taken]
    #[arg(long, value_name = "IP:PORT", requires = "headless")]
    listen: Option<SocketAddr>,
}

impl Args {
    pub fn is_wanted(&self) -> bool {
        !self.reconcile.is_empty()
    }
}

pub async fn run(globals: &Globals, open: Option<&str>, args: Args) -> Result<(), Problem> {
    if let Some(namespace) = globals.namespace() {
        return Err(Problem::new(
            format!("--reconcile writes in every namespace, and cannot be kept to {namespace}"),
            "leave -n out",
        ));
    }
    let live = globals.connect(&globals.access()).await?;
    let source = globals.watching(&live).await?;
    let cluster = globals.writing(&live, source.reader.clone())?;
    let loops = loops::named(&args.reconcile);
    let options = Options { take_over: args.take_over, attended: !args.headless };
    webhooks::check(&cluster, args.reconcile.iter().flat_map(|name| name.rollout_kinds()).copied()).await?;
    if args.headless {
        live.allow_prompts(false);
        return headless::run(&cluster, &loops, options, args.listen).await;
    }
    dashboard::require_terminal().map_err(|problem| Problem::new(problem.cause, "add --headless"))?;

    // Whatever can stop the dashboard from opening must do so before the first write.
    let dashboard = dashboard::prepare(globals, source, open).await?;
    let operator =
        Some(globals.live_operator(&live, cluster.clone(), dashboard.observer.sources().members.clone()).await);
    let engine = Engine::start(&cluster, &loops, options).await?;
    live.allow_prompts(false);
    let shown = ui::run(Dashboard {
        operator,
        reconciler: Some(engine.reconciler()),
        notice: Some(engine.notice()),
        ..dashboard
    })
    .await;
    engine.stop().await;
    shown.map(drop)
}

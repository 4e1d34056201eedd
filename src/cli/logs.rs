//! `rollscope logs`.

use std::io::Write;

use futures::StreamExt;

use super::{globals::Globals, output, values::MemberContexts};
use crate::{
    api::{LogQuery, Name, Problem, text},
    observe::pods::PodSource,
    rollout::pods::{self, LOG_LINES},
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "REF")]
    rollout: String,
    /// The cluster, or a CloneSet's pod [default: one that has failed]
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// [default: the one that has crashed, or is not ready]
    #[arg(short, long, value_name = "NAME")]
    container: Option<String>,
    /// The run before the present one, which is the default for a container that has crashed
    #[arg(short, long)]
    previous: bool,
    /// Follow the present run
    #[arg(short, long)]
    follow: bool,
    /// How many of the last lines
    #[arg(long, value_name = "N", default_value_t = LOG_LINES)]
    tail: usize,
    #[command(flatten)]
    pub members: MemberContexts,
}

pub async fn run(globals: &Globals, args: Args) -> Result<(), Problem> {
    let hub = globals.watching(&globals.connect(&globals.access()).await?).await?;
    let now = hub.clock.now();
    let name = args.cluster.map(Name::from);
    let rollout = globals.find(&*hub.reader, &args.rollout, now).await?;
    let source = PodSource::find(&*hub.reader, &rollout, name.as_ref(), now, globals.stuck_after()).await?;
    let reader = source.reader(&hub.reader, &*hub.members).await?;
    let all = source.read(&*reader).await?;
    let (pod, container) = pods::worst(&all, args.container.as_deref(), &source.place())?;
    let log = pod.log(container);
    let log = LogQuery {
        previous: args.previous || log.previous && !args.follow,
        follow: args.follow,
        lines: args.tail,
        ..log
    };
    output::remark(&format!("{}{} ({})", pods::title(&log), source.place(), container.state));
    let mut lines = reader.log(log);
    while let Some(line) = lines.next().await {
        let line = line.map_err(|failure| source.refusal("the log", &failure))?;
        // A reader that has gone, such as `head`, has seen enough.
        if writeln!(std::io::stdout(), "{}", text::printable(&line)).is_err() {
            break;
        }
    }
    Ok(())
}

//! `rollscope get`.

use serde_json::{Value, json};

use super::{globals::Globals, output, output::Format, values::tag};
use crate::{
    actions::many::Selection,
    api::{LabelSelector, Name, Problem, time},
    rollout::{Next, Summary, wording::look},
};

#[derive(clap::Args)]
#[group(id = "listing")]
pub struct Args {
    /// Only this rollout
    #[arg(value_name = "REF")]
    rollout: Option<String>,
    /// Only the rollouts with these labels
    #[arg(short = 'l', long)]
    selector: Option<LabelSelector>,
    /// Only the rollouts with a target on this cluster; may be repeated
    #[arg(long, value_name = "NAME")]
    cluster: Vec<String>,
    /// Only the rollouts whose pause has this tag
    #[arg(long, value_parser = tag)]
    tag: Option<String>,
    /// Only the rollouts that this user has paused
    #[arg(long, value_name = "USER")]
    paused_by: Option<String>,
}

pub async fn run(globals: &Globals, args: Args) -> Result<(), Problem> {
    let loaded = globals.examine(args.rollout.as_deref()).await?;
    let selection = Selection {
        labels: args.selector,
        clusters: args.cluster.into_iter().map(Name::from).collect(),
        tag: args.tag,
    };
    let now = loaded.moment().now;
    let reports = loaded.rollouts.iter().map(|rollout| loaded.report(rollout));
    let mut summaries: Vec<_> =
        reports.filter(|report| selection.covers(&loaded.state, report)).map(|report| report.summary).collect();
    summaries.retain(|summary| {
        args.paused_by.as_ref().is_none_or(|user| summary.pause.as_ref().is_some_and(|pause| pause.by == *user))
    });
    match globals.format() {
        Format::Table if summaries.is_empty() => output::remark("No rollouts found."),
        Format::Table => {
            summaries.sort_by_key(|summary| summary.phase);
            let rows = summaries.iter().map(|summary| {
                let drifted = match summary.counts.map(|counts| counts.drifted) {
                    Some(None) => "-".to_owned(),
                    drifted => look::figure(drifted.flatten()),
                };
                let next = Some(look::next(&summary.next, now).text())
                    .filter(|next| !next.is_empty())
                    .unwrap_or("-".to_owned());
                vec![
                    summary.rollout.to_string(),
                    summary.phase.word().to_owned(),
                    look::fraction(summary.counts),
                    look::figure(summary.counts.map(|counts| counts.updated)),
                    drifted,
                    next,
                    look::reason(summary, now),
                ]
            });
            output::table(&["ROLLOUT", "PHASE", "DONE", "UPDATED", "DRIFTED", "NEXT", "WHY"], rows.collect())?;
        }
        format => output::document(format, &output::envelope(now, summaries.iter().map(item).collect::<Vec<_>>()))?,
    }
    loaded.finish(summaries.iter().flat_map(|summary| &summary.causes))
}

/// A count that cannot be known is `null`.
fn item(summary: &Summary) -> Value {
    let counts = summary.counts;
    json!({
        "ref": summary.rollout, "phase": summary.phase, "reason": summary.reason, "since": summary.since.map(time::stamp),
        "total": counts.map(|counts| counts.total), "updated": counts.map(|counts| counts.updated),
        "done": counts.map(|counts| counts.done), "drifted": counts.map(|counts| counts.drifted.unwrap_or(0)),
        "pause": summary.pause, "promotion": summary.promotion,
        "nextAt": match summary.next { Next::At(at) => Some(time::stamp(at)), _ => None },
    })
}

//! `rollscope get`.

use serde_json::{Value, json};

use super::{globals::Globals, output, output::Format};
use crate::{
    api::{Problem, time},
    rollout::{Next, Summary, wording::look},
};

pub async fn run(globals: &Globals, only: Option<&str>) -> Result<(), Problem> {
    let loaded = globals.examine(only).await?;
    let now = loaded.moment().now;
    let mut summaries: Vec<_> = loaded.rollouts.iter().map(|rollout| loaded.report(rollout).summary).collect();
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
        "nextAt": match summary.next { Next::At(at) => Some(time::stamp(at)), _ => None },
    })
}

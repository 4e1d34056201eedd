//! `rollscope why`.

use serde_json::json;

use super::{
    globals::{Format, Globals},
    output,
};
use crate::{
    api::Problem,
    explain::{
        fleet::shared_causes,
        page::{Page, why},
        report::Phase,
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// Only this rollout
    #[arg(value_name = "REF")]
    rollout: Option<String>,
}

pub async fn run(globals: &Globals, args: Args) -> Result<(), Problem> {
    let reading = globals.read(args.rollout.as_deref()).await?;
    let now = reading.moment().now;
    let mut summaries: Vec<_> = reading.rollouts.iter().map(|rollout| reading.report(rollout).summary).collect();
    let shared = shared_causes(&summaries);
    if globals.format() == Format::Table {
        summaries.sort_by_key(|summary| summary.phase);
        let mut fleet = Page::default();
        why::shared(&mut fleet, &shared);
        let notable = summaries
            .iter()
            .filter(|summary| summaries.len() == 1 || summary.phase != Phase::Complete || !summary.causes.is_empty());
        let pages: Vec<_> = Some(fleet)
            .filter(|_| !shared.is_empty())
            .into_iter()
            .chain(notable.map(|summary| why::rollout(summary, now)))
            .collect();
        if pages.is_empty() {
            output::remark(if summaries.is_empty() { "No rollouts found." } else { "Every rollout is complete." });
        }
        output::pages(pages)?;
    } else {
        let items = summaries.iter().map(|summary| json!({ "ref": summary.rollout, "phase": summary.phase, "summary": why::sentence(summary, now), "causes": summary.causes }));
        let mut document = output::envelope(now, items.collect::<Vec<_>>());
        document["shared"] = json!(shared);
        output::document(globals.format(), &document)?;
    }
    reading.finish(summaries.iter().flat_map(|summary| &summary.causes))
}

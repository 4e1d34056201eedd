//! `rollscope plan`.

use rayon::prelude::*;
use serde_json::{Value, json};

use super::{globals::Globals, loaded::Loaded, loops::LoopName, output, output::Format, reconcile, values::duration};
use crate::{
    api::{IntOrPercent, Problem, RolloutRef},
    observe,
    page::{Page, Tone, parts},
    rollout::{Forecast, PlanReport, Report, Versions, WhatIf, wording},
    systems,
};

const MAX_WITH_VERSIONS: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Only this rollout
    #[arg(value_name = "REF")]
    pub rollout: Option<String>,
    #[command(flatten)]
    pub files: super::preview::Files,
    /// What if maxUnavailable were this?
    #[arg(long, value_name = "N|N%", value_parser = WhatIf::amount)]
    max_unavailable: Option<IntOrPercent>,
    /// What if maxSurge were this?
    #[arg(long, value_name = "N|N%", value_parser = WhatIf::amount)]
    max_surge: Option<IntOrPercent>,
    /// What if unavailablePeriodSeconds, or a CloneSet's minReadySeconds, were this?
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    wait_period: Option<i64>,
    /// What if a CloneSet's partition were this?
    #[arg(long, value_name = "N|N%", value_parser = WhatIf::amount)]
    partition: Option<IntOrPercent>,
    /// Show instead what every stage of these loops would write
    #[arg(long, value_name = "LOOPS", value_delimiter = ',', conflicts_with_all = ["max_unavailable", "max_surge", "wait_period", "partition"])]
    reconcile: Vec<LoopName>,
}

fn seconds(text: &str) -> Result<i64, String> {
    text.parse::<u32>().map(i64::from).or_else(|_| duration(text).map(|length| length.as_secs() as i64))
}

pub async fn run(globals: &Globals, args: Args) -> Result<(), Problem> {
    if !args.reconcile.is_empty() {
        return reconcile::plan(globals, args.rollout.as_deref(), &args.reconcile).await;
    }
    let what_if = WhatIf {
        max_unavailable: args.max_unavailable,
        max_surge: args.max_surge,
        wait_seconds: args.wait_period,
        partition: args.partition,
    };
    let loaded = globals.read(args.rollout.as_deref()).await?;
    if let (Some(_), [only]) = (&args.rollout, &loaded.rollouts[..])
        && let Some(setting) = what_if.foreign_to(systems::of(only).settings(&loaded.state, only))
    {
        return Err(Problem::new(format!("{only} has no {setting} setting"), "leave that flag out"));
    }
    // In batches, since the plan for a thousand clusters is large.
    let plan = |batch: &[RolloutRef]| {
        batch.par_iter().map(|rollout| Planned::of(&loaded, rollout, what_if)).collect::<Vec<_>>()
    };
    let mut causes = Vec::new();
    let plans = loaded
        .rollouts
        .chunks(8)
        .flat_map(plan)
        .inspect(|planned| causes.extend(planned.report.summary.causes.clone()));
    match globals.format() {
        Format::Table if loaded.rollouts.is_empty() => output::remark("No rollouts found."),
        Format::Table => {
            let mut pages = Vec::new();
            for (rollout, planned) in loaded.rollouts.iter().zip(plans) {
                // Naming versions takes a request for each rollout.
                let versions = match loaded.rollouts.len() {
                    ..=MAX_WITH_VERSIONS => {
                        observe::versions(&*loaded.source.reader, loaded.moment(), &[loaded.report(rollout)])
                            .await
                            .remove(0)
                    }
                    _ => systems::of(rollout).versions(loaded.moment(), rollout, &[]),
                };
                pages.push(planned.page(&loaded, &versions, what_if));
            }
            output::pages(pages)?
        }
        format => output::items(format, loaded.now, plans.map(|planned| planned.item()))?,
    }
    let finished = loaded.finish(&causes);
    // The process is about to end, and freeing a large hub object by object takes a tenth of the time.
    std::mem::forget(loaded);
    finished
}

struct Planned {
    report: Report,
    plan: PlanReport,
    forecast: Option<Forecast>,
}

impl Planned {
    fn of(loaded: &Loaded, rollout: &RolloutRef, what_if: WhatIf) -> Self {
        let system = systems::of(rollout);
        let moment = loaded.moment();
        Self {
            report: loaded.report(rollout),
            plan: system.plan(moment, rollout, what_if),
            forecast: system.forecast(moment, rollout, what_if),
        }
    }

    fn item(&self) -> Value {
        let summary = &self.report.summary;
        let mut item = self.plan.fields.clone();
        item.extend(
            [
                ("ref", json!(summary.rollout)),
                ("phase", json!(summary.phase)),
                ("writes", json!(self.plan.writes)),
                ("forecast", json!(self.forecast)),
            ]
            .map(|(key, value)| (key.to_owned(), value)),
        );
        item.into()
    }

    fn page(&self, loaded: &Loaded, versions: &Versions, what_if: WhatIf) -> Page {
        let now = loaded.moment().now;
        let mut page = wording::report::page(&self.report, versions, now);
        let under = if what_if == WhatIf::default() { String::new() } else { format!(" with {what_if}") };
        if let Some(forecast) = self.forecast.as_ref().filter(|forecast| !forecast.waves.is_empty()) {
            page.heading(format!("Forecast{under}: {}", wording::report::outlook(forecast, now)));
            wording::report::waves(&mut page, &self.report, forecast, 30, now);
        }
        page.heading(format!("Next writes{under}"));
        if self.plan.writes.is_empty() {
            page.text(Tone::Faint, if self.report.summary.counts.is_some() { "  none" } else { "  unknown" });
        }
        parts::writes(&mut page, &self.plan.writes, false);
        page
    }
}

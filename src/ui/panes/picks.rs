//! Why each cluster is picked for a rollout, or is not.

use std::collections::BTreeSet;

use crate::{
    api::RolloutRef,
    page::{Line, Page, Tone},
    systems,
    ui::context::Context,
};

pub fn page(rollout: &RolloutRef, cx: &Context) -> Page {
    let system = systems::of(rollout);
    let report = cx.report(rollout);
    let mut page = Page::titled(Line::plain(format!("Why each cluster is picked for {rollout}, or is not")));
    let Some(kind) = system.clusters().map(|clusters| clusters.kind()).filter(|_| report.summary.counts.is_some())
    else {
        page.text(
            Tone::Plain,
            if rollout.kind.targets_clusters() {
                "That is unknown, as its state is."
            } else {
                "It runs on one cluster, and picks none."
            },
        );
        return page;
    };
    let registered = cx.observer().state().table(kind).keys().map(|key| key.name.clone());
    let names: BTreeSet<_> = registered.chain(report.targets().map(|target| target.name.clone())).collect();
    let mut picks = system
        .clusters()
        .map(|clusters| clusters.picks(cx.moment(), rollout, &Vec::from_iter(names)))
        .unwrap_or_default();
    picks.sort_by_key(|pick| pick.picked);
    page.columns(&["CLUSTER", "PICKED", "WHY"]);
    for pick in picks {
        let picked = if pick.picked { Line::of(Tone::Good, "yes") } else { Line::of(Tone::Warning, "no") };
        page.cells(vec![Line::plain(&pick.cluster), picked, Line::plain(pick.reason)]);
    }
    page
}

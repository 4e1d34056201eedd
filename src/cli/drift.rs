//! `rollscope drift`.

use super::{globals::Globals, output, output::Format};
use crate::{
    api::{Problem, RolloutRef},
    observe,
    rollout::wording::drift::Drifts,
    systems,
};

pub async fn run(globals: &Globals, only: Option<&str>) -> Result<(), Problem> {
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

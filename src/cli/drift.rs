//! `rollscope drift`.

use super::{globals::Globals, output, output::Format};
use crate::{api::Problem, rollout::wording::drift::Drifts, systems};

pub async fn run(globals: &Globals, only: Option<&str>) -> Result<(), Problem> {
    let loaded = globals.read(only).await?;
    let now = loaded.moment().now;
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

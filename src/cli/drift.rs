//! `rollscope drift`.

use super::{
    globals::{Format, Globals},
    output,
};
use crate::{api::Problem, rollout::drift::Drifts};

pub async fn run(globals: &Globals, only: Option<&str>) -> Result<(), Problem> {
    let loaded = globals.read(only).await?;
    let now = loaded.moment().now;
    let drifts = Drifts::of(loaded.moment(), &loaded.rollouts);
    if globals.format() == Format::Table {
        output::pages([drifts.page(now)])?;
    } else {
        let mut document = output::envelope(now, &drifts.groups);
        document["warnings"] = drifts.warnings().into();
        output::document(globals.format(), &document)?;
    }
    loaded.finish(&loaded.rollouts.iter().flat_map(|rollout| loaded.report(rollout).summary.causes).collect::<Vec<_>>())
}

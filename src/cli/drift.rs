//! `rollscope drift`.

use super::{
    globals::{Format, Globals},
    output,
};
use crate::{api::Problem, rollout::drift::Drifts};

pub async fn run(globals: &Globals, only: Option<&str>) -> Result<(), Problem> {
    let reading = globals.read(only).await?;
    let now = reading.moment().now;
    let drifts = Drifts::of(reading.moment(), &reading.rollouts);
    if globals.format() == Format::Table {
        output::pages([drifts.page(now)])?;
    } else {
        let mut document = output::envelope(now, &drifts.groups);
        document["warnings"] = drifts.warnings().into();
        output::document(globals.format(), &document)?;
    }
    reading
        .finish(&reading.rollouts.iter().flat_map(|rollout| reading.report(rollout).summary.causes).collect::<Vec<_>>())
}

mod actions;
mod reports;

use serde_json::{Value, json};

use super::Kruise;
use crate::{
    api::{RolloutKind, RolloutRef},
    explain::{
        Moment, System,
        report::{Phase, Report},
    },
    reconcile::kruise::fixture::{World, merged, rolling},
};

fn moment(world: &World) -> Moment<'_> {
    Moment { state: &world.state, now: world.now(), stuck_after: 300 }
}

fn web(world: &World) -> RolloutRef {
    RolloutRef { kind: RolloutKind::CloneSet, key: world.key.clone() }
}

fn report(world: &World) -> Report {
    Kruise.report(moment(world), &web(world))
}

fn diagnosis(world: &World) -> (Phase, Vec<&'static str>) {
    let summary = report(world).summary;
    (summary.phase, summary.causes.iter().map(|cause| cause.code).collect())
}

fn in_place(settings: Value) -> Value {
    rolling(merged(json!({"podUpdatePolicy": "InPlaceIfPossible", "maxUnavailable": 2}), settings))
}

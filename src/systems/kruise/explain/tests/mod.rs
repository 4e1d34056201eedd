mod actions;
mod reports;

use serde_json::{Value, json};

use crate::{
    api::{Change, Detail, Kind, Record, RolloutKind, RolloutRef},
    rollout::{Code, Moment, Phase, Report, System},
    systems::kruise::Kruise,
    testing::kruise::{World, merged, rolling},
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

fn diagnosis(world: &World) -> (Phase, Vec<Code>) {
    let summary = report(world).summary;
    (summary.phase, summary.causes.iter().map(|cause| cause.code).collect())
}

/// Until its next write, the set reads as one that Kruise's controller runs.
fn hand_to_kruise(world: &mut World) {
    let set = merged(world.get(Kind::CloneSet, "web"), json!({"metadata": {"managedFields": null}}));
    let record = Record::decode(Kind::CloneSet, &set.to_string(), Detail::Full);
    world.state.apply(Kind::CloneSet, Change::Upserted(record), world.now());
}

fn in_place(settings: Value) -> Value {
    rolling(merged(json!({"podUpdatePolicy": "InPlaceIfPossible", "maxUnavailable": 2}), settings))
}

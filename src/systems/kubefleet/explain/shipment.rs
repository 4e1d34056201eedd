//! A placement's release: its latest snapshot, and the overrides that go with it.

use crate::{
    api::{kubefleet::*, scaling::Scaling},
    rollout::{Ingredient, Shipment, Source},
    state::kubefleet::Family,
    systems::kubefleet::decide::hub::awaiting_snapshot,
};

pub fn of(family: &Family) -> Option<Shipment> {
    let latest = family.latest?;
    let revision = snapshot_index(&latest.meta.name);
    // Until all of its parts are there, a snapshot cannot be compared with the one before.
    let parts = family.snapshot_group(latest);
    let version = parts.as_ref().map(|_| revision.clone());
    let parts = parts.unwrap_or_default();
    let scalings: Option<Vec<_>> = parts.iter().map(|part| part.scaling).collect();
    let mut ingredients = vec![Ingredient {
        scaling: scalings.map(|scalings| Scaling::joined(&scalings)),
        ..Ingredient::new(Source::Revision, version, latest.meta.creation_timestamp)
    }];
    for snapshot in family.overrides() {
        let source = Source::Override(snapshot.parent_kind(), snapshot.parent());
        ingredients.push(Ingredient::new(source, Some(snapshot.meta.name.clone()), snapshot.meta.creation_timestamp));
    }
    // Between two of its snapshots, an override has not been taken away.
    if let Some(between) = awaiting_snapshot(family, &family.latest_parts().collect::<Vec<_>>()) {
        ingredients.push(Ingredient::new(Source::Override(between.kind, between.key()), None, None));
    }
    Some(Shipment::new(revision, ingredients))
}

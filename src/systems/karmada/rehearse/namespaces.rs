//! Karmada makes every new Namespace on every cluster, with no policy.

use super::scene::Scene;
use crate::{
    api::Kind,
    rollout::rehearsal::{ChangeKind, Effect, Rehearsal, Rehearsed, compare},
    systems::karmada::decide::{claim, render},
};

const OPT_OUT: &str = "namespace.karmada.io/skip-auto-propagation";

pub fn created(scene: &Scene) -> Vec<Rehearsal> {
    let mut all = Vec::new();
    for edit in scene.premise.changes_of(&[Kind::Namespace]).filter(|edit| edit.before.is_none()) {
        let Some(namespace) = edit.after.as_ref().filter(|after| after["metadata"]["labels"][OPT_OUT] != "true") else {
            continue;
        };
        if claim::is_reserved(&edit.identity.name) || edit.identity.name == "default" {
            continue;
        }
        let manifests = compare(&[], &[render::comparable(Kind::Namespace, namespace.clone())]);
        let mut rehearsal = Rehearsal::about(Rehearsed::Object(edit.identity.clone()));
        let add = |cluster| Effect { wave: Some(1), ..Effect::new(cluster, ChangeKind::Add, manifests.clone()) };
        rehearsal.effects = scene.members.iter().map(|member| add(&member.cluster.meta.name)).collect();
        rehearsal.covers.insert(edit.identity.in_any_version());
        rehearsal.note("Karmada makes every new Namespace on every cluster.");
        all.push(rehearsal);
    }
    all
}

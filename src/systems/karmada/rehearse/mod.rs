//! What a change will do to Karmada's policies: the detector, the scheduler and the overrides, run on a copy.

mod checks;
mod effects;
mod fate;
mod namespaces;
mod reach;
mod scene;

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::Value;

pub use self::reach::bindings_of;
use self::scene::Scene;
use crate::{
    api::{Identity, Query, RolloutRef},
    rollout::{
        MemberAnswer, MemberQuestion, Moment, Rehearsals,
        rehearsal::{Premise, Rehearsal},
    },
    state::State,
};

pub struct Policies;

impl Rehearsals for Policies {
    fn needs(&self, moment: Moment, premise: &Premise) -> Vec<Query> {
        let mut queries = reach::first_needs(moment.state, premise);
        if reach::has_karmada(moment.state, premise) {
            let after = scene::after(moment, premise);
            let scene = Scene::new(moment, &after, premise);
            queries.extend(reach::needs(&scene, &fate::all(&scene, reach::templates(&scene))));
        }
        queries
    }

    fn member_needs(&self, moment: Moment, premise: &Premise) -> Vec<MemberQuestion> {
        if !reach::has_karmada(moment.state, premise) || premise.question.only_moves() {
            return Vec::new();
        }
        let after = scene::after(moment, premise);
        let scene = Scene::new(moment, &after, premise);
        reach::member_needs(&scene, &fate::all(&scene, reach::templates(&scene)))
    }

    fn copies_of(&self, state: &State, objects: &[&Identity]) -> BTreeMap<Identity, Value> {
        let copy = |object: &&Identity| Some((object.in_any_version(), scene::carried_template(state, object)?));
        objects.iter().filter_map(copy).collect()
    }

    fn rehearse(&self, moment: Moment, premise: &Premise, members: &[MemberAnswer]) -> Vec<Rehearsal> {
        if !reach::has_karmada(moment.state, premise) {
            return Vec::new();
        }
        let after = scene::after(moment, premise);
        let scene = Scene::new(moment, &after, premise);
        let fates = fate::all(&scene, reach::templates(&scene));
        let mut by_rollout = BTreeMap::<RolloutRef, Vec<_>>::new();
        by_rollout.extend(
            reach::edited_policies(&scene).map(|policy| (RolloutRef::karmada_policy(policy.meta.key()), Vec::new())),
        );
        for fate in &fates {
            if let Some(rollout) = &fate.rollout {
                by_rollout.entry(rollout.clone()).or_default().push(fate);
            }
        }
        let rehearse = |(rollout, own): (RolloutRef, Vec<_>)| {
            let mut rehearsal = effects::of(&scene, &rollout, &own, members);
            checks::add(&mut rehearsal, &scene, &rollout, &own, &fates);
            rehearsal
        };
        let mut all: Vec<_> = by_rollout.into_par_iter().map(rehearse).collect();
        all.extend(namespaces::created(&scene));
        all
    }
}

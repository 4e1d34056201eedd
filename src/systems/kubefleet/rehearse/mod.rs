//! What a change will do to placements: the hub's snapshots, scheduler, rollout and overrides, run on a copy.

mod drain;
mod effects;
mod next_hub;
mod reach;
mod render;
mod selected;
mod waves;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde_json::Value;

use crate::{
    api::{
        Change, Identity, Kind, Query,
        kubefleet::{ResourceSnapshot, is_latest},
    },
    rollout::{
        MemberAnswer, Moment, Rehearsals,
        rehearsal::{Premise, Question, Rehearsal},
    },
    state::State,
};

pub struct Placements;

impl Rehearsals for Placements {
    fn needs(&self, moment: Moment, premise: &Premise) -> Vec<Query> {
        reach::needs(moment.state, premise)
    }

    fn copies_of(&self, state: &State, objects: &[&Identity]) -> BTreeMap<Identity, Value> {
        let mut missing: BTreeSet<_> = objects.iter().map(|object| object.in_any_version()).collect();
        let tables = [Kind::ClusterResourceSnapshot, Kind::ResourceSnapshot].map(|kind| state.table(kind).records());
        let mut newest_first: Vec<_> = tables.into_iter().flatten().collect();
        newest_first.sort_by_key(|record| (is_latest(record.meta()), record.meta().creation_timestamp));
        newest_first.reverse();
        let mut copies = BTreeMap::new();
        for record in newest_first {
            let Some(snapshot) = record.as_model::<ResourceSnapshot>() else { continue };
            let here: BTreeSet<_> = snapshot.selected().filter_map(|one| missing.take(&one.in_any_version())).collect();
            if here.is_empty() {
                continue;
            }
            for manifest in selected::in_part(record).unwrap_or_default() {
                let identity = Identity::of(&manifest).in_any_version();
                if here.contains(&identity) {
                    copies.insert(identity, manifest);
                }
            }
        }
        copies
    }

    fn rehearse(&self, moment: Moment, premise: &Premise, _: &[MemberAnswer]) -> Vec<Rehearsal> {
        let placements = reach::placements(moment.state, premise);
        if let Question::Drain(cluster, _) = &premise.question {
            return placements.par_iter().filter_map(|key| drain::rehearse(moment, key, cluster)).collect();
        }
        if placements.is_empty() {
            return Vec::new();
        }
        let mut after = premise.applied_to(moment.state, moment.now);
        next_hub::snapshot_overrides(&mut after, premise, moment.now);
        let passes: Vec<_> =
            placements.par_iter().map(|key| next_hub::Pass::of(moment, &after, premise, key)).collect();
        for record in passes.iter().flat_map(|pass| &pass.records) {
            after.apply(record.kind, Change::Upserted(record.clone()), moment.now);
        }
        let after = Moment { state: &after, ..moment };
        passes.into_par_iter().filter_map(|pass| effects::finish(pass, moment, after, premise)).collect()
    }
}

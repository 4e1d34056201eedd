//! What a change will do to placements: the hub's snapshots, scheduler, rollout and overrides, run on a copy.

mod drain;
mod effects;
mod next_hub;
mod reach;
mod render;
mod selected;
mod waves;

use rayon::prelude::*;
use serde_json::Value;

use crate::{
    api::{
        Change, Identity, Kind, Query, Record,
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

    fn copy_of(&self, state: &State, object: &Identity) -> Option<Value> {
        let wanted = object.in_any_version();
        let has_it = |record: &&Record| {
            let snapshot = record.as_model::<ResourceSnapshot>();
            snapshot.is_some_and(|snapshot| snapshot.selected().any(|one| one.in_any_version() == wanted))
        };
        let snapshots = [Kind::ClusterResourceSnapshot, Kind::ResourceSnapshot].map(|kind| state.table(kind).records());
        let newest = snapshots.into_iter().flatten().filter(has_it);
        let newest = newest.max_by_key(|record| (is_latest(record.meta()), record.meta().creation_timestamp))?;
        selected::in_part(newest)?.into_iter().find(|manifest| Identity::of(manifest).in_any_version() == wanted)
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

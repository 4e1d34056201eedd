//! A placement's releases: its resource snapshots, each with the overrides that were in force.

mod history;
mod objects;
mod overrides;
mod selectors;

use std::collections::BTreeSet;

use serde_json::json;

use self::{objects::Objects, overrides::Overrides};
use super::explain::{analysis::Analysis, edits, revisions};
use crate::{
    api::{
        Kind, Name, Problem, Query, RolloutRef, Time,
        kubefleet::{ResourceSnapshot, condition},
        pause::Found,
        time,
    },
    rollout::{
        MemberAnswer, Moment, Releases, Report,
        history::History,
        problem,
        restore::{self, Restoration, Undoing},
    },
    state::{State, kubefleet::Family},
};

pub struct Snapshots;

fn family<'a>(state: &'a State, rollout: &RolloutRef) -> Result<Family<'a>, Problem> {
    Family::of(state, &rollout.key).map(Family::after_undo).map_err(|gap| problem(&gap))
}

/// The snapshots with their contents. A history of these alone lacks an edit that has no snapshot yet.
pub fn kept_needs(state: &State, rollout: &RolloutRef) -> Vec<Query> {
    let overrides = family(state, rollout).map(|family| Overrides::of(&family).needs());
    [vec![revisions::snapshots(rollout)], overrides.unwrap_or_default()].concat()
}

/// By default the hub collects edits for 15 s after it has seen the first, and keeps 30 s between snapshots.
pub fn next_snapshot_due(latest: &ResourceSnapshot) -> Option<Time> {
    let collected = time::after(latest.change_detected()?, 16);
    Some(latest.meta.creation_timestamp.map_or(collected, |created| collected.max(time::after(created, 31))))
}

impl Releases for Snapshots {
    fn needs(&self, state: &State, rollout: &RolloutRef) -> Vec<Query> {
        let objects = family(state, rollout).map(|family| edits::needs(&family));
        [kept_needs(state, rollout), objects.unwrap_or_default()].concat()
    }

    fn restore_needs(&self, state: &State, rollout: &RolloutRef) -> Vec<Query> {
        let Ok(family) = family(state, rollout) else { return Vec::new() };
        let selected = family.resource_snapshots().flat_map(|snapshot| snapshot.selected());
        let mut queries: BTreeSet<_> = selected.map(edits::query_for).collect();
        queries.insert(Query::one(rollout.kind.kind(), &rollout.key).full());
        queries.extend([Kind::ClusterPlacement, Kind::Placement].map(|kind| objects::placements(kind, rollout)));
        queries.into_iter().collect()
    }

    fn history(&self, moment: Moment, report: &Report, _: &[MemberAnswer]) -> Result<History, Problem> {
        history::of(&family(moment.state, &report.summary.rollout)?, report, moment.now)
    }

    fn dates(&self, state: &State, rollout: &RolloutRef) -> Vec<(Time, Name)> {
        let Ok(family) = Family::of(state, &rollout.key) else { return Vec::new() };
        let masters = family.resource_snapshots().filter(|snapshot| snapshot.is_master());
        masters.filter_map(|one| Some((one.meta.creation_timestamp?, one.index()?.to_string().into()))).collect()
    }

    fn latest_source(&self, state: &State, rollout: &RolloutRef) -> Option<String> {
        let family = family(state, rollout).ok()?;
        Some(overrides::source(&family.latest?.meta.name, &Overrides::of(&family).latest()))
    }

    fn found(&self, state: &State, rollout: &RolloutRef) -> Option<Found> {
        let Family { placement, latest, .. } = family(state, rollout).ok()?;
        // With an edit on its way, the selectors may already be those of the next release.
        let is_marked = latest.is_some_and(|latest| latest.change_detected().is_some());
        if is_marked || placement.fresh(condition::SCHEDULED).is_none() {
            return None;
        }
        let selectors = placement.spec.resource_selectors.iter().map(|selector| json!(selector)).collect();
        Some(Found { selectors, ..Found::default() })
    }

    fn pending(&self, moment: Moment, report: &Report) -> Option<String> {
        let analysis = Analysis::of(moment, &report.summary.rollout).ok()?;
        // A new object of a kind that we do not list shows only in the hub's mark.
        let due = analysis.family.latest.and_then(|latest| next_snapshot_due(latest));
        let is_marked =
            !analysis.family.placement.is_external() && due.is_some_and(|due| moment.now < time::after(due, 3));
        analysis
            .unobserved()
            .or(is_marked.then(|| "the hub has seen an edit, and has made no snapshot of it yet".to_owned()))
    }

    fn restore(&self, moment: Moment, rollout: &RolloutRef, undoing: Undoing) -> Result<Restoration, Problem> {
        let family = family(moment.state, rollout)?;
        let present = &family.placement.spec.resource_selectors;
        let mut objects = Objects::new(&family, undoing, present.clone());
        let earlier = selectors::earlier(&family, undoing, &objects);
        objects.selectors.clone_from(&earlier.selectors);
        let mut restoration = restore::restore(undoing, &objects)?;
        let holder = moment.state.table(rollout.kind.kind()).find(rollout.kind.kind(), &rollout.key);
        let [present, wanted] =
            [present, &earlier.selectors].map(|all| all.iter().map(|one| json!(one)).collect::<Vec<_>>());
        restoration.restore_selectors(holder.map_err(|gap| problem(&gap))?, &present, &wanted);
        if earlier.is_rebuilt {
            restoration.notes.push(format!(
                "KubeFleet keeps no earlier selectors, so these are written to select what {} had. \
                 What they no longer select stays on the hub.",
                undoing.to.name
            ));
        }
        Ok(restoration)
    }
}

//! What is kept of each rollout's report, so that fleet-wide screens never have to work one out.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use crate::{
    api::{Name, RolloutRef, Time, time},
    rollout::{
        Cell, Next, Phase, Report, Source, Summary, Target, activity, cell,
        incident::Gap,
        timeline::{Entry, Timeline},
    },
    state::{State, karmada_policy::policy_over},
    systems,
};

const STRIP_CELLS: usize = 10;
const MAX_RECENT: usize = 2000;
/// How far back the activity goes, in seconds.
pub const RECENT_SECONDS: i64 = 3600;

#[derive(Default)]
pub struct Digest {
    pub summaries: BTreeMap<RolloutRef, Summary>,
    targets: BTreeMap<RolloutRef, Targets>,
    timelines: BTreeMap<RolloutRef, Timeline>,
    /// Every cluster that a rollout is placed on.
    pub clusters: HashMap<Name, ClusterTally>,
    /// The notable changes of all rollouts, oldest first. Those from before the first sight are as the hub remembers them.
    pub recent: VecDeque<(RolloutRef, Entry)>,
    /// Rollouts that have newly completed, got stuck or come to need a person, until someone takes them.
    pub alerts: VecDeque<(RolloutRef, Alert)>,
    /// The latest periods in which the data was stale. The last may still be open.
    pub outages: VecDeque<Gap>,
    is_stale: bool,
    reports: u64,
}

#[derive(Default)]
pub struct Targets {
    pub strip: Vec<Cell>,
    /// Sorted by name. Empty for a rollout whose targets are pods.
    pub clusters: Box<[Placed]>,
    /// Rises each time that the rollout is reported again.
    pub stamp: u64,
    /// It is stuck, or has a target that has failed under a pause or a promotion.
    pub is_failing: bool,
    pub versions_key: u64,
    /// For a Karmada binding, the policy that it is a part of.
    pub policy: Option<RolloutRef>,
}

/// One rollout on one cluster.
#[derive(PartialEq)]
pub struct Placed {
    pub cluster: Name,
    pub revision: Name,
    pub cell: Cell,
    pub drifted: bool,
}

/// Counts of rollouts.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ClusterTally {
    pub placed: usize,
    pub failed: usize,
    pub drifted: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Alert {
    Complete,
    Stuck,
    NeedsPerson,
}

impl Alert {
    pub fn of(summary: &Summary) -> Option<Self> {
        match (summary.phase, &summary.next) {
            (Phase::Complete, _) => Some(Self::Complete),
            (Phase::Stuck, _) => Some(Self::Stuck),
            (_, Next::Person(_)) => Some(Self::NeedsPerson),
            _ => None,
        }
    }
}

impl Targets {
    pub fn on(&self, cluster: &Name) -> Option<&Placed> {
        self.clusters
            .get(self.clusters.partition_point(|placed| placed.cluster < *cluster))
            .filter(|placed| placed.cluster == *cluster)
    }
}

/// Changes whenever the names of a rollout's versions may have.
pub fn versions_key(report: &Report) -> u64 {
    let mut seen = Vec::new();
    for target in report.targets() {
        let own = (&target.revision, target.updated, &target.hand_set_image, &target.earlier_images);
        seen.extend(Some(own).filter(|own| !seen.contains(own)));
    }
    seen.sort_unstable();
    let latest = report.release.iter().flat_map(|release| &release.ingredients);
    let has_overrides = latest.clone().any(|one| matches!(one.source, Source::Override(..)));
    // An override can give each cluster a tag of its own.
    let updated = if has_overrides { report.summary.counts.map(|counts| counts.updated) } else { None };
    BuildHasherDefault::<DefaultHasher>::default().hash_one((
        seen,
        updated,
        Vec::from_iter(latest.map(|one| &one.version)),
    ))
}

fn keep_last<T>(queue: &mut VecDeque<T>, more: impl IntoIterator<Item = T>) {
    queue.extend(more);
    queue.drain(..queue.len().saturating_sub(MAX_RECENT));
}

impl Digest {
    /// While `loading`, a difference from the last report is only the order in which the lists arrive.
    pub(super) fn add(&mut self, report: Report, state: &State, loading: bool, now: Time) {
        let rollout = report.summary.rollout.clone();
        if !loading {
            if report.summary.counts.is_some() && self.timeline(&rollout).is_none_or(|one| one.watched_since.is_none())
            {
                self.remember(&report, state, now);
            }
            let rollouts = self.timelines.len();
            let news = self.timelines.entry(rollout.clone()).or_default().record(&report, rollouts, now);
            let was_watched =
                self.timelines[&rollout].watched_since.is_some_and(|since| since < now) || !news.is_empty();
            let notable = news.into_iter().filter(|entry| activity::is_notable(&entry.happening));
            keep_last(&mut self.recent, notable.map(|entry| (rollout.clone(), entry)));
            let before = self.summaries.get(&rollout).filter(|before| was_watched && before.phase != Phase::Unknown);
            let alert = Alert::of(&report.summary)
                .filter(|alert| before.is_some_and(|before| Alert::of(before) != Some(*alert)));
            keep_last(&mut self.alerts, alert.map(|alert| (rollout.clone(), alert)));
        }
        let placed = |target: &Target| Placed {
            cluster: target.name.clone(),
            revision: target.revision.clone(),
            cell: Cell::of(target),
            drifted: target.drift().is_some(),
        };
        let mut clusters: Vec<_> = report.targets().filter(|_| rollout.kind.targets_clusters()).map(placed).collect();
        clusters.sort_by(|a, b| (&a.cluster, a.cell).cmp(&(&b.cluster, b.cell)));
        clusters.dedup_by(|a, b| a.cluster == b.cluster);
        self.reports += 1;
        let strip = cell::strip(report.targets().map(Cell::of), STRIP_CELLS);
        let is_failing = report.is_failing();
        let targets = Targets {
            is_failing,
            strip,
            clusters: clusters.into(),
            stamp: self.reports,
            versions_key: versions_key(&report),
            policy: policy_over(state, &rollout),
        };
        let old = self.targets.remove(&rollout).unwrap_or_default();
        self.tally(&old.clusters, &targets.clusters);
        self.targets.insert(rollout.clone(), targets);
        self.summaries.insert(rollout, report.summary);
    }

    fn remember(&mut self, report: &Report, state: &State, now: Time) {
        let rollout = &report.summary.rollout;
        // After a replay has gone back, what was known of the rollout is told afresh.
        if self.timelines.contains_key(rollout) {
            self.recent.retain(|(of, _)| of != rollout);
        }
        let entries = activity::remembered(report, systems::of(rollout).releases().dates(state, rollout));
        for entry in entries.into_iter().filter(|entry| (time::after(now, -RECENT_SECONDS)..=now).contains(&entry.at)) {
            self.recent
                .insert(self.recent.partition_point(|(_, other)| other.at <= entry.at), (rollout.clone(), entry));
        }
        keep_last(&mut self.recent, []);
    }

    pub fn rows(&self) -> impl Iterator<Item = (&Summary, &Targets)> + Clone {
        self.summaries.values().zip(self.targets.values())
    }

    /// Takes the failure that makes the data stale, if any does.
    pub(super) fn note_health(&mut self, failure: Option<String>, now: Time) {
        match (std::mem::replace(&mut self.is_stale, failure.is_some()), failure) {
            (true, _) => self.outages.back_mut().into_iter().for_each(|gap| gap.to = now),
            (false, failure) => keep_last(&mut self.outages, failure.map(|why| Gap { from: now, to: now, why })),
        }
    }

    pub(super) fn remove(&mut self, rollout: &RolloutRef) {
        self.summaries.remove(rollout);
        self.timelines.remove(rollout);
        let old = self.targets.remove(rollout).unwrap_or_default();
        self.tally(&old.clusters, &[]);
    }

    pub(super) fn rewind(&mut self, now: Time) {
        self.timelines.values_mut().for_each(|timeline| timeline.rewind(now));
        self.recent.retain(|(_, entry)| entry.at <= now);
    }

    fn tally(&mut self, old: &[Placed], new: &[Placed]) {
        // Most reports change one cluster of many, in its place.
        let mut changed = |from: &[Placed], to: &[Placed], step: isize| {
            for (_, placed) in from.iter().enumerate().filter(|(at, placed)| to.get(*at) != Some(placed)) {
                let tally = self.clusters.entry(placed.cluster.clone()).or_default();
                for (count, applies) in [
                    (&mut tally.placed, true),
                    (&mut tally.failed, placed.cell == Cell::Failed),
                    (&mut tally.drifted, placed.drifted),
                ] {
                    *count = count.saturating_add_signed(step * isize::from(applies));
                }
                if tally.placed == 0 {
                    self.clusters.remove(&placed.cluster);
                }
            }
        };
        changed(new, old, 1);
        changed(old, new, -1);
    }

    pub fn targets(&self, rollout: &RolloutRef) -> Option<&Targets> {
        self.targets.get(rollout)
    }

    pub fn timeline(&self, rollout: &RolloutRef) -> Option<&Timeline> {
        self.timelines.get(rollout)
    }
}

//! What is gathered of one rollout for its report.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;

use crate::{
    actions::reading::read_evidence,
    api::{Key, Kind, RolloutRef, Time, event::Event},
    cluster::{Reader, recording::Player},
    rollout::{
        Moment, Report,
        incident::{Gap, Incident, Objects, Observed},
        release::Release,
        timeline::{Happening, Timeline},
    },
    state::State,
    systems,
};

/// What is kept of one rollout while a recording plays.
pub struct Track {
    pub judged_at: Time,
    first: Report,
    last: Report,
    timeline: Timeline,
    revisions: Vec<Release>,
    objects: Vec<Objects>,
    /// Our Events are left on one of these.
    subjects: BTreeSet<(Kind, Key)>,
}

pub fn subjects(state: &State, rollout: &RolloutRef) -> impl Iterator<Item = (Kind, Key)> + use<> {
    let holder = systems::of(rollout).control().holder(state, rollout).map(|(kind, meta)| (kind, meta.key()));
    holder.into_iter().chain([(rollout.kind.kind(), rollout.key.clone())])
}

pub fn is_about(event: &Event, (kind, key): &(Kind, Key)) -> bool {
    event.is_about(*kind, &key.name) && (!key.is_namespaced() || event.meta.namespace == key.namespace)
}

impl Track {
    pub fn new(first: &Report, now: Time) -> Self {
        Self {
            judged_at: now,
            first: first.clone(),
            last: first.clone(),
            timeline: Timeline::unbounded(),
            revisions: Vec::new(),
            objects: Vec::new(),
            subjects: BTreeSet::new(),
        }
    }

    pub fn targets(&self) -> usize {
        self.last.summary.counts.map_or(0, |counts| counts.total)
    }

    pub async fn add(&mut self, report: Report, state: &mut State, player: &Player, now: Time) {
        let news = self.timeline.record(&report, 1, now);
        self.subjects.extend(subjects(state, &report.summary.rollout));
        self.last = report;
        self.judged_at = now;
        let is_release = news.iter().any(|entry| matches!(entry.happening, Happening::Release { .. }));
        if self.revisions.is_empty() || is_release {
            self.keep_revisions(state, player, now).await;
        }
        if self.timeline.watched_since.is_some() && (self.objects.is_empty() || is_release) {
            self.keep_objects(player).await;
        }
    }

    pub fn incident(&self, player: &Player, events: &[(Time, Arc<Event>)], gaps: Vec<Gap>) -> Incident {
        let events = events.iter().filter(|(_, event)| self.subjects.iter().any(|subject| is_about(event, subject)));
        Incident::of(Observed {
            period: (player.start(), player.end()),
            opening: &self.timeline.opening,
            first: Some(&self.first),
            last: &self.last,
            entries: self.timeline.entries.iter().collect(),
            revisions: &self.revisions,
            objects: &self.objects,
            events: events.map(|(at, event)| (*at, &**event)).collect(),
            gaps,
        })
    }

    /// The hub keeps no earlier template of a Karmada policy, nor an override that is gone.
    async fn keep_objects(&mut self, player: &Player) {
        let mut objects = Objects::new();
        for ingredient in self.last.release.iter().flat_map(|release| &release.ingredients) {
            let Some((kind, key)) = ingredient.source.object() else { continue };
            if let Ok(Some(Value::Object(mut object))) = player.get(kind, key).await {
                object.retain(|field, _| field != "metadata" && field != "status");
                objects.insert(ingredient.source.clone(), object.into());
            }
        }
        self.objects.push(objects);
    }

    /// A revision can be gone by the end, so each is read when it is released.
    async fn keep_revisions(&mut self, state: &mut State, player: &Player, now: Time) {
        for kept in releases_on_hub(state, player, &self.last, now).await {
            let is_other = |known: &Release| known.revision.id != kept.revision.id;
            self.revisions.retain(|known| is_other(known) || known.gap.is_none());
            if self.revisions.iter().all(is_other) {
                self.revisions.push(kept);
            }
        }
    }
}

/// Leaves the state as it was, because no watch keeps what is read here up to date.
pub async fn releases_on_hub(state: &mut State, reader: &dyn Reader, report: &Report, now: Time) -> Vec<Release> {
    let rollout = &report.summary.rollout;
    let releases = systems::of(rollout).releases();
    let watched = std::mem::take(&mut state.evidence);
    let queries = releases.needs(state, rollout);
    read_evidence(state, reader, queries, now).await;
    let history = releases.history(Moment { state, now, stuck_after: 0 }, report, &[]);
    state.evidence = watched;
    history.map(|history| history.releases).unwrap_or_default()
}

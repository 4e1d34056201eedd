//! Gathers what an incident's report needs: from a whole recording, or from what a dashboard has watched.

use std::collections::{BTreeMap, BTreeSet};

use futures::{FutureExt, StreamExt, stream::SelectAll};
use serde_json::Value;

use super::reading::read_evidence;
use crate::{
    api::{Change, Key, Kind, Problem, Query, Record, RolloutRef, Time, event::Event, health::HealthRules, time},
    cluster::{Freshness, Reader, recording::Player},
    observe,
    rollout::{
        Moment, Report,
        incident::{Gap, Incident, Objects, Observed},
        release::Release,
        timeline::{Happening, Timeline},
    },
    state::{Scope, State, SyncState, Touched, karmada_policy, touched_by},
    systems,
};

/// What is kept of one rollout while a recording plays.
struct Track {
    first: Report,
    last: Report,
    timeline: Timeline,
    revisions: Vec<Release>,
    objects: Vec<Objects>,
    /// Our Events are left on one of these.
    subjects: BTreeSet<(Kind, Key)>,
}

fn subjects(state: &State, rollout: &RolloutRef) -> impl Iterator<Item = (Kind, Key)> + use<> {
    let holder = systems::of(rollout).control().holder(state, rollout).map(|(kind, meta)| (kind, meta.key()));
    holder.into_iter().chain([(rollout.kind.kind(), rollout.key.clone())])
}

fn is_about(event: &Event, (kind, key): &(Kind, Key)) -> bool {
    event.is_about(*kind, &key.name) && (!key.is_namespaced() || event.meta.namespace == key.namespace)
}

impl Track {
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
async fn releases_on_hub(state: &mut State, reader: &dyn Reader, report: &Report, now: Time) -> Vec<Release> {
    let rollout = &report.summary.rollout;
    let releases = systems::of(rollout).releases();
    let watched = std::mem::take(&mut state.evidence);
    let queries = releases.needs(state, rollout);
    read_evidence(state, reader, queries, now).await;
    let history = releases.history(Moment { state, now, stuck_after: 0 }, report, &[]);
    state.evidence = watched;
    history.map(|history| history.releases).unwrap_or_default()
}

/// Plays the recording from its start, one event at a time.
pub async fn of_recording(
    player: &Player,
    scope: &Scope,
    stuck_after: i64,
    rules: &HealthRules,
) -> Result<Vec<Incident>, Problem> {
    let (mut position, mut now) = (player.position_at(player.start()), player.start());
    player.go_to(position)?;
    let (mut state, mut watched, mut changes) =
        (State::read_from(player.provenance()), BTreeSet::new(), SelectAll::new());
    state.rules = rules.clone();
    let mut wanted: Vec<_> =
        scope.rollout_kinds().into_iter().map(|kind| scope.root(kind)).chain([Query::actions()]).collect();
    let (mut tracks, mut events, mut outage) = (BTreeMap::<RolloutRef, Track>::new(), Vec::new(), None);
    let mut gaps: Vec<_> = player
        .silences()
        .iter()
        .map(|&(from, to)| Gap { from, to, why: "the recorder was not running".to_owned() })
        .collect();
    loop {
        let mut touched = Touched::NOTHING;
        loop {
            for query in wanted.drain(..).filter(|query| watched.insert(query.clone())) {
                let kind = query.kind;
                changes.push(player.watch(query).map(move |change| (kind, change)).boxed());
            }
            match changes.next().now_or_never().flatten() {
                None => break,
                Some((Kind::Event, Change::Upserted(event))) => {
                    events.extend(event.as_model::<Event>().map(|event| (now, event.clone())))
                }
                Some((Kind::Event, _)) => {}
                Some((kind, change)) => {
                    let is_whole = !matches!(change, Change::Upserted(_) | Change::Deleted(_));
                    let listed = touched_by(&state, &change, now);
                    touched = touched.and(karmada_policy::touched(&state, &change, &listed)).and(listed);
                    state.apply(kind, change, now);
                    wanted.extend(is_whole.then(|| scope.wanted(&state)).into_iter().flatten());
                }
            }
        }
        let failure = watched.iter().find_map(|query| match state.feed(query.kind) {
            SyncState::Stale { failure, .. } => Some(format!("the recorder had lost the hub ({failure})")),
            _ => None,
        });
        match failure {
            Some(why) => drop(outage.get_or_insert(Gap { from: now, to: player.end(), why })),
            None => gaps.extend(outage.take().map(|gap| Gap { to: now, ..gap })),
        }
        let due = tracks.iter().filter(|(_, track)| track.last.summary.review_at.is_some_and(|at| at <= now));
        let mut dirty: BTreeSet<_> = due.map(|(rollout, _)| rollout.clone()).collect();
        match touched {
            Touched::Rollouts(rollouts) => dirty.extend(rollouts),
            Touched::Everything => dirty.extend(state.rollouts_in(scope)),
        }
        // Old data must not turn into new verdicts as time passes.
        dirty.retain(|rollout| outage.is_none() && scope.covers(rollout) && state.has_rollout(rollout));
        for rollout in &dirty {
            let moment = Moment { state: &state, now, stuck_after };
            let report = systems::of(rollout).report(moment, rollout);
            let track = tracks.entry(rollout.clone()).or_insert_with(|| Track {
                first: report.clone(),
                last: report.clone(),
                timeline: Timeline::unbounded(),
                revisions: Vec::new(),
                objects: Vec::new(),
                subjects: BTreeSet::new(),
            });
            let news = track.timeline.record(&report, 1, now);
            track.last = report;
            track.subjects.extend(subjects(&state, rollout));
            let is_release = news.iter().any(|entry| matches!(entry.happening, Happening::Release { .. }));
            if track.revisions.is_empty() || is_release {
                track.keep_revisions(&mut state, player, now).await;
            }
            if track.timeline.watched_since.is_some() && (track.objects.is_empty() || is_release) {
                track.keep_objects(player).await;
            }
        }
        let review = tracks.values().filter_map(|track| track.last.summary.review_at).min();
        let review = review.map(|at| at.max(time::after(now, 1))).filter(|at| *at <= player.end() && outage.is_none());
        match (player.after(position).filter(|next| review.is_none_or(|at| player.time_of(*next) <= at)), review) {
            (Some(next), _) => (position, now) = (next, player.time_of(next)),
            (None, Some(review)) => now = review,
            (None, None) => break,
        }
        player.go_to(position)?;
    }
    gaps.extend(outage);
    gaps.extend(player.damage().map(|why| Gap { from: player.end(), to: player.end(), why }));
    gaps.sort_by_key(|gap| gap.from);
    let incident = |track: &Track| {
        let events = events.iter().filter(|(_, event)| track.subjects.iter().any(|subject| is_about(event, subject)));
        Incident::of(Observed {
            period: (player.start(), player.end()),
            opening: &track.timeline.opening,
            first: Some(&track.first),
            last: &track.last,
            entries: track.timeline.entries.iter().collect(),
            revisions: &track.revisions,
            objects: &track.objects,
            events: events.map(|(at, event)| (*at, &**event)).collect(),
            gaps: gaps.clone(),
        })
    };
    Ok(tracks.values().map(incident).collect())
}

/// `timeline` and `last` are what a dashboard has of the rollout.
pub async fn of_timeline(
    reader: &dyn Reader,
    timeline: Timeline,
    last: Report,
    gaps: Vec<Gap>,
    now: Time,
) -> Result<Incident, Problem> {
    let (rollout, from) = (&last.summary.rollout, timeline.watched_since.unwrap_or(now));
    let mut state = observe::load(reader, &Scope::One(rollout.clone()), Freshness::Cached, now).await;
    observe::check_access(&state, &[rollout.kind])?;
    let revisions = releases_on_hub(&mut state, reader, &last, now).await;
    let records =
        reader.list(&Query::actions().within(&rollout.key.namespace), Freshness::Cached).await.unwrap_or_default();
    let events = records
        .iter()
        .filter_map(Record::as_model::<Event>)
        .filter(|event| subjects(&state, rollout).any(|subject| is_about(event, &subject)));
    let events = events.filter_map(|event| Some((event.first_seen().filter(|at| *at >= time::whole(from))?, &**event)));
    Ok(Incident::of(Observed {
        period: (from, now),
        opening: &timeline.opening,
        first: None,
        last: &last,
        entries: timeline.entries.iter().collect(),
        revisions: &revisions,
        objects: &[],
        events: events.collect(),
        gaps,
    }))
}

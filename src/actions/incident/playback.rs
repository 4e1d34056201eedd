//! Plays a recording from its start, one event at a time, and follows each rollout through it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::{
    FutureExt, StreamExt,
    stream::{BoxStream, SelectAll},
};

use super::{agenda::Agenda, track::Track};
use crate::{
    api::{Change, Kind, Problem, Query, RolloutRef, Time, event::Event, health::HealthRules, time},
    cluster::{Reader, recording::Player},
    rollout::{
        Moment,
        incident::{Gap, Incident},
    },
    state::{Scope, State, SyncState, Touched, karmada_policy, touched_by},
    systems,
};

/// Judging a rollout takes as long as it has targets, and its events are as many. So what happens to the targets of a
/// larger one is judged once a second, which is as exact as a report's times are.
const MANY_TARGETS: usize = 25;

/// What the events of one position in the recording have changed.
struct Changed {
    touched: Touched,
    is_only_targets: bool,
}

struct Playback<'a> {
    player: &'a Player,
    scope: &'a Scope,
    stuck_after: i64,
    state: State,
    watched: BTreeSet<Query>,
    changes: SelectAll<BoxStream<'static, (Kind, Change)>>,
    tracks: BTreeMap<RolloutRef, Track>,
    agenda: Agenda,
    /// Those of our actions, each with the time at which it was seen.
    events: Vec<(Time, Arc<Event>)>,
    gaps: Vec<Gap>,
    outage: Option<Gap>,
}

fn is_of_one_target(kind: Kind) -> bool {
    use Kind::*;
    matches!(kind, ClusterBinding | Binding | Work | KarmadaWork | Pod | MemberCluster | KarmadaCluster | MemberReport)
}

impl Playback<'_> {
    fn watch(&mut self, queries: impl IntoIterator<Item = Query>) {
        for query in queries.into_iter().filter(|query| self.watched.insert(query.clone())) {
            let kind = query.kind;
            self.changes.push(self.player.watch(query).map(move |change| (kind, change)).boxed());
        }
    }

    fn take_changes(&mut self, now: Time) -> Changed {
        let mut changed = Changed { touched: Touched::NOTHING, is_only_targets: true };
        while let Some((kind, change)) = self.changes.next().now_or_never().flatten() {
            if kind == Kind::Event {
                if let Change::Upserted(event) = change {
                    self.events.extend(event.as_model::<Event>().map(|event| (now, event.clone())));
                }
                continue;
            }
            let is_one_object = matches!(change, Change::Upserted(_) | Change::Deleted(_));
            let listed = touched_by(&self.state, &change, now);
            changed.touched = changed.touched.and(karmada_policy::touched(&self.state, &change, &listed)).and(listed);
            changed.is_only_targets &= is_one_object && is_of_one_target(kind);
            self.state.apply(kind, change, now);
            if !is_one_object {
                self.watch(self.scope.wanted(&self.state));
            }
        }
        changed
    }

    fn note_outage(&mut self, now: Time) {
        let failure = self.watched.iter().find_map(|query| match self.state.feed(query.kind) {
            SyncState::Stale { failure, .. } => Some(format!("the recorder had lost the hub ({failure})")),
            _ => None,
        });
        match failure {
            Some(why) => drop(self.outage.get_or_insert(Gap { from: now, to: self.player.end(), why })),
            None => self.gaps.extend(self.outage.take().map(|gap| Gap { to: now, ..gap })),
        }
    }

    /// Those that are to be judged now. The other touched ones are put on the agenda.
    fn due(&mut self, changed: Changed, now: Time) -> BTreeSet<RolloutRef> {
        let mut due = self.agenda.take_due(now);
        let touched = match changed.touched {
            Touched::Rollouts(rollouts) => rollouts,
            Touched::Everything => self.state.rollouts_in(self.scope),
        };
        for rollout in touched {
            let large = self.tracks.get(&rollout).filter(|track| track.targets() > MANY_TARGETS);
            let rests_until = large.map(|track| time::after(time::whole(track.judged_at), 1).min(self.player.end()));
            if changed.is_only_targets && rests_until > Some(now) {
                self.agenda.set(&rollout, rests_until);
            } else {
                due.insert(rollout);
            }
        }
        due.retain(|rollout| self.scope.covers(rollout) && self.state.has_rollout(rollout));
        due
    }

    async fn judge(&mut self, rollout: &RolloutRef, now: Time) {
        let moment = Moment { state: &self.state, now, stuck_after: self.stuck_after };
        let report = systems::of(rollout).report(moment, rollout);
        self.agenda.set(rollout, report.summary.review_at.map(|at| at.max(time::after(now, 1))));
        let track = self.tracks.entry(rollout.clone()).or_insert_with(|| Track::new(&report, now));
        track.add(report, &mut self.state, self.player, now).await;
    }

    async fn play(&mut self) -> Result<(), Problem> {
        let player = self.player;
        let mut now = player.start();
        let mut position = player.position_at(now);
        player.go_to(position)?;
        let scope = self.scope;
        self.watch(scope.rollout_kinds().into_iter().map(|kind| scope.root(kind)).chain([Query::actions()]));
        loop {
            let changed = self.take_changes(now);
            self.note_outage(now);
            // Old data must not turn into new verdicts as time passes.
            let mut review = None;
            if self.outage.is_none() {
                for rollout in self.due(changed, now) {
                    self.judge(&rollout, now).await;
                }
                review = self.agenda.next().filter(|at| *at <= player.end());
            }
            let next_event = player.after(position).filter(|next| review.is_none_or(|at| player.time_of(*next) <= at));
            match (next_event, review) {
                (Some(next), _) => (position, now) = (next, player.time_of(next)),
                (None, Some(review)) => now = review,
                (None, None) => return Ok(()),
            }
            player.go_to(position)?;
        }
    }
}

pub async fn of_recording(
    player: &Player,
    scope: &Scope,
    stuck_after: i64,
    rules: &HealthRules,
) -> Result<Vec<Incident>, Problem> {
    let mut state = State::read_from(player.provenance());
    state.rules = rules.clone();
    let silence = |&(from, to): &(Time, Time)| Gap { from, to, why: "the recorder was not running".to_owned() };
    let mut playback = Playback {
        player,
        scope,
        stuck_after,
        state,
        watched: BTreeSet::new(),
        changes: SelectAll::new(),
        tracks: BTreeMap::new(),
        agenda: Agenda::default(),
        events: Vec::new(),
        gaps: player.silences().iter().map(silence).collect(),
        outage: None,
    };
    playback.play().await?;

    let Playback { tracks, events, mut gaps, outage, .. } = playback;
    gaps.extend(outage);
    gaps.extend(player.damage().map(|why| Gap { from: player.end(), to: player.end(), why }));
    gaps.sort_by_key(|gap| gap.from);
    Ok(tracks.values().map(|track| track.incident(player, &events, gaps.clone())).collect())
}

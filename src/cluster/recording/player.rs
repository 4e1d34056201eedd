//! A recording as a cluster that can be moved to any of its moments.

use std::{
    collections::BTreeSet,
    io,
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

use futures::{FutureExt, StreamExt, channel::mpsc, stream::BoxStream};
use serde_json::Value;

use super::{
    file::{Chunk, Contents, SILENCE_SECONDS, Segment, Tag},
    snapshot::{Effect, Snapshot, matching},
};
use crate::{
    api::{Change, Discovery, Key, Kind, Problem, Provenance, Query, Record, Served, Time, time},
    cluster::{Freshness, Reader, Reply},
};

/// A place between two events.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(usize);

pub struct Player {
    contents: Contents,
    playback: Mutex<Playback>,
}

#[derive(Default)]
struct Playback {
    snapshot: Snapshot,
    /// The last chunk applied to the snapshot, and the open segment, positioned just after it.
    head: Option<(usize, Segment)>,
    subscribers: Vec<(Query, mpsc::UnboundedSender<Change>)>,
}

impl Player {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        Ok(Self { contents: Contents::read(path)?, playback: Mutex::default() })
    }

    pub fn start(&self) -> Time {
        self.time_of(Position(0))
    }

    pub fn end(&self) -> Time {
        self.contents.end
    }

    pub fn time_of(&self, position: Position) -> Time {
        self.contents.chunks.get(position.0).map_or(self.end(), |chunk| chunk.at)
    }

    /// After every event up to and including `time`.
    pub fn position_at(&self, time: Time) -> Position {
        Position(self.contents.chunks.partition_point(|chunk| chunk.at <= time).saturating_sub(1))
    }

    pub fn silences(&self) -> &[(Time, Time)] {
        &self.contents.silences
    }

    /// What to tell whoever opens a file that is not whole.
    pub fn damage(&self) -> Option<String> {
        let end = time::stamp(self.end());
        self.contents.damage.map(|byte| {
            format!("the recording is cut short or damaged from byte {byte}, so it is read only up to {end}")
        })
    }

    /// A moment just after the end is no less known than one between two ticks.
    pub fn covers(&self, now: Time) -> bool {
        (time::whole(self.start())..=time::after(self.end(), SILENCE_SECONDS)).contains(&now)
    }

    /// Why the present position shows an earlier state than that of `now`, if it does.
    pub fn staleness(&self, now: Time) -> Option<String> {
        let silence = self.silences().iter().find(|(from, to)| (time::after(*from, 10)..*to).contains(&now));
        let playback = self.playback();
        let lost = playback
            .snapshot
            .0
            .values()
            .filter(|table| table.objects.is_some())
            .find_map(|table| table.failure.as_ref());
        let lost = lost.map(|failure| format!("the recorder had lost the hub ({failure})"));
        let stopped = silence.map(|(from, _)| *from).or(Some(self.end()).filter(|end| now > time::after(*end, 1)));
        lost.or(stopped.map(|since| format!("the recorder had not been running since {}", time::stamp(since))))
    }

    pub fn after(&self, position: Position) -> Option<Position> {
        let chunks = &self.contents.chunks;
        (position.0 + 1..chunks.len()).find(|at| chunks[*at].is_event()).map(Position)
    }

    /// Just before the last event that `position` shows.
    pub fn before(&self, position: Position) -> Option<Position> {
        let event = self.contents.chunks.iter().take(position.0 + 1).rposition(Chunk::is_event)?;
        Some(Position(event.saturating_sub(1)))
    }

    /// The number of events up to `position`, and the number in the whole recording.
    pub fn progress(&self, position: Position) -> (usize, usize) {
        let events = |upto: usize| self.contents.chunks.iter().take(upto).filter(|chunk| chunk.is_event()).count();
        (events(position.0 + 1), events(usize::MAX))
    }

    fn playback(&self) -> MutexGuard<'_, Playback> {
        self.playback.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Seeks to a position and sends each watch the differences. It blocks on reading the file.
    pub fn go_to(&self, Position(wanted): Position) -> Result<(), Problem> {
        let mut playback = self.playback();
        let keyframe =
            self.contents.chunks.iter().take(wanted + 1).rposition(|chunk| chunk.tag == Tag::Keyframe).unwrap_or(0);
        match playback.head.take().filter(|(at, _)| (keyframe..=wanted).contains(at)) {
            Some((at, segment)) => playback.play(segment, at, wanted),
            None => self.contents.segment(keyframe).and_then(|segment| playback.jump(segment, keyframe, wanted)),
        }
        .map_err(|error| {
            let moment = time::stamp(self.time_of(Position(wanted)));
            let cause = format!("the recording is damaged before {moment}: {error}");
            Problem::new(cause, "choose another moment with --now, or get another copy")
        })
    }
}

impl Playback {
    fn play(&mut self, mut segment: Segment, from: usize, to: usize) -> io::Result<()> {
        let mut objects = BTreeSet::new();
        let mut kinds = BTreeSet::new();
        let played = (from..to).try_for_each(|_| {
            segment.next_chunk(|line| match self.snapshot.apply(line) {
                Some(Effect::Object(kind, key)) => drop(objects.insert((kind, key))),
                Some(Effect::Whole(kind)) => drop(kinds.insert(kind)),
                None => {}
            })
        });
        self.announce(&kinds, &objects);
        self.head = played.is_ok().then_some((to, segment));
        played
    }

    fn jump(&mut self, mut segment: Segment, keyframe: usize, to: usize) -> io::Result<()> {
        let mut snapshot = Snapshot::default();
        (keyframe..=to).try_for_each(|_| segment.next_chunk(|line| drop(snapshot.apply(line))))?;
        let old = std::mem::replace(&mut self.snapshot, snapshot);
        let mut objects = BTreeSet::new();
        let mut kinds = BTreeSet::new();
        for kind in self.subscribers.iter().map(|(query, _)| query.kind) {
            let tables =
                old.0.get(&kind).zip(self.snapshot.0.get(&kind)).filter(|(old, new)| old.failure == new.failure);
            match tables.and_then(|(old, new)| old.objects.as_ref().zip(new.objects.as_ref())) {
                Some((before, after)) => {
                    let changed = before.keys().chain(after.keys()).filter(|key| before.get(key) != after.get(key));
                    objects.extend(changed.map(|key| (kind, key.clone())));
                }
                None => drop(kinds.insert(kind)),
            }
        }
        self.announce(&kinds, &objects);
        self.head = Some((to, segment));
        Ok(())
    }

    fn announce(&mut self, kinds: &BTreeSet<Kind>, objects: &BTreeSet<(Kind, Key)>) {
        self.subscribers.retain(|(_, subscriber)| !subscriber.is_closed());
        for (query, subscriber) in &self.subscribers {
            let changes = if kinds.contains(&query.kind) {
                whole(&self.snapshot, query)
            } else {
                objects
                    .iter()
                    .filter(|(kind, _)| *kind == query.kind)
                    .map(|(kind, key)| {
                        let gone =
                            || Record::decode(*kind, &serde_json::json!({ "metadata": key }).to_string(), query.detail);
                        self.snapshot
                            .object(*kind, key)
                            .and_then(|json| matching(query, key, json))
                            .map_or_else(|| Change::Deleted(gone()), Change::Upserted)
                    })
                    .collect()
            };
            changes.into_iter().for_each(|change| drop(subscriber.unbounded_send(change)));
        }
    }
}

/// The events that start a watch: the list, and the interruption if the recorder's watch was failing.
fn whole(snapshot: &Snapshot, query: &Query) -> Vec<Change> {
    match snapshot.select(query) {
        Ok(records) => [Change::Listed(records)]
            .into_iter()
            .chain(snapshot.0.get(&query.kind).and_then(|table| table.failure.clone()).map(Change::Interrupted))
            .collect(),
        Err(failure) => vec![Change::Interrupted(failure)],
    }
}

impl Reader for Player {
    fn list<'a>(&'a self, query: &'a Query, _: Freshness) -> Reply<'a, Vec<Record>> {
        async move { self.playback().snapshot.select(query) }.boxed()
    }

    fn watch(&self, query: Query) -> BoxStream<'static, Change> {
        let (subscriber, changes) = mpsc::unbounded();
        let mut playback = self.playback();
        let first = whole(&playback.snapshot, &query);
        playback.subscribers.push((query, subscriber));
        futures::stream::iter(first).chain(changes).boxed()
    }

    fn get<'a>(&'a self, kind: Kind, key: &'a Key) -> Reply<'a, Option<Value>> {
        async move { Ok(self.playback().snapshot.object(kind, key).and_then(|json| serde_json::from_str(json).ok())) }
            .boxed()
    }

    fn discover(&self) -> Reply<'_, Discovery> {
        let snapshot = &self.playback().snapshot;
        let listed = snapshot.0.iter().filter(|(_, table)| table.objects.is_some());
        let served = listed.map(|(kind, _)| Served { kind: *kind, preferred: true, watchable: true }).collect();
        async move { Ok(Discovery { served, incomplete: vec!["whatever the recording leaves out".into()] }) }.boxed()
    }

    fn provenance(&self) -> Provenance {
        Provenance::File
    }

    fn probe(&self) -> Reply<'_, ()> {
        async { Ok(()) }.boxed()
    }
}

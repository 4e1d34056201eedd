//! Which member is visited when. A few are read at a time, the selected and the worst first.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tokio::task::JoinSet;

use super::visit::{self, Outcome};
use crate::{
    api::{
        Change, Detail, Key, Kind, Name, Record, RolloutRef, Time,
        health::Standing,
        member::{Answer, Reply, Sighting, Urgency, Visit},
        time,
    },
    observe::sources::Sources,
};

/// How many members are read at a time. Each has one visit at a time.
pub const MAX_MEMBERS: usize = 8;
/// How long a member that did not answer is left alone.
const DOWN_SECONDS: i64 = 30;
/// Visits that are not urgent are spread out, to about this many a second.
const CALM_VISITS_PER_SECOND: usize = 50;
/// How far into the queue to look for a member that is not being read.
const LOOKAHEAD: usize = 256;

/// First in line first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Selected,
    NewFailure,
    InFlight,
    New,
    Again,
}

struct Entry {
    visit: Visit,
    /// A binding is also asked about by its policy.
    askers: BTreeSet<RolloutRef>,
    answer: Answer,
    /// When the answer last changed.
    changed: Time,
    /// `None` while it is being made.
    due: Option<Time>,
}

pub struct Schedule {
    sources: Sources,
    detail: Detail,
    entries: BTreeMap<Key, Entry>,
    asked: BTreeMap<RolloutRef, Vec<Key>>,
    /// These two may hold visits that have since been moved or dropped. `Entry::due` tells.
    later: BTreeSet<(Time, Key)>,
    ready: BTreeSet<(Rank, Time, Key)>,
    busy: BTreeSet<Name>,
    running: JoinSet<(Visit, Outcome)>,
    down: BTreeMap<Name, (Time, Reply)>,
    selected: Option<RolloutRef>,
    /// The answers that have changed, until someone takes them.
    pub changes: Vec<Change>,
}

fn record(answer: &Answer, visit: &Visit, detail: Detail) -> Record {
    Record::decode(Kind::MemberReport, &answer.to_object(visit).to_string(), detail)
}

impl Entry {
    fn standings(&self) -> impl Iterator<Item = &Standing> {
        let sightings = if let Reply::Read(sightings) = &self.answer.reply { &sightings[..] } else { &[] };
        sightings.iter().filter_map(|(_, one)| if let Sighting::Live(live) = one { Some(&live.standing) } else { None })
    }

    fn is_answered(&self) -> bool {
        self.answer.reply != Reply::Awaited && self.answer.delivery == self.visit.delivery
    }

    /// Whether its answer can be expected to change at any moment.
    fn is_in_flight(&self, now: Time) -> bool {
        let is_moving = |standing: &Standing| match standing {
            Standing::Underway(_) | Standing::Failing(_) => true,
            Standing::Unreported => now < time::after(self.changed, 60),
            _ => false,
        };
        let is_read = matches!(self.answer.reply, Reply::Read(_));
        is_read && (self.visit.urgency == Urgency::InFlight || self.standings().any(is_moving))
    }

    /// `visits` is how many there are in all.
    fn pause_seconds(&self, visits: usize, now: Time) -> i64 {
        let spread = i64::try_from(visits / CALM_VISITS_PER_SECOND).unwrap_or(i64::MAX);
        match &self.answer.reply {
            _ if self.is_in_flight(now) && now < time::after(self.changed, 120) => 2,
            _ if self.is_in_flight(now) => spread.max(2),
            Reply::Read(_) => spread.max(10),
            Reply::Awaited | Reply::Failed(_) | Reply::Doubted(_) => spread.max(DOWN_SECONDS),
        }
    }
}

impl Schedule {
    /// `detail` is how much of each answer its record keeps.
    pub fn new(sources: Sources, detail: Detail) -> Self {
        Self {
            sources,
            detail,
            entries: BTreeMap::new(),
            asked: BTreeMap::new(),
            later: BTreeSet::new(),
            ready: BTreeSet::new(),
            busy: BTreeSet::new(),
            running: JoinSet::new(),
            down: BTreeMap::new(),
            selected: None,
            changes: Vec::new(),
        }
    }

    /// These are all the visits that a rollout wants now.
    pub fn set(&mut self, asker: &RolloutRef, visits: &[Visit]) {
        if visits.is_empty() && !self.asked.contains_key(asker) {
            return;
        }
        let visits: Vec<_> = visits.iter().filter(|visit| self.sources.can_make(visit)).collect();
        let mut keys: Vec<_> = visits.into_iter().map(|visit| self.want(asker, visit)).collect();
        keys.sort();
        let before = self.asked.remove(asker).unwrap_or_default();
        for key in before.iter().filter(|key| keys.binary_search(key).is_err()) {
            let is_unwanted =
                self.entries.get_mut(key).is_some_and(|one| one.askers.remove(asker) && one.askers.is_empty());
            if is_unwanted && let Some(entry) = self.entries.remove(key) {
                self.changes.push(Change::Deleted(record(&entry.answer, &entry.visit, self.detail)));
            }
        }
        if !keys.is_empty() {
            self.asked.insert(asker.clone(), keys);
        }
    }

    fn want(&mut self, asker: &RolloutRef, visit: &Visit) -> Key {
        let key = visit.key();
        if let Some(entry) = self.entries.get_mut(&key) {
            if !entry.askers.contains(asker) {
                entry.askers.insert(asker.clone());
            }
            // One that is being made is queued again when it comes back.
            if entry.visit != *visit {
                entry.visit = visit.clone();
                if entry.due.is_some() {
                    self.queue(&key, self.sources.clock.now());
                }
            }
            return key;
        }
        let now = self.sources.clock.now();
        let answer = Answer { cluster: visit.cluster.clone(), delivery: visit.delivery, reply: Reply::Awaited };
        self.changes.push(Change::Upserted(record(&answer, visit, self.detail)));
        let askers = [asker.clone()].into();
        self.entries.insert(key.clone(), Entry { visit: visit.clone(), askers, answer, changed: now, due: None });
        self.queue(&key, now);
        key
    }

    fn queue(&mut self, key: &Key, due: Time) {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.due = Some(due);
            self.later.insert((due, key.clone()));
        }
    }

    /// Its visits go before all others.
    pub fn select(&mut self, rollout: Option<&RolloutRef>) {
        if self.selected.as_ref() == rollout {
            return;
        }
        self.selected = rollout.cloned();
        let now = self.sources.clock.now();
        for key in rollout.and_then(|rollout| self.asked.get(rollout)).into_iter().flatten() {
            let due = self.entries.get(key).and_then(|entry| entry.due).filter(|due| *due <= now);
            self.ready.extend(due.map(|due| (Rank::Selected, due, key.clone())));
        }
    }

    fn rank(&self, entry: &Entry, now: Time) -> Rank {
        match entry.visit.urgency {
            _ if self.down.contains_key(&entry.visit.cluster) && entry.is_answered() => Rank::Again,
            _ if self.selected.as_ref().is_some_and(|selected| entry.askers.contains(selected)) => Rank::Selected,
            Urgency::Failing | Urgency::InFlight if !entry.is_answered() => {
                if entry.visit.urgency == Urgency::Failing {
                    Rank::NewFailure
                } else {
                    Rank::InFlight
                }
            }
            _ if !entry.is_answered() => Rank::New,
            Urgency::InFlight if entry.is_in_flight(now) => Rank::InFlight,
            _ => Rank::Again,
        }
    }

    /// Starts the visits that are due, as far as there is room.
    pub fn start_due(&mut self) {
        let now = self.sources.clock.now();
        while let Some((due, key)) = self.later.first().filter(|(due, _)| *due <= now).cloned() {
            self.later.pop_first();
            let rank = self.entries.get(&key).map(|entry| self.rank(entry, now));
            self.ready.extend(rank.map(|rank| (rank, due, key)));
        }
        while self.running.len() < MAX_MEMBERS {
            let is_free = |(.., key): &&(Rank, Time, Key)| {
                self.entries.get(key).is_none_or(|entry| !self.busy.contains(&entry.visit.cluster))
            };
            let Some(next) = self.ready.iter().take(LOOKAHEAD).find(is_free).cloned() else { return };
            self.ready.remove(&next);
            let (_, due, key) = next;
            let Some(entry) = self.entries.get_mut(&key).filter(|entry| entry.due == Some(due)) else { continue };
            entry.due = None;
            let visit = entry.visit.clone();
            match self.down.get(&visit.cluster).filter(|(until, _)| now < *until) {
                Some((_, reply)) => self.answer(&visit, reply.clone(), now),
                None => {
                    self.busy.insert(visit.cluster.clone());
                    let sources = self.sources.clone();
                    self.running.spawn(async move {
                        let outcome = visit::make(&sources, &visit).await;
                        (visit, outcome)
                    });
                }
            }
        }
    }

    fn answer(&mut self, visit: &Visit, reply: Reply, now: Time) {
        let key = visit.key();
        let visits = self.entries.len();
        let Some(entry) = self.entries.get_mut(&key) else { return };
        let answer = Answer { cluster: visit.cluster.clone(), delivery: visit.delivery, reply };
        if answer != entry.answer {
            self.changes.push(Change::Upserted(record(&answer, visit, self.detail)));
            entry.answer = answer;
            entry.changed = now;
        }
        let pause = if entry.visit == *visit { entry.pause_seconds(visits, now) } else { 0 };
        self.queue(&key, time::after(now, pause));
    }

    fn finish(&mut self, visit: &Visit, Outcome { reply, is_down }: Outcome) {
        let now = self.sources.clock.now();
        self.busy.remove(&visit.cluster);
        if is_down {
            self.down.insert(visit.cluster.clone(), (time::after(now, DOWN_SECONDS), reply.clone()));
        } else {
            self.down.remove(&visit.cluster);
        }
        self.answer(visit, reply, now);
    }

    /// Makes visits until an answer has changed. Safe to cancel.
    pub async fn wait(&mut self) {
        let clock = self.sources.clock.clone();
        while self.changes.is_empty() {
            self.start_due();
            let next = self.later.first().map(|(due, _)| *due);
            tokio::select! {
                biased;
                () = async {}, if !self.changes.is_empty() => {}
                Some(Ok((visit, outcome))) = self.running.join_next() => self.finish(&visit, outcome),
                () = async { clock.sleep_until(next.unwrap_or(Time::MAX_UTC)).await }, if next.is_some() => {}
                else => std::future::pending().await,
            }
        }
    }

    /// Takes in the visits that have ended, and starts more. For a caller that is too busy to wait.
    pub fn poll(&mut self) {
        while let Some(Ok((visit, outcome))) = self.running.try_join_next() {
            self.finish(&visit, outcome);
        }
        self.start_due();
    }

    /// The rollouts whose reports read this answer.
    pub fn askers(&self, key: &Key) -> impl Iterator<Item = &RolloutRef> {
        self.entries.get(key).into_iter().flat_map(|entry| &entry.askers)
    }

    /// Whether a member has never answered this rollout.
    pub fn awaits_first_answer(&self, asker: &RolloutRef) -> bool {
        let entries = self.asked.get(asker).into_iter().flatten().filter_map(|key| self.entries.get(key));
        entries.into_iter().any(|entry| entry.answer.reply == Reply::Awaited)
    }
}

/// Makes each visit once, for a command. Those that have not been answered in time say so.
pub async fn ask_once(sources: &Sources, visits: &[(RolloutRef, Vec<Visit>)], patience: Duration) -> Vec<Change> {
    let mut schedule = Schedule::new(sources.clone(), Detail::Full);
    for (asker, visits) in visits {
        schedule.set(asker, visits);
    }
    let asking = async {
        schedule.start_due();
        // Only the first round counts.
        schedule.later.clear();
        while let Some(Ok((visit, outcome))) = schedule.running.join_next().await {
            schedule.finish(&visit, outcome);
            schedule.later.clear();
            schedule.start_due();
        }
    };
    let _ = tokio::time::timeout(patience, asking).await;
    let last_word = |mut entry: Entry| {
        if entry.answer.reply == Reply::Awaited {
            entry.answer.reply = Reply::Failed(format!("it had not answered after {}s", patience.as_secs()));
        }
        Change::Upserted(record(&entry.answer, &entry.visit, Detail::Full))
    };
    schedule.entries.into_values().map(last_word).collect()
}

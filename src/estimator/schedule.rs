//! When each binding is next asked about.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use chrono::TimeDelta;

use crate::api::{Key, Time, karmada::Question};

/// The least time before a change of status alone causes a binding to be estimated again.
const MIN_INTERVAL: TimeDelta = TimeDelta::seconds(10);

struct Entry {
    question: Option<Question>,
    /// When it was last asked about, and at which generation.
    asked: Option<(Time, i64)>,
    due: Time,
}

pub(super) struct Schedule {
    interval: TimeDelta,
    entries: BTreeMap<Key, Entry>,
    queue: BTreeSet<(Time, Key)>,
}

impl Schedule {
    pub fn new(interval: Duration) -> Self {
        let interval = TimeDelta::from_std(interval).unwrap_or(TimeDelta::MAX).min(TimeDelta::days(365));
        Self { interval, entries: BTreeMap::new(), queue: BTreeSet::new() }
    }

    pub fn replace(&mut self, questions: BTreeMap<Key, Question>, now: Time) {
        let gone: Vec<_> = self.entries.keys().filter(|key| !questions.contains_key(key)).cloned().collect();
        gone.into_iter().for_each(|key| self.set(key, None, now));
        questions.into_iter().for_each(|(key, question)| self.set(key, Some(question), now));
    }

    pub fn set(&mut self, key: Key, question: Option<Question>, now: Time) {
        let old = self.entries.get(&key);
        if old.and_then(|old| old.question.as_ref()) == question.as_ref() {
            return;
        }
        let asked = old.and_then(|old| old.asked);
        // After a spec change, wait a full interval, so that replicas are descheduled at most once in each.
        let due = asked.map_or(now, |(at, generation)| {
            let same_spec = question.as_ref().is_some_and(|question| question.binding_generation == generation);
            at + if same_spec { self.interval.min(MIN_INTERVAL) } else { self.interval }
        });
        self.put(key, Entry { question, asked, due });
    }

    pub fn next_due(&self) -> Option<Time> {
        self.queue.first().map(|(due, _)| *due)
    }

    /// Takes a binding that is due, with its question. A binding with no question leaves the schedule.
    pub fn take_due(&mut self, now: Time) -> Option<(Key, Option<Question>)> {
        self.next_due().filter(|due| *due <= now)?;
        let (_, key) = self.queue.pop_first()?;
        let question = self.entries.remove(&key)?.question;
        if let Some(question) = &question {
            let asked = Some((now, question.binding_generation));
            self.put(key.clone(), Entry { question: Some(question.clone()), asked, due: now + self.interval });
        }
        Some((key, question))
    }

    fn put(&mut self, key: Key, entry: Entry) {
        let due = entry.due;
        if let Some(old) = self.entries.insert(key.clone(), entry) {
            self.queue.remove(&(old.due, key.clone()));
        }
        self.queue.insert((due, key));
    }
}

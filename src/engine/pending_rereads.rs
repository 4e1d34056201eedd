//! Objects that must be read again before anything that depends on them is planned.

use std::collections::BTreeMap;

use crate::{
    api::{Failure, Key, Kind, Time, time},
    rollout::Task,
};

const MOST_READS: usize = 8;

/// One consistent `get`.
#[derive(Debug, Clone)]
pub struct Read {
    pub kind: Kind,
    pub key: Key,
    ticket: u64,
}

pub struct Doubt {
    /// The one task that waits, after a conflict. With none they all do: a write of ours may be missing.
    waiting: Option<Task>,
    reading: Reading,
    failure: Option<Failure>,
}

#[derive(PartialEq)]
enum Reading {
    Due(Time),
    Asked { ticket: u64, overtaken: bool },
}

#[derive(Default)]
pub struct PendingRereads {
    open: BTreeMap<(Kind, Key), Doubt>,
    tickets: u64,
}

impl PendingRereads {
    /// A read that is already under way began too early to settle this.
    pub fn raise(&mut self, kind: Kind, key: &Key, waiting: Option<&Task>, now: Time) {
        let object = (kind, key.clone());
        let waiting = waiting.filter(|_| !self.open.contains_key(&object)).cloned();
        self.open.insert(object, Doubt { waiting, reading: Reading::Due(now), failure: None });
    }

    pub fn holding_all(&self) -> Option<(Kind, &Key, Option<&Failure>)> {
        let ((kind, key), doubt) = self.open.iter().find(|(_, doubt)| doubt.waiting.is_none())?;
        Some((*kind, key, doubt.failure.as_ref()))
    }

    pub fn holds(&self, task: &Task) -> bool {
        self.open.values().any(|doubt| doubt.waiting.as_ref() == Some(task))
    }

    pub fn next(&mut self, now: Time) -> Option<Read> {
        self.due().filter(|due| *due <= now)?;
        let ((kind, key), doubt) =
            self.open.iter_mut().find(|(_, doubt)| matches!(doubt.reading, Reading::Due(due) if due <= now))?;
        self.tickets += 1;
        doubt.reading = Reading::Asked { ticket: self.tickets, overtaken: false };
        Some(Read { kind: *kind, key: key.clone(), ticket: self.tickets })
    }

    /// When the next read can start.
    pub fn due(&self) -> Option<Time> {
        let waiting = || {
            self.open.values().filter_map(|doubt| if let Reading::Due(due) = doubt.reading { Some(due) } else { None })
        };
        waiting().min().filter(|_| self.open.len() - waiting().count() < MOST_READS)
    }

    /// Notes that the state has changed for one object, or for all of a kind, during a read.
    pub fn overtake(&mut self, kind: Kind, key: Option<&Key>) {
        for ((doubted_kind, doubted), doubt) in &mut self.open {
            if let Reading::Asked { overtaken, .. } = &mut doubt.reading {
                *overtaken |= *doubted_kind == kind && key.is_none_or(|key| key == doubted);
            }
        }
    }

    /// Whether the state has changed under the read. `None` if its answer is no longer wanted.
    pub fn was_overtaken(&self, read: &Read) -> Option<bool> {
        match self.open.get(&(read.kind, read.key.clone()))?.reading {
            Reading::Asked { ticket, overtaken } if ticket == read.ticket => Some(overtaken),
            _ => None,
        }
    }

    pub fn ask_again(&mut self, read: Read, failure: Option<Failure>, now: Time) {
        if let Some(doubt) = self.open.get_mut(&(read.kind, read.key)) {
            doubt.reading = Reading::Due(time::after(now, failure.is_some().into()));
            doubt.failure = failure;
        }
    }

    pub fn settle(&mut self, read: Read) {
        self.open.remove(&(read.kind, read.key));
    }
}

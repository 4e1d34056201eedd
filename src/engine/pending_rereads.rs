//! Objects that must be read again before anything that depends on them is planned.

use std::collections::BTreeMap;

use crate::{
    api::{Failure, Key, Kind, Time, time},
    rollout::Task,
};

const MAX_READS: usize = 8;

/// One consistent `get`.
#[derive(Debug, Clone)]
pub struct Read {
    pub kind: Kind,
    pub key: Key,
    ticket: u64,
}

pub struct Reread {
    /// The task that must wait, after a conflict. `None` blocks every task, as the cache may lack our write.
    waiting: Option<Task>,
    state: ReadState,
    failure: Option<Failure>,
}

#[derive(PartialEq)]
enum ReadState {
    Due(Time),
    Asked { ticket: u64, overtaken: bool },
}

#[derive(Default)]
pub struct PendingRereads {
    open: BTreeMap<(Kind, Key), Reread>,
    tickets: u64,
}

impl PendingRereads {
    /// Asks for a new read. One already in flight is ignored, because it may return the older object.
    pub fn request(&mut self, kind: Kind, key: &Key, waiting: Option<&Task>, now: Time) {
        let object = (kind, key.clone());
        let waiting = waiting.filter(|_| !self.open.contains_key(&object)).cloned();
        self.open.insert(object, Reread { waiting, state: ReadState::Due(now), failure: None });
    }

    pub fn blocking_all(&self) -> Option<(Kind, &Key, Option<&Failure>)> {
        let ((kind, key), reread) = self.open.iter().find(|(_, reread)| reread.waiting.is_none())?;
        Some((*kind, key, reread.failure.as_ref()))
    }

    pub fn holds(&self, task: &Task) -> bool {
        self.open.values().any(|reread| reread.waiting.as_ref() == Some(task))
    }

    pub fn next(&mut self, now: Time) -> Option<Read> {
        self.due().filter(|due| *due <= now)?;
        let ((kind, key), reread) =
            self.open.iter_mut().find(|(_, reread)| matches!(reread.state, ReadState::Due(due) if due <= now))?;
        self.tickets += 1;
        reread.state = ReadState::Asked { ticket: self.tickets, overtaken: false };
        Some(Read { kind: *kind, key: key.clone(), ticket: self.tickets })
    }

    /// When the next read can start.
    pub fn due(&self) -> Option<Time> {
        let waiting = || {
            self.open
                .values()
                .filter_map(|reread| if let ReadState::Due(due) = reread.state { Some(due) } else { None })
        };
        if self.open.len() - waiting().count() < MAX_READS { waiting().min() } else { None }
    }

    /// Notes that the state has changed for one object, or for all of a kind, during a read.
    pub fn overtake(&mut self, kind: Kind, key: Option<&Key>) {
        for ((reread_kind, reread_key), reread) in &mut self.open {
            if let ReadState::Asked { overtaken, .. } = &mut reread.state {
                *overtaken |= *reread_kind == kind && key.is_none_or(|key| key == reread_key);
            }
        }
    }

    /// Whether the state has changed under the read. `None` if its answer is no longer wanted.
    pub fn was_overtaken(&self, read: &Read) -> Option<bool> {
        match self.open.get(&(read.kind, read.key.clone()))?.state {
            ReadState::Asked { ticket, overtaken } if ticket == read.ticket => Some(overtaken),
            _ => None,
        }
    }

    pub fn ask_again(&mut self, read: Read, failure: Option<Failure>, now: Time) {
        if let Some(reread) = self.open.get_mut(&(read.kind, read.key)) {
            reread.state = ReadState::Due(time::after(now, failure.is_some().into()));
            reread.failure = failure;
        }
    }

    pub fn complete(&mut self, read: Read) {
        self.open.remove(&(read.kind, read.key));
    }
}

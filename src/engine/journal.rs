//! The latest writes, with their reasons and results. It holds no object bodies.

use std::collections::VecDeque;

use super::work_queue::is_conflict;
use crate::api::{Failure, Key, Kind, RolloutRef, Time};

const KEPT: usize = 200;

pub struct Entry {
    pub at: Time,
    pub rollout: Option<RolloutRef>,
    pub object: (Kind, Key),
    pub reason: String,
    /// Empty for a write that failed, and while there is no screen to show it.
    pub changed: String,
    pub failure: Option<Failure>,
}

impl Entry {
    pub fn result(&self) -> &'static str {
        match &self.failure {
            None => "ok",
            Some(failure) if is_conflict(failure) => "conflict",
            Some(_) => "error",
        }
    }
}

#[derive(Default)]
pub struct Journal {
    /// The newest first.
    pub entries: VecDeque<Entry>,
}

impl Journal {
    pub fn add(&mut self, entry: Entry) {
        self.entries.truncate(KEPT - 1);
        self.entries.push_front(entry);
    }
}

//! When each rollout of a recording is to be judged again, although no event may touch it.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{RolloutRef, Time};

#[derive(Default)]
pub struct Agenda {
    by_time: BTreeSet<(Time, RolloutRef)>,
    by_rollout: BTreeMap<RolloutRef, Time>,
}

impl Agenda {
    pub fn set(&mut self, rollout: &RolloutRef, at: Option<Time>) {
        if let Some(earlier) = self.by_rollout.remove(rollout) {
            self.by_time.remove(&(earlier, rollout.clone()));
        }
        if let Some(at) = at {
            self.by_time.insert((at, rollout.clone()));
            self.by_rollout.insert(rollout.clone(), at);
        }
    }

    pub fn next(&self) -> Option<Time> {
        self.by_time.first().map(|(at, _)| *at)
    }

    pub fn take_due(&mut self, now: Time) -> BTreeSet<RolloutRef> {
        let due = self.by_time.iter().take_while(|(at, _)| *at <= now);
        let due: BTreeSet<_> = due.map(|(_, rollout)| rollout.clone()).collect();
        due.iter().for_each(|rollout| self.set(rollout, None));
        due
    }
}

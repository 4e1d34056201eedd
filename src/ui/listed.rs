//! The versions of the rollouts that a list has on screen. Their manifests are read once, and not kept.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use tokio::task::JoinSet;

use crate::{
    api::{RolloutRef, Time, time},
    observe::{self, Observer},
    rollout::{Part, versions::Versions, wording::report},
    state::Table,
    systems,
};

const MAX_KEPT: usize = 512;
const AT_ONCE: usize = 4;

pub struct Named {
    pub versions: Rc<Versions>,
    /// `2.4 → 2.5`.
    pub journey: String,
    key: u64,
    /// When a read that has told less than it might is made again.
    retry_at: Option<Time>,
}

pub struct Answer {
    rollout: RolloutRef,
    key: u64,
    tables: Vec<Table>,
}

#[derive(Default)]
pub struct Listed {
    named: BTreeMap<RolloutRef, Named>,
    /// What the frame that is being drawn has asked for.
    asked: RefCell<Vec<RolloutRef>>,
    on_screen: Vec<RolloutRef>,
    being_read: BTreeSet<RolloutRef>,
    pub reads: JoinSet<Answer>,
}

impl Listed {
    /// What is known so far. Asking has it read once the cursor rests.
    pub fn ask(&self, rollout: &RolloutRef) -> Option<&Named> {
        self.asked.borrow_mut().push(rollout.clone());
        self.known(rollout)
    }

    pub fn known(&self, rollout: &RolloutRef) -> Option<&Named> {
        self.named.get(rollout)
    }

    /// Returns the rollouts that the frame has shown.
    pub fn end_frame(&mut self) -> &[RolloutRef] {
        self.on_screen = self.asked.take();
        &self.on_screen
    }

    fn outdated(&self, observer: &Observer) -> Option<(&RolloutRef, u64)> {
        let now = observer.clock.now();
        self.on_screen.iter().filter(|rollout| !self.being_read.contains(*rollout)).find_map(|rollout| {
            let digest = observer.digest_for(rollout);
            let key = digest.summaries.get(rollout)?.counts.and(digest.targets(rollout))?.versions_key;
            let is_current = |named: &Named| named.key == key && named.retry_at.is_none_or(|at| now < at);
            (!self.named.get(rollout).is_some_and(is_current)).then_some((rollout, key))
        })
    }

    pub fn can_read(&self, observer: &Observer) -> bool {
        self.reads.len() < AT_ONCE && self.outdated(observer).is_some()
    }

    pub fn read_next(&mut self, observer: &Observer) {
        let Some((rollout, key)) = self.outdated(observer).map(|(rollout, key)| (rollout.clone(), key)) else { return };
        let queries = systems::of(&rollout).needs(observer.moment(), &rollout, &Part::Versions);
        let reader = observer.reader();
        let now = observer.clock.now();
        self.being_read.insert(rollout.clone());
        self.reads
            .spawn(async move { Answer { rollout, key, tables: observe::load_tables(&*reader, queries, now).await } });
    }

    pub fn keep(&mut self, Answer { rollout, key, tables }: Answer, observer: &Observer) {
        self.being_read.remove(&rollout);
        let system = systems::of(&rollout);
        let moment = observer.moment();
        let earlier = self.named.remove(&rollout);
        let report = system.report(moment, &rollout);
        let versions = system.versions(moment, &rollout, &Vec::from_iter(&tables));
        let versions = earlier
            .iter()
            .fold(versions, |versions, earlier| versions.remembering(&earlier.versions))
            .with_members(&report);
        let retry_in = match earlier.is_some_and(|earlier| earlier.key == key) {
            _ if tables.iter().any(|table| !table.feed.has_data() && !table.feed.is_absent()) => Some(60),
            // The server's cache can be a moment behind the watch that told of a new revision.
            false if versions.latest_tag().is_none() && !tables.is_empty() => Some(3),
            _ => None,
        };
        if self.named.len() >= MAX_KEPT {
            self.named.retain(|kept, _| self.on_screen.contains(kept));
        }
        let journey = report::journey(&report, &versions);
        let retry_at = retry_in.map(|wait| time::after(moment.now, wait));
        self.named.insert(rollout, Named { versions: Rc::new(versions), journey, key, retry_at });
    }
}

//! The scheduler with no runtime, where every event and reply comes when the test says.

use std::collections::BTreeMap;

use super::*;
use crate::{
    api::Change,
    cluster::embedded::WatchQueue,
    engine::{Scheduler, Step, pending_rereads::Read, scheduler::Job},
};

enum Underway {
    Sent(Box<Job>),
    Answered(Box<Job>, Result<Value, Failure>),
    Asked(Read),
    Found(Read, Option<Value>),
}

struct Rig {
    server: Arc<Embedded>,
    scheduler: Scheduler,
    watches: BTreeMap<Kind, WatchQueue>,
    underway: Vec<Underway>,
    now: Time,
    plans: usize,
}

impl Rig {
    fn new(seed: u64) -> Self {
        let server = Embedded::new(Clock::stopped_at(start()), seed);
        let mut scheduler = Scheduler::new(Arc::new(Copier), seed);
        scheduler.discovered(server.discover_now());
        Self { server, scheduler, watches: BTreeMap::new(), underway: Vec::new(), now: start(), plans: 0 }
    }

    fn think(&mut self) {
        while let Some(step) = self.scheduler.next(self.now) {
            match step {
                Step::Watch(query) => drop(self.watches.insert(query.kind, self.server.watch_now(query))),
                Step::Unwatch(kind) => drop(self.watches.remove(&kind)),
                Step::Read(read) => self.underway.push(Underway::Asked(read)),
                Step::Write(job) => {
                    assert!(self.writers().all(|task| *task != job.task), "a task runs twice at once");
                    self.underway.push(Underway::Sent(job));
                }
                Step::Planned(_) => self.plans += 1,
            }
        }
    }

    fn writers(&self) -> impl Iterator<Item = &Task> {
        self.underway.iter().filter_map(|request| match request {
            Underway::Sent(job) | Underway::Answered(job, _) => Some(&job.task),
            _ => None,
        })
    }

    fn deliver(&mut self, kind: Kind) -> bool {
        let change = self.watches.get_mut(&kind).and_then(WatchQueue::pop);
        change.map(|change| self.scheduler.changed(kind, change, self.now)).is_some()
    }

    /// Takes one request to the server, or its reply back.
    fn advance(&mut self, position: usize, lose_reply: bool) {
        match self.underway.remove(position) {
            Underway::Sent(mut job) => {
                let result = job.run(&*self.server).now_or_never().unwrap();
                self.underway.push(Underway::Answered(job, result));
            }
            Underway::Answered(job, _) if lose_reply => self.scheduler.written(*job, Err(lost()), self.now),
            Underway::Answered(job, result) => self.scheduler.written(*job, result, self.now),
            Underway::Asked(read) => {
                let found = self.server.get_now(read.kind, &read.key);
                self.underway.push(Underway::Found(read, found));
            }
            Underway::Found(read, found) => {
                self.scheduler.reread(read, if lose_reply { Err(lost()) } else { Ok(found) }, self.now)
            }
        }
    }

    /// Runs until nothing is left to do, with events from these kinds only.
    fn settle(&mut self, kinds: &[Kind]) {
        loop {
            self.think();
            if !self.underway.is_empty() {
                self.advance(0, false);
            } else if !kinds.iter().any(|kind| self.deliver(*kind)) {
                let Some(later) = self.scheduler.wake_at() else { return };
                self.now = later;
            }
        }
    }

    fn settled_with(count: usize) -> Self {
        let mut rig = Self::new(1);
        want(&rig.server, "a", count);
        rig.settle(&[SET, COPY]);
        rig
    }
}

fn lost() -> Failure {
    Failure::Unreachable("the connection broke".into())
}

#[test]
fn late_events_lost_replies_and_old_lists_never_cause_a_wrong_write() {
    const NAMES: [&str; 3] = ["a", "b", "c"];
    for seed in 0..150 {
        let mut rig = Rig::new(seed);
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..3 {
            let before = NAMES.map(|name| copies(&rig.server, name).len());
            let wanted =
                NAMES.map(|name| Some(random.usize(..5)).inspect(|count| want(&rig.server, name, count)).unwrap());
            let mut log = rig.server.watch_now(Query::all(COPY));
            log.pop();
            let mut cached = None;
            let watched = Query::all(COPY).with_label("of");
            for _ in 0..150 {
                rig.think();
                match random.usize(..20) {
                    0 | 1 => drop(rig.deliver(SET)),
                    2 | 3 => drop(rig.deliver(COPY)),
                    4 => rig.now = time::after(rig.now, 1),
                    // A subscription starts afresh from a cache that is some way behind.
                    5 => match cached.take() {
                        Some(old) => drop(rig.watches.insert(COPY, old)),
                        None => cached = Some(rig.server.watch_now(watched.clone())),
                    },
                    _ if rig.underway.is_empty() => {}
                    _ => rig.advance(random.usize(..rig.underway.len()), random.usize(..5) == 0),
                }
            }
            rig.settle(&[SET, COPY]);
            assert_eq!(NAMES.map(|name| copies(&rig.server, name).len()), wanted, "seed {seed}");
            let needed: usize = before.iter().zip(wanted).map(|(before, wanted)| before.abs_diff(wanted)).sum();
            assert_eq!(log.drain().len(), needed, "seed {seed}");
        }
    }
}

#[test]
fn our_writes_show_without_any_watch_event() {
    let mut rig = Rig::settled_with(0);
    for count in [3, 1, 2] {
        want(&rig.server, "a", count);
        rig.settle(&[SET]);
        assert_eq!(copies(&rig.server, "a").len(), count);
    }
    let plans = rig.plans;
    rig.settle(&[COPY]);
    assert_eq!(rig.plans, plans, "their events are old news");
}

#[test]
fn a_conflict_is_planned_again_at_once_from_a_fresh_read() {
    let mut rig = Rig::settled_with(1);
    let copy = copies(&rig.server, "a").remove(0);
    rig.server.write_now(&Write::patch(COPY, copy.meta(), json!({"data": {"edited": "yes"}}), "")).unwrap();
    want(&rig.server, "a", 0);
    rig.settle(&[SET]);
    assert_eq!((copies(&rig.server, "a").len(), rig.now), (0, start()));
}

#[test]
fn triggers_collapse_and_concurrency_is_bounded() {
    let mut rig = Rig::settled_with(0);
    for (set, count) in (1..=3).flat_map(|count| (0..20).map(move |set| (set, count))) {
        want(&rig.server, &format!("set-{set}"), count);
    }
    while rig.deliver(SET) {}
    rig.plans = 0;
    rig.think();
    assert_eq!((rig.plans, rig.writers().count()), (8, 8));
    rig.settle(&[SET, COPY]);
    assert_eq!(rig.server.list_now(&Query::all(COPY)).len(), 60);
    assert_eq!(rig.plans, 40, "one plan to write and one to find nothing left");
}

#[test]
fn a_stale_feed_stops_a_pass_between_two_writes() {
    let mut rig = Rig::settled_with(0);
    want(&rig.server, "a", 3);
    rig.deliver(SET);
    rig.think();
    rig.scheduler.changed(SET, Change::Interrupted(lost()), rig.now);
    rig.settle(&[COPY]);
    assert_eq!(copies(&rig.server, "a").len(), 1);
    rig.scheduler.changed(SET, Change::Resumed, rig.now);
    rig.settle(&[COPY]);
    assert_eq!(copies(&rig.server, "a").len(), 3);
}

#[test]
fn a_kind_that_is_wanted_again_is_not_trusted_until_it_is_listed() {
    let mut rig = Rig::settled_with(1);
    let set = rig.server.list_now(&Query::all(SET)).remove(0);
    rig.server.write_now(&Write::delete(SET, set.meta(), "")).unwrap();
    rig.settle(&[SET, COPY]);
    assert_eq!(rig.watches.keys().collect::<Vec<_>>(), [&SET]);
    want(&rig.server, "a", 2);
    rig.settle(&[SET]);
    rig.scheduler.changed(COPY, Change::Interrupted(Failure::Forbidden("no".into())), rig.now);
    rig.settle(&[SET]);
    assert_eq!(copies(&rig.server, "a").len(), 1);
    assert_eq!(rig.scheduler.unreadable().map(|(kind, _)| kind).collect::<Vec<_>>(), [COPY]);
    rig.settle(&[COPY]);
    assert_eq!(copies(&rig.server, "a").len(), 2);
}

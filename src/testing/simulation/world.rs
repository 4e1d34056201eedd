//! A server, the hub's process, the agents and the network between them.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use futures::FutureExt;
use serde_json::{Value, json};

use super::{invariants::Invariants, members, objects};
use crate::{
    api::{Cascade, Change, Discovery, Failure, Guard, Key, Kind, Operation, Query, Time, Write, kubefleet::*, time},
    cluster::{
        Clock,
        embedded::{Embedded, WatchQueue},
    },
    engine::{Scheduler, Step},
    systems::kubefleet::decide::hub::Hub,
};

const MAX_TURNS: usize = 50_000;
/// Longer than any wait for more changes, any retry and any back-off.
const QUIET_SECONDS: i64 = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Conflict,
    LostRequest,
    LostReply,
    Crash,
    LateWatch,
}

/// A watch event or a reply that has not reached the hub controller yet.
type Delivery = Box<dyn FnOnce(&mut Scheduler, Time)>;

/// The hub controller's in-memory state, which a crash loses.
struct Process {
    scheduler: Scheduler,
    watches: BTreeMap<Kind, WatchQueue>,
    /// The watches that are stalled, each until the given turn.
    stalled: BTreeMap<Kind, usize>,
    requests: Vec<Step>,
    replies: Vec<Delivery>,
}

pub struct World {
    pub server: Arc<Embedded>,
    pub random: fastrand::Rng,
    /// The chance that a write meets a fault.
    pub fault_rate: f64,
    pub faults: Vec<Fault>,
    pub invariants: Invariants,
    /// The hub controller's writes that the API server accepted.
    pub writes: Vec<Write>,
    pub agents_are_up: bool,
    /// Watching this kind is forbidden, from the next restart.
    pub forbidden: Option<Kind>,
    /// A webhook denies every Work that holds this text.
    pub denied: Option<&'static str>,
    clock: Clock,
    process: Process,
    log: WatchQueue,
    agent_writes: VecDeque<Write>,
    turn: usize,
}

impl Process {
    fn start(discovery: Discovery, seed: u64) -> Self {
        let mut scheduler = Scheduler::new(Arc::new(Hub::default()), seed);
        scheduler.discovered(discovery);
        Self {
            scheduler,
            watches: BTreeMap::new(),
            stalled: BTreeMap::new(),
            requests: Vec::new(),
            replies: Vec::new(),
        }
    }
}

impl World {
    /// A fleet that has joined, and the ConfigMap `shop/app` at version 1.
    pub fn with(seed: u64, clusters: &[(&str, Value)]) -> Self {
        let clock = Clock::stopped_at(time::parse("2026-03-02T10:00:00Z").unwrap());
        let server = Embedded::new(clock.clone(), seed);
        let mut world = Self {
            process: Process::start(server.discover_now(), seed),
            log: server.log(),
            random: fastrand::Rng::with_seed(seed),
            fault_rate: 0.0,
            faults: Vec::new(),
            invariants: Invariants::default(),
            writes: Vec::new(),
            agents_are_up: true,
            forbidden: None,
            denied: None,
            agent_writes: VecDeque::new(),
            turn: 0,
            clock,
            server,
        };
        world.create(&objects::config("app", "1"));
        for (name, labels) in clusters {
            world.create(&objects::cluster(name, labels.clone()));
        }
        world.settle();
        world
    }

    pub fn of(clusters: &[&str]) -> Self {
        Self::with(1, &clusters.iter().map(|name| (*name, json!({}))).collect::<Vec<_>>())
    }

    pub fn create(&mut self, object: &Value) {
        self.server.load(object).unwrap();
        self.observe(false);
    }

    pub fn patch(&mut self, kind: Kind, key: &Key, patch: Value) {
        let guard = self.guard(kind, key);
        let operation = if patch.get("status").is_some() {
            Operation::PatchStatus(guard, patch)
        } else {
            Operation::Patch(guard, patch)
        };
        self.server.write_now(&Write::new(kind, key.clone(), operation, "user")).unwrap();
        self.observe(false);
    }

    pub fn delete(&mut self, kind: Kind, key: &Key) {
        let delete = Operation::Delete(self.guard(kind, key), Cascade::Background);
        self.server.write_now(&Write::new(kind, key.clone(), delete, "user")).unwrap();
        self.observe(false);
    }

    fn guard(&self, kind: Kind, key: &Key) -> Guard {
        Guard::Uid(self.get(kind, key)["metadata"]["uid"].as_str().unwrap().into())
    }

    pub fn get(&self, kind: Kind, key: &Key) -> Value {
        self.server.get_now(kind, key).unwrap_or_default()
    }

    pub fn names(&self, kind: Kind) -> Vec<String> {
        self.server.list_now(&Query::all(kind)).iter().map(|record| record.meta().name.to_string()).collect()
    }

    /// The `data` of the ConfigMap `app`, on each cluster that is sent it.
    pub fn placed(&self) -> BTreeMap<String, Value> {
        let works = self.server.list_now(&Query::all(Kind::Work).full());
        let app = |work: Value| {
            let app = work["spec"]["workload"]["manifests"]
                .as_array()?
                .iter()
                .find(|one| one["metadata"]["name"] == "app")?;
            Some((
                work["metadata"]["namespace"].as_str()?.strip_prefix(MEMBER_NAMESPACE_PREFIX)?.to_owned(),
                app["data"].clone(),
            ))
        };
        works.iter().filter_map(|work| app(work.body()?)).collect()
    }

    pub fn clusters(&self) -> Vec<String> {
        self.placed().into_keys().collect()
    }

    /// An object's condition whose type ends in `suffix`, as `Status Reason: message`.
    pub fn condition(&self, kind: Kind, key: &Key, suffix: &str) -> String {
        let object = self.get(kind, key);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let found = object["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|one| text(&one["type"]).ends_with(suffix));
        found
            .map(|one| format!("{} {}: {}", text(&one["status"]), text(&one["reason"]), text(&one["message"])))
            .unwrap_or_default()
    }

    pub fn restart(&mut self) {
        self.process = Process::start(self.server.discover_now(), self.random.u64(..));
    }

    pub fn discover(&mut self, discovery: Discovery) {
        self.process.scheduler.discovered(discovery);
    }

    /// Tells the hub that its watch on a kind has failed or recovered.
    pub fn signal(&mut self, kind: Kind, change: Change) {
        self.process.scheduler.changed(kind, change, self.clock.now());
    }

    /// Delivers every event that is on its way to the hub.
    pub fn catch_up(&mut self) {
        while self.deliver_events() {}
    }

    pub fn wait(&mut self, seconds: i64) {
        self.clock.set(time::after(self.clock.now(), seconds), 0.0);
        self.agent_writes.extend(members::heartbeats(&self.server, self.clock.now()));
    }

    /// Runs until nothing is left to do, now or soon.
    pub fn settle(&mut self) {
        let mut quiet_since = (self.clock.now(), self.writes.len());
        for _ in 0..MAX_TURNS {
            if self.turn() {
                continue;
            }
            let now = self.clock.now();
            if self.writes[quiet_since.1..].iter().any(|write| write.kind != Kind::MemberCluster) {
                quiet_since = (now, self.writes.len());
            }
            match self.process.scheduler.wake_at().filter(|at| *at < time::after(quiet_since.0, QUIET_SECONDS)) {
                Some(at) => self.wait(time::seconds_until(at, now).max(1)),
                None => return self.invariants.settled(),
            }
        }
        panic!(
            "the fleet never settles; the last writes: {:#?}",
            self.writes.iter().rev().take(6).map(Write::title).collect::<Vec<_>>()
        );
    }

    /// Lets the hub controller, an agent or the network take one step. Returns false if all are idle.
    pub fn turn(&mut self) -> bool {
        self.turn += 1;
        let mut parties =
            [Self::think, Self::think, Self::deliver_events, Self::serve_request, Self::deliver_reply, Self::run_agent];
        self.random.shuffle(&mut parties);
        parties.iter().any(|act| act(self)) || !std::mem::take(&mut self.process.stalled).is_empty()
    }

    fn think(&mut self) -> bool {
        let now = self.clock.now();
        let process = &mut self.process;
        let Some(step) = process.scheduler.next(now) else { return false };
        match step {
            Step::Watch(query) if Some(query.kind) == self.forbidden => {
                process.scheduler.changed(query.kind, Change::Interrupted(Failure::Forbidden("no".into())), now);
            }
            Step::Watch(query) => drop(process.watches.insert(query.kind, self.server.watch_now(query))),
            Step::Unwatch(kind) => drop(process.watches.remove(&kind)),
            Step::Planned(_) => {}
            request => process.requests.push(request),
        }
        true
    }

    fn deliver_events(&mut self) -> bool {
        let now = self.clock.now();
        let process = &mut self.process;
        process.stalled.retain(|_, until| *until > self.turn);
        let mut delivered = false;
        for (kind, backlog) in process.watches.iter_mut().filter(|(kind, _)| !process.stalled.contains_key(kind)) {
            if let Some(change) = backlog.pop() {
                process.scheduler.changed(*kind, change, now);
                delivered = true;
            }
        }
        delivered
    }

    fn deliver_reply(&mut self) -> bool {
        let Some(reply) = take_any(&mut self.process.replies, &mut self.random) else { return false };
        reply(&mut self.process.scheduler, self.clock.now());
        true
    }

    fn serve_request(&mut self) -> bool {
        let reply: Delivery = match take_any(&mut self.process.requests, &mut self.random) {
            Some(Step::Read(read)) => {
                let found = self.server.get_now(read.kind, &read.key);
                Box::new(move |scheduler, now| scheduler.reread(read, Ok(found), now))
            }
            Some(Step::Write(mut job)) => {
                let fault = self.fault(&job.write);
                let lost = Err(Failure::Unreachable("connection reset".into()));
                let mut result = if fault == Some(Fault::LostRequest) {
                    lost.clone()
                } else if self.denies(&job.write) {
                    Err(Failure::Forbidden("a webhook denied it".into()))
                } else {
                    job.run(&*self.server).now_or_never().unwrap()
                };
                assert!(!matches!(result, Err(Failure::Invalid(_))), "{}: {result:?}", job.write.title());
                self.writes.extend(result.is_ok().then(|| job.write.clone()));
                self.observe(true);
                match fault {
                    Some(Fault::LostReply) => result = lost,
                    Some(Fault::Crash) => {
                        self.restart();
                        return true;
                    }
                    _ => {}
                }
                Box::new(move |scheduler, now| scheduler.written(*job, result, now))
            }
            _ => return false,
        };
        self.process.replies.push(reply);
        true
    }

    fn denies(&self, write: &Write) -> bool {
        let holds = |text| write.masked_body().is_some_and(|body| body.to_string().contains(text));
        write.kind == Kind::Work && self.denied.is_some_and(holds)
    }

    /// Picks a random fault for a write, and injects it now if it happens before the write.
    fn fault(&mut self, write: &Write) -> Option<Fault> {
        let all = [Fault::Conflict, Fault::LostRequest, Fault::LostReply, Fault::Crash, Fault::LateWatch];
        if self.random.f64() >= self.fault_rate {
            return None;
        }
        let fault = self.random.choice(all)?;
        self.faults.push(fault);
        if fault == Fault::Conflict && self.server.get_now(write.kind, &write.key).is_some() {
            self.patch(
                write.kind,
                &write.key,
                json!({"metadata": {"annotations": {"touched": self.turn.to_string()}}}),
            );
        }
        // Stall the watch as well, so that the controller cannot learn of the write from either source.
        let late = match fault {
            Fault::LostReply => Some(write.kind),
            Fault::LateWatch => self.random.choice([
                write.kind,
                Kind::Work,
                Kind::ConfigMap,
                Kind::Override,
                Kind::ClusterPlacement,
                Kind::Placement,
            ]),
            _ => None,
        };
        self.process.stalled.extend(late.map(|kind| (kind, self.turn + self.random.usize(20..300))));
        Some(fault)
    }

    fn run_agent(&mut self) -> bool {
        let Some(write) = self.agents_are_up.then(|| self.agent_writes.pop_front()).flatten() else { return false };
        // After a conflict, the change that caused it has queued a newer write.
        let _ = self.server.write_now(&write);
        self.observe(false);
        true
    }

    fn observe(&mut self, by_hub: bool) {
        for change in self.log.drain() {
            if let Change::Upserted(record) = &change {
                self.agent_writes.extend(members::reaction(record, self.clock.now()));
            }
            self.invariants.check(change, by_hub);
        }
    }
}

fn take_any<T>(items: &mut Vec<T>, random: &mut fastrand::Rng) -> Option<T> {
    (!items.is_empty()).then(|| items.swap_remove(random.usize(..items.len())))
}

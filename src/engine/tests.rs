//! A small controller that goes wrong if the engine does, and a server that can be made to fail.

mod leases;
mod running;
mod scheduling;
mod stepping;

use std::sync::{Arc, Mutex};

use futures::{FutureExt, future::ready};
use serde_json::{Value, json};

use crate::{
    api::{Discovery, Failure, Key, Kind, Meta, Name, Operation, Query, Record, Time, Write, time},
    cluster::{Clock, Cluster, Reply, Writer, embedded::Embedded},
    rollout::{Context, Controller, Plan, Task},
    state::State,
    testing::Wire,
};

const SET: Kind = Kind::ReplicaSet;
const COPY: Kind = Kind::ConfigMap;

/// Keeps as many ConfigMaps for each ReplicaSet as its `copies` label says. Their names are random,
/// so a plan made from a state that lacks one of our writes creates or deletes one too many.
struct Copier;

impl Controller for Copier {
    fn queries(&self, state: &State, _: &Discovery) -> Vec<Query> {
        let copies = state.table(SET).keys().next().map(|_| Query::all(COPY).with_label("of"));
        [Query::all(SET)].into_iter().chain(copies).collect()
    }

    fn tasks(&self, state: &State) -> Vec<Task> {
        state.table(SET).keys().map(|key| task(&key.name)).collect()
    }

    fn touched(&self, _: &State, old: Option<&Record>, new: Option<&Record>) -> Vec<Task> {
        old.into_iter()
            .chain(new)
            .map(Record::meta)
            .map(|meta| task(meta.labels.get("of").unwrap_or(&meta.name)))
            .collect()
    }

    fn plan(&self, state: &State, task: &Task, context: Context) -> Plan {
        let Some(set) = state.record(SET, &task.key).filter(|_| state.feed(COPY).has_data()) else {
            return Plan::default();
        };
        let Ok(wanted) = set.meta().labels.get("copies").unwrap().parse::<usize>() else {
            return Plan { blocked: Some("copies is not a number".into()), ..Plan::default() };
        };
        let held: Vec<&Meta> = state
            .table(COPY)
            .records()
            .map(Record::meta)
            .filter(|meta| meta.labels.has("of", &task.key.name))
            .collect();
        let create = |number| {
            let key = task.key.sibling(format!("{}-{:x}-{number}", task.key.name, context.seed));
            Write::create(
                COPY,
                key,
                json!({"metadata": {"labels": {"of": task.key.name}}}),
                format!("copy {number} is missing"),
            )
        };
        let surplus = held.iter().rev().skip(wanted).map(|meta| Write::delete(COPY, meta, "one too many"));
        Plan { writes: (held.len()..wanted).map(create).chain(surplus).collect(), ..Plan::default() }
    }

    fn on_failure(&self, _: &State, task: &Task, _: &Write, _: &Failure, context: Context) -> Vec<Write> {
        vec![Write::create(Kind::Event, task.key.sibling(format!("failed-{:x}", context.seed)), json!({}), "report it")]
    }
}

fn task(name: &str) -> Task {
    Task { stage: "copy", key: Key::new("default", name) }
}

fn start() -> Time {
    time::parse("2026-03-02T10:00:00Z").unwrap()
}

fn upsert(server: &Embedded, kind: Kind, key: Key, object: Value) {
    let Operation::Create(object) = Write::create(kind, key.clone(), object, "").operation else { unreachable!() };
    if server.load(&object).is_err() {
        server.write_now(&Write::new(kind, key, Operation::Apply { guard: None, object, force: true }, "")).unwrap();
    }
}

fn want(server: &Embedded, name: &str, copies: impl ToString) {
    upsert(server, SET, task(name).key, json!({"metadata": {"labels": {"copies": copies.to_string()}}}));
}

fn copies(server: &Embedded, name: &str) -> Vec<Record> {
    server.list_now(&Query::all(COPY).labelled("of", name))
}

/// Refuses the writes to objects whose names start a certain way, and notes when each write came.
struct Gate {
    server: Arc<Embedded>,
    clock: Clock,
    refused: Mutex<Option<(&'static str, Failure)>>,
    seen: Mutex<Vec<(Time, Name)>>,
}

impl Gate {
    /// On tokio's clock, which these tests pause.
    fn open() -> (Arc<Self>, Cluster) {
        let clock = Clock::starting_at(start(), 1.0);
        let server = Embedded::new(clock.clone(), 1);
        let gate = Arc::new(Self {
            server: server.clone(),
            clock: clock.clone(),
            refused: Mutex::default(),
            seen: Mutex::default(),
        });
        (gate.clone(), Cluster { reader: server, writer: gate, clock })
    }

    /// A way to the same server for a process of its own.
    fn wire(&self) -> (Arc<Wire>, Cluster) {
        let wire = Wire::to(&self.server);
        (wire.clone(), Cluster::new(wire, self.clock.clone()))
    }

    fn refuse(&self, refused: Option<(&'static str, Failure)>) {
        *self.refused.lock().unwrap() = refused;
    }

    fn attempts(&self, prefix: &str) -> Vec<Time> {
        self.seen.lock().unwrap().iter().filter(|(_, name)| name.starts_with(prefix)).map(|(at, _)| *at).collect()
    }
}

impl Writer for Gate {
    fn write<'a>(&'a self, write: &'a Write) -> Reply<'a, Value> {
        self.seen.lock().unwrap().push((self.clock.now(), write.key.name.clone()));
        let refusal = self.refused.lock().unwrap().clone().filter(|(prefix, _)| write.key.name.starts_with(prefix));
        ready(refusal.map_or_else(|| self.server.write_now(write), |(_, failure)| Err(failure))).boxed()
    }
}

/// Lets virtual time pass, which it does only once every task is idle.
async fn pass(seconds: u64) {
    tokio::time::sleep(std::time::Duration::from_secs(seconds)).await;
}

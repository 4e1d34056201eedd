//! The way from one run of the program to the hub, on which writes meet their faults.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::FutureExt;
use rollscope::{
    api::{Failure, Kind, Write},
    cluster::{Reply, Writer},
};
use serde_json::Value;
use tokio::sync::Notify;

use super::{
    plot::{Fault, Flaw, Story, Trouble},
    release::Release,
    world::{World, wait},
};

/// The chance of each fault at each write.
const CHANCES: [(Fault, f64); 4] =
    [(Fault::Conflict, 0.06), (Fault::ServerError, 0.03), (Fault::LostReply, 0.03), (Fault::Kill, 0.02)];

pub struct Connection {
    world: Arc<World>,
    trouble: Trouble,
    /// How many writes it has been asked for, without dry runs.
    pub writes: AtomicUsize,
    pub has_written: AtomicBool,
    pub has_met_fault: AtomicBool,
    is_dead: AtomicBool,
    pub killed: Notify,
}

impl Connection {
    pub fn new(world: Arc<World>, trouble: Trouble) -> Arc<Self> {
        Arc::new(Self {
            world,
            trouble,
            writes: AtomicUsize::new(0),
            has_written: AtomicBool::new(false),
            has_met_fault: AtomicBool::new(false),
            is_dead: AtomicBool::new(false),
            killed: Notify::new(),
        })
    }

    fn next_fault(&self) -> Option<Fault> {
        let position = self.writes.fetch_add(1, Relaxed);
        match self.trouble {
            Trouble::None => None,
            Trouble::Cut { write, fault, .. } => (write == position).then_some(fault),
            Trouble::Random => {
                CHANCES.into_iter().find(|(_, chance)| fastrand::f64() < *chance).map(|(fault, _)| fault)
            }
        }
    }

    fn land(&self, write: &Write) -> Result<Value, Failure> {
        let hub = &self.world.hub;
        let generation = |object: &Value| object["metadata"]["generation"].as_i64();
        let before = hub.get_now(write.kind, &write.key).and_then(|object| generation(&object));
        let stored = hub.write_now(write)?;
        self.has_written.store(true, Relaxed);
        let after = generation(&stored);
        if write.kind == Kind::ClusterBinding
            && after != before
            && let Some(after) = after
        {
            self.world.moved_by_us.lock().unwrap().insert((write.key.name.clone(), after));
        }
        // A promotion renews its claim often, and that would crowd the trace.
        if write.kind != Kind::Event && (after.is_none() || after != before) {
            self.world.judge().note(format!("  {}", write.title()));
        }
        Ok(stored)
    }

    async fn send(&self, write: &Write) -> Result<Value, Failure> {
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..500))).await;
        if self.is_dead.load(Relaxed) {
            return std::future::pending().await;
        }
        if write.dry_run {
            return self.world.hub.write_now(write);
        }
        let Some(fault) = self.next_fault() else { return self.land(write) };
        self.has_met_fault.store(true, Relaxed);
        self.world.judge().note(format!("  FAULT {fault:?} at {}", write.title()));
        self.world.judge().seen.insert(format!("fault: {fault:?}"));
        match fault {
            Fault::Kill => {
                drop(self.land(write));
                self.is_dead.store(true, Relaxed);
                self.killed.notify_one();
                std::future::pending().await
            }
            Fault::ServerError => {
                Err(Failure::Server { code: 500, message: "etcd is unavailable".to_owned(), retry_after: None })
            }
            Fault::LostReply => {
                drop(self.land(write));
                Err(Failure::Unreachable("the connection broke".to_owned()))
            }
            Fault::Conflict => {
                if self.world.plot.story == Story::ReleaseDuringStep {
                    wait(5).await;
                    self.world.ship(Release::new("1.6", &self.world.plot.second_parts, Flaw::None));
                }
                Err(Failure::Conflict)
            }
        }
    }
}

impl Writer for Connection {
    fn write<'a>(&'a self, write: &'a Write) -> Reply<'a, Value> {
        self.send(write).boxed()
    }
}

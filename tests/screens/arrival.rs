//! The order in which the hub's lists arrive changes neither the answer nor the activity on the first screen.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{StreamExt, stream, stream::BoxStream};
use rollscope::{
    api::{Change, Discovery, Key, Kind, Provenance, Query, Record},
    cluster::{Clock, Freshness, Reader, Reply, dump::Dump},
    observe::{Observer, Sources},
    state::Scope,
    ui::{Dashboard, Origin},
};
use serde_json::Value;

use super::driver::Driver;
use crate::support::samples::{self, Sample};

/// Starts each watch after a delay of its own.
struct Uneven {
    dump: Dump,
    delays: Mutex<fastrand::Rng>,
}

impl Reader for Uneven {
    fn list<'a>(&'a self, query: &'a Query, freshness: Freshness) -> Reply<'a, Vec<Record>> {
        self.dump.list(query, freshness)
    }

    fn watch(&self, query: Query) -> BoxStream<'static, Change> {
        let delay = Duration::from_millis(self.delays.lock().unwrap().u64(..200));
        let changes = self.dump.watch(query);
        let delayed = async move {
            tokio::time::sleep(delay).await;
            changes
        };
        stream::once(delayed).flatten().boxed()
    }

    fn get<'a>(&'a self, kind: Kind, key: &'a Key) -> Reply<'a, Option<Value>> {
        self.dump.get(kind, key)
    }

    fn discover(&self) -> Reply<'_, Discovery> {
        self.dump.discover()
    }

    fn probe(&self) -> Reply<'_, ()> {
        self.dump.probe()
    }

    fn provenance(&self) -> Provenance {
        self.dump.provenance()
    }
}

fn opened_unevenly(sample: &Sample, seed: u64) -> Driver {
    let dump = Dump::open(&sample.path()).unwrap().dated();
    let reader = Arc::new(Uneven { dump, delays: Mutex::new(fastrand::Rng::with_seed(seed)) });
    Driver::start(async {
        let sources = Sources::hub_only(reader, Clock::stopped_at(sample.now.parse().unwrap()), 300);
        Dashboard::new(Observer::start(sources, Scope::Everything), "hub".to_owned(), Origin::Dump)
    })
}

/// The list above them is left out, since its columns stay as wide as they were while it loaded.
fn lower_panes(mut driver: Driver) -> String {
    let screen = driver.sized(120, 35).text();
    screen.lines().filter(|line| line.starts_with('│')).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_overview_is_the_same_whichever_list_arrives_last() {
    for sample in &samples::ALL {
        let at_once = lower_panes(Driver::on(sample));
        assert!(at_once.contains("Changed"), "{at_once}");
        for seed in 0..8 {
            let uneven = lower_panes(opened_unevenly(sample, seed));
            assert!(uneven == at_once, "{}, seed {seed}:\n{uneven}\nin place of\n{at_once}", sample.name);
        }
    }
}

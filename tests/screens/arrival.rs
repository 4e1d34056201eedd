//! The order in which the hub's lists arrive changes neither the answer nor the activity on the first screen.

use std::{
    collections::BTreeSet,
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

/// A hub on which the list of one kind takes a second.
struct Uneven {
    dump: Dump,
    late: Option<Kind>,
    watched: Mutex<BTreeSet<Kind>>,
}

impl Reader for Uneven {
    fn list<'a>(&'a self, query: &'a Query, freshness: Freshness) -> Reply<'a, Vec<Record>> {
        self.dump.list(query, freshness)
    }

    fn watch(&self, query: Query) -> BoxStream<'static, Change> {
        self.watched.lock().unwrap().insert(query.kind);
        let delay = Duration::from_secs(if self.late == Some(query.kind) { 1 } else { 0 });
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

/// The overview's lower panes, and the kinds that were watched for them. The list above them is left out, since its
/// columns stay as wide as they were while it loaded.
fn lower_panes(sample: &Sample, late: Option<Kind>) -> (String, BTreeSet<Kind>) {
    let dump = Dump::open(&sample.path()).unwrap().dated();
    let hub = Arc::new(Uneven { dump, late, watched: Mutex::default() });
    let mut driver = Driver::start(async {
        let sources = Sources::hub_only(hub.clone(), Clock::stopped_at(sample.now.parse().unwrap()), 300);
        Dashboard::new(Observer::start(sources, Scope::Everything), "hub".to_owned(), Origin::Dump)
    });
    let screen = driver.sized(120, 35).text();
    let panes = screen.lines().filter(|line| line.starts_with('│')).collect::<Vec<_>>().join("\n");
    (panes, hub.watched.lock().unwrap().clone())
}

#[test]
fn the_overview_is_the_same_whichever_list_arrives_last() {
    for sample in [&samples::KUBEFLEET, &samples::KARMADA_STUCK, &samples::CLONESET] {
        let (at_once, kinds) = lower_panes(sample, None);
        assert!(at_once.contains("Changed"), "{at_once}");
        for kind in kinds {
            let (uneven, _) = lower_panes(sample, Some(kind));
            assert!(uneven == at_once, "{}, with {kind} last:\n{uneven}\nin place of\n{at_once}", sample.name);
        }
    }
}

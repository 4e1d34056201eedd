//! What previews ask of the hub.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use futures::stream::BoxStream;
use rollscope::{
    api::{Change, Discovery, Key, Kind, Query, Record},
    cluster::{Clock, Freshness, Reader, Reply, dump::Dump},
    observe::{Observer, Sources},
    state::Scope,
    ui::{Dashboard, Origin},
};
use serde_json::{Value, json};

use super::driver::Driver;
use crate::support::samples::KUBEFLEET;

struct Counting(Dump, AtomicUsize);

impl Counting {
    fn counted(&self) -> &Dump {
        self.1.fetch_add(1, Relaxed);
        &self.0
    }
}

impl Reader for Counting {
    fn list<'a>(&'a self, query: &'a Query, freshness: Freshness) -> Reply<'a, Vec<Record>> {
        self.counted().list(query, freshness)
    }

    fn watch(&self, query: Query) -> BoxStream<'static, Change> {
        self.counted().watch(query)
    }

    fn get<'a>(&'a self, kind: Kind, key: &'a Key) -> Reply<'a, Option<Value>> {
        self.counted().get(kind, key)
    }

    fn discover(&self) -> Reply<'_, Discovery> {
        self.counted().discover()
    }

    fn probe(&self) -> Reply<'_, ()> {
        self.counted().probe()
    }
}

#[test]
fn scrolling_through_rollouts_reads_only_where_the_cursor_rests() {
    let mut hub: Value = serde_saphyr::from_str(&std::fs::read_to_string(KUBEFLEET.path()).unwrap()).unwrap();
    let items = hub["items"].as_array_mut().unwrap();
    let of_checkout = json!(
        items
            .iter()
            .filter(|item| item["kind"] != "Work" && item["metadata"]["name"].as_str().unwrap().starts_with("checkout"))
            .collect::<Vec<_>>()
    );
    for copy in 0..100 {
        items.extend(
            serde_json::from_str::<Vec<Value>>(&of_checkout.to_string().replace("checkout", &format!("copy{copy}")))
                .unwrap(),
        );
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, hub.to_string()).unwrap();
    let reader = Arc::new(Counting(Dump::open(file.path()).unwrap(), AtomicUsize::new(0)));
    let mut driver = Driver::start(async {
        let observer = Observer::start(
            Sources::hub_only(reader.clone(), Clock::stopped_at(KUBEFLEET.now.parse().unwrap()), 300),
            Scope::Everything,
        );
        Dashboard::new(observer, "hub".to_owned(), Origin::Dump)
    });
    let reads = || reader.1.load(Relaxed);
    let rows_on_screen = 10;
    let before = reads();
    driver.hold('j', 90);
    assert_eq!(reads(), before);
    driver.expect("", &[&["crp/copy", "2.7.4 → 2.8.0"]]);
    assert!((1..=3 * rows_on_screen).contains(&(reads() - before)), "{}", reads() - before);
}

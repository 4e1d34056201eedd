//! A hub whose objects a test can change at will, with no server to refuse anything.

use std::sync::Mutex;

use futures::{
    FutureExt, StreamExt,
    channel::mpsc::{UnboundedSender, unbounded},
    stream::BoxStream,
};
use rollscope::{
    api::{Change, Detail, Discovery, Failure, Key, Kind, Query, Record},
    cluster::{Freshness, Reader, Reply},
};
use serde_json::Value;

#[derive(Default)]
pub struct Hub {
    records: Mutex<Vec<Record>>,
    watches: Mutex<Vec<(Query, UnboundedSender<Change>)>>,
    slow: Option<Kind>,
}

impl Hub {
    /// The watches of this kind get no first list until `list_again`.
    pub fn slow_to_list(kind: Kind) -> Self {
        Self { slow: Some(kind), ..Self::default() }
    }

    fn select(&self, query: &Query) -> Vec<Record> {
        let records = self.records.lock().unwrap();
        records.iter().filter(|record| record.kind == query.kind && query.matches(record.meta())).cloned().collect()
    }

    fn tell(&self, kind: Kind, change: impl Fn(&Query) -> Option<Change>) {
        for (query, watch) in self.watches.lock().unwrap().iter().filter(|(query, _)| query.kind == kind) {
            change(query).into_iter().for_each(|change| drop(watch.unbounded_send(change)));
        }
    }

    /// Stores the object, or with `None` deletes it.
    pub fn set(&self, kind: Kind, key: &Key, object: Option<&Value>) {
        let new = object.map(|object| Record::decode(kind, &object.to_string(), Detail::Full));
        let old = {
            let mut records = self.records.lock().unwrap();
            let old = records.extract_if(.., |record| record.kind == kind && record.key() == *key).last();
            records.extend(new.clone());
            old
        };
        self.tell(kind, |query| {
            let selected = |record: &Option<Record>| record.clone().filter(|record| query.matches(record.meta()));
            selected(&new).map(Change::Upserted).or(selected(&old).map(Change::Deleted))
        });
    }

    /// Breaks the watches of one kind, which then list again.
    pub fn interrupt(&self, kind: Kind) {
        self.tell(kind, |_| Some(Change::Interrupted(Failure::Expired)));
        self.list_again(kind);
    }

    /// The same, and every object of the kind is deleted while nothing watches.
    pub fn interrupt_and_empty(&self, kind: Kind) {
        self.records.lock().unwrap().retain(|record| record.kind != kind);
        self.interrupt(kind);
    }

    pub fn list_again(&self, kind: Kind) {
        self.tell(kind, |query| Some(Change::Listed(self.select(query))));
    }
}

impl Reader for Hub {
    fn list<'a>(&'a self, query: &'a Query, _: Freshness) -> Reply<'a, Vec<Record>> {
        async { Ok(self.select(query)) }.boxed()
    }

    fn watch(&self, query: Query) -> BoxStream<'static, Change> {
        let (sender, changes) = unbounded();
        if self.slow != Some(query.kind) {
            sender.unbounded_send(Change::Listed(self.select(&query))).unwrap();
        }
        self.watches.lock().unwrap().push((query, sender));
        changes.boxed()
    }

    fn get<'a>(&'a self, _: Kind, _: &'a Key) -> Reply<'a, Option<Value>> {
        unreachable!("watching only lists")
    }

    fn discover(&self) -> Reply<'_, Discovery> {
        unreachable!("watching only lists")
    }

    fn probe(&self) -> Reply<'_, ()> {
        unreachable!("watching only lists")
    }
}

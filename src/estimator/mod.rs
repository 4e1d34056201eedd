//! Asks member clusters how many of a workload's pods cannot be scheduled.
//!
//! [`Estimating`] wraps a reader so that the answers arrive as objects of `Kind::Estimate`.

mod grpc;
mod member;
mod poll;
mod schedule;
#[cfg(test)]
mod tests;
mod tls;
mod wire;

use std::{collections::BTreeMap, sync::Arc};

use futures::{
    FutureExt, StreamExt, future, stream,
    stream::{BoxStream, FuturesUnordered},
};
pub use grpc::{Address, Grpc, Services};
pub use member::Members;
pub use poll::{Estimator, Poll, Timing};
use schedule::Schedule;
use serde_json::Value;
pub use tls::{Tls, Trust};

use crate::api::LogQuery;
use crate::{
    api::{
        Change, Detail, Discovery, Failure, Key, Kind, Query, Record, Time,
        karmada::{Binding, Question},
    },
    cluster::{Freshness, Reader, Reply},
};

/// Says what to ask about a binding, if anything.
pub type Asker = fn(&Binding) -> Option<Question>;

/// How many bindings are estimated concurrently.
const IN_FLIGHT: usize = 16;

#[derive(Clone)]
pub struct Estimating {
    hub: Arc<dyn Reader>,
    poll: Arc<Poll>,
    asker: Asker,
}

enum Wakeup {
    Binding(Option<Change>),
    Answered(Record),
    Due,
}

/// The query for the bindings behind some estimates. An estimate has the same name as its binding.
fn bindings_of(estimates: &Query) -> Query {
    Query { kind: Kind::KarmadaBinding, detail: Detail::Summary, ..estimates.clone() }
}

impl Estimating {
    pub fn new(hub: Arc<dyn Reader>, poll: Poll, asker: Asker) -> Self {
        Self { hub, poll: Arc::new(poll), asker }
    }

    fn question(&self, binding: &Record) -> Option<(Key, Question)> {
        Some((binding.key(), (self.asker)(binding.as_model::<Binding>()?)?))
    }

    async fn ask(&self, key: Key, question: Question, detail: Detail) -> Record {
        Record::decode(Kind::Estimate, &self.poll.ask(question).await.to_object(&key).to_string(), detail)
    }

    async fn ask_all(&self, questions: Vec<(Key, Question)>, detail: Detail) -> Vec<Record> {
        stream::iter(questions)
            .map(|(key, question)| self.ask(key, question, detail))
            .buffer_unordered(IN_FLIGHT)
            .collect()
            .await
    }

    async fn estimates(&self, query: &Query, freshness: Freshness) -> Result<Vec<Record>, Failure> {
        let bindings = self.hub.list(&bindings_of(query), freshness).await?;
        Ok(self.ask_all(bindings.iter().filter_map(|binding| self.question(binding)).collect(), query.detail).await)
    }

    async fn sleep_until(&self, due: Option<Time>) {
        match due {
            Some(due) => self.poll.clock.sleep_until(due).await,
            None => future::pending().await,
        }
    }

    /// Updates the schedule for a change to the bindings. Returns the event to pass on, if any.
    fn follow(&self, schedule: &mut Schedule, change: Change) -> Option<Change> {
        let now = self.poll.clock.now();
        match change {
            Change::Listed(bindings) => {
                schedule.replace(bindings.iter().filter_map(|binding| self.question(binding)).collect(), now);
                return Some(Change::Resumed);
            }
            Change::Upserted(binding) => {
                schedule.set(binding.key(), self.question(&binding).map(|(_, question)| question), now)
            }
            Change::Deleted(binding) => schedule.set(binding.key(), None, now),
            Change::Interrupted(_) | Change::Resumed => return Some(change),
        }
        None
    }

    fn watch_estimates(self, query: Query) -> BoxStream<'static, Change> {
        let mut bindings = self.hub.watch(bindings_of(&query));
        Box::pin(async_stream::stream! {
            let mut schedule = Schedule::new(self.poll.timing.interval);
            let mut shown: Option<BTreeMap<Key, Record>> = None;
            let mut asking = FuturesUnordered::new();
            loop {
                let due = schedule.next_due().filter(|_| asking.len() < IN_FLIGHT);
                let wakeup = tokio::select! {
                    change = bindings.next() => Wakeup::Binding(change),
                    Some(estimate) = asking.next() => Wakeup::Answered(estimate),
                    () = self.sleep_until(due) => Wakeup::Due,
                };
                match wakeup {
                    Wakeup::Binding(None) => return,
                    // The first list must be complete, so it waits for every estimate.
                    Wakeup::Binding(Some(change @ Change::Listed(_))) if shown.is_none() => {
                        self.follow(&mut schedule, change);
                        let now = self.poll.clock.now();
                        let due = std::iter::from_fn(|| schedule.take_due(now));
                        let questions = due.filter_map(|(key, question)| Some((key, question?))).collect();
                        let estimates = self.ask_all(questions, query.detail).await;
                        shown = Some(estimates.iter().map(|estimate| (estimate.key(), estimate.clone())).collect());
                        yield Change::Listed(estimates);
                    }
                    Wakeup::Binding(Some(change)) => {
                        if let Some(change) = self.follow(&mut schedule, change) {
                            yield change;
                        }
                    }
                    Wakeup::Answered(estimate) => {
                        shown.get_or_insert_default().insert(estimate.key(), estimate.clone());
                        yield Change::Upserted(estimate);
                    }
                    Wakeup::Due => match schedule.take_due(self.poll.clock.now()) {
                        Some((key, Some(question))) => asking.push(self.ask(key, question, query.detail)),
                        Some((key, None)) => {
                            if let Some(estimate) = shown.as_mut().and_then(|shown| shown.remove(&key)) {
                                yield Change::Deleted(estimate);
                            }
                        }
                        None => {}
                    },
                }
            }
        })
    }
}

impl Reader for Estimating {
    fn default_namespace(&self) -> &str {
        self.hub.default_namespace()
    }

    fn log(&self, query: LogQuery) -> BoxStream<'static, Result<String, Failure>> {
        self.hub.log(query)
    }

    fn list<'a>(&'a self, query: &'a Query, freshness: Freshness) -> Reply<'a, Vec<Record>> {
        if query.kind == Kind::Estimate {
            self.estimates(query, freshness).boxed()
        } else {
            self.hub.list(query, freshness)
        }
    }

    fn watch(&self, query: Query) -> BoxStream<'static, Change> {
        if query.kind == Kind::Estimate { self.clone().watch_estimates(query) } else { self.hub.watch(query) }
    }

    fn get<'a>(&'a self, kind: Kind, key: &'a Key) -> Reply<'a, Option<Value>> {
        if kind != Kind::Estimate {
            return self.hub.get(kind, key);
        }
        Box::pin(async move {
            let estimates = self.estimates(&Query::one(kind, key).full(), Freshness::Consistent).await?;
            Ok(estimates.first().and_then(Record::body))
        })
    }

    fn discover(&self) -> Reply<'_, Discovery> {
        self.hub.discover()
    }

    fn probe(&self) -> Reply<'_, ()> {
        self.hub.probe()
    }
}

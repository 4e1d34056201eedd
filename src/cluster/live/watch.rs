//! List, then watch, for ever.
//!
//! kube's watcher pages through etcd, decodes a list whole and fails it on one bad object. This one lists from the
//! watch cache, decodes as bytes arrive, and reports when the watch is interrupted.

use std::time::Duration;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::{Live, reply, request};
use crate::api::{Change, Failure, OWN_GROUP, Query, Record, salvage_meta};

/// Short watches get past load balancers that drop quiet connections, and bound how long a dead
/// connection can look alive: the server must end each one on time.
const WATCH_SECONDS: std::ops::Range<u64> = 20..30;
/// While it is behind, a short watch shows sooner that it has caught up.
const CATCH_UP_SECONDS: u64 = 5;
const GRACE: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(8);
/// The longest retry delay for a kind that is missing or forbidden, which seldom changes.
const LONGEST_RECHECK: Duration = Duration::from_secs(30);

pub fn subscribe(live: Live, query: Query) -> BoxStream<'static, Change> {
    if query.kind.resource().group == OWN_GROUP {
        return stream::iter([Change::Interrupted(Failure::NotServed)]).chain(stream::pending()).boxed();
    }
    let subscription = Subscription {
        live,
        query,
        seen: None,
        step: Step::List,
        failure: None,
        failures_in_a_row: 0,
        delay: Duration::ZERO,
        behind: None,
        is_confirmed: true,
    };
    stream::unfold(subscription, |mut subscription| async move { Some((subscription.next().await, subscription)) })
        .boxed()
}

struct Subscription {
    live: Live,
    query: Query,
    /// The newest `resourceVersion` seen. Nothing older is ever shown after it.
    seen: Option<String>,
    step: Step,
    /// The failure last reported, until the subscription has recovered.
    failure: Option<Failure>,
    failures_in_a_row: u32,
    delay: Duration,
    /// The lag last reported, in seconds, until a watch has ended on time.
    behind: Option<u64>,
    /// Whether the server has shown, since the last watch was opened, that it has reached `seen`.
    is_confirmed: bool,
}

enum Step {
    List,
    Open,
    Read(Events),
}

struct Events {
    body: Body,
    buffer: Vec<u8>,
    start: usize,
    opened: Instant,
    /// The server ends the watch this long after it was opened.
    length: Duration,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    what: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Subscription {
    async fn next(&mut self) -> Change {
        loop {
            let delay = std::mem::take(&mut self.delay);
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            let outcome = match self.step {
                Step::List => self.list().await,
                Step::Open => self.open().await,
                Step::Read(_) => self.read().await,
            };
            if let Some(change) = outcome.unwrap_or_else(|failure| self.fail(failure)) {
                return change;
            }
        }
    }

    async fn list(&mut self) -> Result<Option<Change>, Failure> {
        let fetch = || self.live.fetch(&self.query, Some(self.seen.as_deref().unwrap_or("0")));
        // A server that has just started answers 429, and the first answer decides whether the dashboard opens.
        let is_first = self.seen.is_none() && self.failure.is_none();
        let listing = match if is_first { self.live.retrying_when_busy(fetch).await } else { fetch().await } {
            // The cache is behind what we have seen, as after a restore of etcd.
            Err(Failure::Expired | Failure::Server { code: 504, .. }) if self.seen.is_some() => {
                self.live.fetch(&self.query, None).await
            }
            listing => listing,
        }?;
        self.seen = Some(listing.resource_version);
        self.step = Step::Open;
        self.failure = None;
        self.behind = None;
        self.is_confirmed = true;
        Ok(Some(Change::Listed(listing.records)))
    }

    /// After etcd is restored, a watch from a version in the future is accepted and stays silent. A list says 504.
    async fn confirm(&mut self) -> Result<(), Failure> {
        let nothing = Query { name: Some("-".into()), about: None, ..self.query.clone() };
        match self.live.fetch(&nothing, self.seen.as_deref()).await {
            // The cache of a quiet kind can stay behind a version that etcd itself gave, so etcd has the last word.
            Err(too_new @ Failure::Server { code: 504, .. }) => {
                let latest = self.live.fetch(&nothing, None).await?.resource_version.parse::<u64>().ok();
                let seen = self.seen.as_ref().and_then(|seen| seen.parse().ok());
                if latest >= seen { Ok(()) } else { Err(too_new) }
            }
            listing => listing.map(drop),
        }
    }

    async fn open(&mut self) -> Result<Option<Change>, Failure> {
        if !std::mem::take(&mut self.is_confirmed) {
            self.confirm().await?;
        }
        let seconds = if self.behind.is_some() { CATCH_UP_SECONDS } else { fastrand::u64(WATCH_SECONDS) };
        let version = self.live.version_of(self.query.kind).await?;
        let request = request::watch(&self.query, version, self.seen.as_deref().unwrap_or("0"), seconds);
        let body = self.live.send(&request).await?;
        let length = Duration::from_secs(seconds);
        self.step = Step::Read(Events { body, buffer: Vec::new(), start: 0, opened: Instant::now(), length });
        Ok(None)
    }

    async fn read(&mut self) -> Result<Option<Change>, Failure> {
        let Step::Read(events) = &mut self.step else { return Ok(None) };
        if self.failure.is_some() {
            // A watch can open with 200 and then send an ERROR event, so wait briefly before reporting recovery.
            if tokio::time::timeout(Duration::from_millis(300), events.fill()).await.is_err() || events.starts_well() {
                self.failure = None;
                return Ok(Some(self.behind.map_or(Change::Resumed, |lag| Change::Interrupted(Failure::Behind(lag)))));
            }
        }
        // What is still arriving after the server has ended the watch was sent at least that long ago.
        let opened = events.opened;
        let length = events.length;
        let lag = opened.elapsed().saturating_sub(length).as_secs();
        if lag >= self.behind.unwrap_or(0) + GRACE.as_secs() {
            return Ok(Some(Change::Interrupted(Failure::Behind(*self.behind.insert(lag)))));
        }
        let Some(line) = events.line().await? else {
            // A server that ends every watch at once must not be asked in a tight loop.
            if opened.elapsed() < Duration::from_secs(1) {
                self.delay = Duration::from_secs(1);
            } else {
                self.failures_in_a_row = 0;
            }
            self.step = Step::Open;
            return Ok(self.behind.take_if(|_| opened.elapsed() < length + GRACE / 2).map(|_| Change::Resumed));
        };
        let event: Event = serde_json::from_slice(line).map_err(|_| reply::not_kubernetes())?;
        let json = event.object.get();
        self.is_confirmed = true;
        let wrap = match event.what {
            "ADDED" | "MODIFIED" => Change::Upserted,
            "DELETED" => Change::Deleted,
            "BOOKMARK" => {
                self.seen = Some(salvage_meta(json).resource_version.to_string());
                return Ok(None);
            }
            _ => {
                return Err(reply::from_status(
                    &serde_json::from_str(json).unwrap_or_default(),
                    None,
                    &Default::default(),
                ));
            }
        };
        let record = Record::decode(self.query.kind, json, self.query.detail);
        self.seen = Some(record.meta().resource_version.to_string());
        Ok(Some(wrap(record)))
    }

    fn fail(&mut self, failure: Failure) -> Option<Change> {
        self.is_confirmed = false;
        let was_listing = matches!(self.step, Step::List);
        let must_list = was_listing
            || matches!(
                failure,
                Failure::Expired | Failure::NotFound | Failure::NotServed | Failure::Server { code: 504, .. }
            );
        self.step = if must_list { Step::List } else { Step::Open };
        let (first, longest) = match failure {
            Failure::NotServed | Failure::Forbidden(_) => (Duration::from_secs(2), LONGEST_RECHECK),
            _ => (Duration::from_millis(250), LONGEST_RETRY),
        };
        self.delay =
            first.saturating_mul(1 << self.failures_in_a_row.min(8)).min(longest).mul_f64(0.75 + fastrand::f64() / 2.0);
        if let Failure::Server { retry_after: Some(seconds), .. } = failure {
            self.delay = self.delay.max(Duration::from_secs(seconds).min(LONGEST_RECHECK));
        }
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        (self.failure.replace(failure.clone()).as_ref() != Some(&failure)).then_some(Change::Interrupted(failure))
    }
}

impl Events {
    /// Reads until a whole line is buffered. False at the end of the stream.
    async fn fill(&mut self) -> Result<bool, Failure> {
        let mut searched = self.start;
        while memchr::memchr(b'\n', &self.buffer[searched..]).is_none() {
            self.buffer.drain(..std::mem::take(&mut self.start));
            self.buffer.shrink_to(self.buffer.len().max(64 * 1024) * 2);
            searched = self.buffer.len();
            let Some(chunk) = reply::chunk(&mut self.body, self.length + GRACE).await? else { return Ok(false) };
            self.buffer.extend_from_slice(&chunk);
        }
        Ok(true)
    }

    fn starts_well(&self) -> bool {
        let first = self.buffer[self.start..].split(|byte| *byte == b'\n').next().unwrap_or_default();
        serde_json::from_slice::<Event>(first).is_ok_and(|event| event.what != "ERROR")
    }

    async fn line(&mut self) -> Result<Option<&[u8]>, Failure> {
        if !self.fill().await? {
            return if self.buffer.trim_ascii().is_empty() { Ok(None) } else { Err(reply::not_kubernetes()) };
        }
        let start = self.start;
        self.start += memchr::memchr(b'\n', &self.buffer[start..]).map_or(0, |end| end + 1);
        Ok(Some(&self.buffer[start..self.start]))
    }
}

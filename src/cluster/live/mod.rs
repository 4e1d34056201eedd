//! A real API server, reached the way kubectl would reach it.

mod client;
mod connection;
mod discovery;
mod kubeconfig;
mod members;
mod oidc;
mod plugin;
mod repeat;
mod reply;
mod request;
mod settings;
mod transport;
mod trust;
mod warnings;
mod watch;
mod writer;

pub use client::Live;
use futures::{AsyncBufReadExt, AsyncReadExt, FutureExt, StreamExt, TryStreamExt, stream::BoxStream};
use http_body_util::BodyExt;
pub use kubeconfig::Access;
pub use members::{LiveMemberWriters, LiveMembers, Unasked};
use serde_json::Value;
pub use warnings::Warnings;

use super::{Freshness, Reader, Reply};
use crate::api::{Change, Discovery, Failure, Key, Kind, LogQuery, Query, Record};

/// In bytes. The rest of a longer line is dropped.
const LONGEST_LOG_LINE: u64 = 64 << 10;

impl Reader for Live {
    fn list<'a>(&'a self, query: &'a Query, freshness: Freshness) -> Reply<'a, Vec<Record>> {
        if query.kind == Kind::CustomKind {
            return self.describe_kind(query).boxed();
        }
        async move {
            if let Freshness::AsNewAsPlacement(Some(version)) = freshness
                && matches!(query.kind, Kind::ClusterBinding | Kind::Binding)
            {
                // Asked for that version, a cache that has not reached it would wait for 3 s.
                let cached = self.retrying_when_busy(|| self.fetch(query, Some("0"))).await?;
                if cached.resource_version.parse().is_ok_and(|reached: u64| reached >= version) {
                    return Ok(cached.records);
                }
            }
            let not_before = (freshness == Freshness::Cached).then_some("0");
            Ok(self.retrying_when_busy(|| self.fetch(query, not_before)).await?.records)
        }
        .boxed()
    }

    fn watch(&self, query: Query) -> BoxStream<'static, Change> {
        if query.kind == Kind::CustomKind {
            self.clone().follow_kind(query)
        } else {
            watch::subscribe(self.clone(), query)
        }
    }

    fn get<'a>(&'a self, kind: Kind, key: &'a Key) -> Reply<'a, Option<Value>> {
        async move {
            match self.exchange(request::get(request::object_path(kind, self.version_of(kind).await?, key))).await {
                Err(Failure::NotFound) => Ok(None),
                reply => reply.map(Some),
            }
        }
        .boxed()
    }

    fn default_namespace(&self) -> &str {
        &self.connection.target.config.default_namespace
    }

    fn discover(&self) -> Reply<'_, Discovery> {
        self.discover_kinds().boxed()
    }

    fn log(&self, query: LogQuery) -> BoxStream<'static, Result<String, Failure>> {
        let live = self.clone();
        let lines = async_stream::try_stream! {
            let body = live.send(&request::log(&query)).await?;
            let (mut bytes, mut line) = (body.into_data_stream().map_err(std::io::Error::other).into_async_read(), Vec::new());
            let broke = |error| Failure::Unreachable(format!("the connection broke: {}", reply::short_cause(&error)));
            let mut is_rest_of_line = false;
            while (&mut bytes).take(LONGEST_LOG_LINE).read_until(b'\n', &mut line).await.map_err(broke)? > 0 {
                let is_cut = !line.ends_with(b"\n") && line.len() as u64 == LONGEST_LOG_LINE;
                if !std::mem::replace(&mut is_rest_of_line, is_cut) {
                    yield format!("{}{}", String::from_utf8_lossy(line.trim_ascii_end()), if is_cut { "…" } else { "" });
                }
                line.clear();
            }
        };
        lines.boxed()
    }

    fn probe(&self) -> Reply<'_, ()> {
        async move {
            let body = self.send(&request::get("/readyz".to_owned())).await?;
            // Reading to the end lets the connection be used again.
            let _ = tokio::time::timeout(reply::READ_TIMEOUT, body.collect()).await;
            Ok(())
        }
        .boxed()
    }
}

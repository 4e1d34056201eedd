//! The client of one API server: its connection, the API versions that it serves, and listing.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use kube::client::Body;
use serde_json::Value;

use super::{Access, connection::Connection, kubeconfig::Target, reply, request};
use crate::{
    api::{Failure, Kind, OWN_GROUP, Plain, Problem, Query, Record},
    cluster::items::{Piece, Splitter},
};

/// In seconds. A command must not seem to hang.
const LONGEST_RETRY_AFTER: u64 = 15;
/// Karmada's Clusters come from a server of their own. Everything works without them, so nothing waits long for them.
const AGGREGATED_PATIENCE: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Live {
    pub(super) connection: Arc<Connection>,
    /// For a kind with several possible versions, the one that this server has.
    versions: Arc<Mutex<BTreeMap<Kind, &'static str>>>,
    /// What comes before each path, where the server is reached through another one.
    prefix: Arc<str>,
}

pub struct Listing {
    pub records: Vec<Record>,
    pub resource_version: String,
}

impl Live {
    /// Logs in if the kubeconfig calls for that. Nothing is sent to the server yet.
    pub async fn connect(access: &Access) -> Result<Self, Problem> {
        Self::open(Target::choose(access)?, true).await
    }

    pub(super) async fn open(target: Target, may_prompt: bool) -> Result<Self, Problem> {
        let connection = Arc::new(Connection::open(target, may_prompt).await?);
        Ok(Self { connection, versions: Arc::default(), prefix: Arc::default() })
    }

    /// The server that this one is a proxy for, under `prefix`.
    pub(super) fn behind(&self, prefix: &str) -> Self {
        Self { connection: self.connection.clone(), versions: Arc::default(), prefix: prefix.into() }
    }

    pub(super) async fn send(&self, request: &request::Request) -> Result<Body, Failure> {
        self.connection.send(&request.under(&self.prefix)).await
    }

    pub fn context(&self) -> &str {
        &self.connection.target.context
    }

    /// The other contexts of the same kubeconfig, and this one.
    pub fn contexts(&self) -> &[String] {
        &self.connection.target.contexts
    }

    pub fn address(&self) -> String {
        self.connection.target.address()
    }

    /// While the dashboard owns the terminal, a credential plugin must not use it.
    pub fn allow_prompts(&self, allowed: bool) {
        self.connection.allow_prompts(allowed);
    }

    /// Who the server says we are, or failing that the kubeconfig's name for the user.
    pub async fn user(&self) -> String {
        let review = self.exchange(request::self_review()).await.unwrap_or_default();
        review["status"]["userInfo"]["username"].as_str().unwrap_or(&self.connection.target.user).to_owned()
    }

    pub(super) async fn exchange(&self, request: request::Request) -> Result<Value, Failure> {
        self.retrying_when_busy(|| async { reply::json(self.send(&request).await?).await }).await
    }

    /// A server answers 429 before it has done anything, so even a write can be sent again.
    pub(super) async fn retrying_when_busy<T, Attempt: Future<Output = Result<T, Failure>>>(
        &self,
        attempt: impl Fn() -> Attempt,
    ) -> Result<T, Failure> {
        let attempts = async {
            for usual in [1, 2, 4] {
                match attempt().await {
                    Err(Failure::Server { code: 429, retry_after, .. }) => {
                        tokio::time::sleep(Duration::from_secs(retry_after.unwrap_or(usual).min(LONGEST_RETRY_AFTER)))
                            .await
                    }
                    answer => return answer,
                }
            }
            attempt().await
        };
        let Some(limit) = self.connection.request_timeout else { return attempts.await };
        let late = format!(
            "{} gave no whole answer within the --request-timeout of {}",
            self.address(),
            humantime::format_duration(limit)
        );
        tokio::time::timeout(limit, attempts).await.unwrap_or(Err(Failure::Unreachable(late)))
    }

    pub(super) async fn version_of(&self, kind: Kind) -> Result<&'static str, Failure> {
        let resource = kind.resource();
        if resource.group == OWN_GROUP {
            return Err(Failure::NotServed);
        }
        if let [only] = resource.versions {
            return Ok(only);
        }
        if let Some(known) = self.known_versions().get(&kind) {
            return Ok(known);
        }
        for version in resource.versions {
            if self.serves(kind, version).await? {
                self.known_versions().insert(kind, version);
                return Ok(version);
            }
        }
        Err(Failure::NotServed)
    }

    fn known_versions(&self) -> MutexGuard<'_, BTreeMap<Kind, &'static str>> {
        self.versions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// RBAC is checked before existence, so "forbidden" alone does not mean that a kind is installed.
    async fn explain_refusal(&self, kind: Kind, version: &str, failure: Failure) -> Failure {
        let absent = match failure {
            Failure::NotFound => true,
            Failure::Forbidden(_) => self.serves(kind, version).await == Ok(false),
            _ => false,
        };
        if !absent {
            return failure;
        }
        self.known_versions().remove(&kind);
        Failure::NotServed
    }

    /// `not_before` is a `resourceVersion` that the answer must be at least as new as; `0` allows any.
    pub(super) async fn fetch(&self, query: &Query, not_before: Option<&str>) -> Result<Listing, Failure> {
        let version = self.version_of(query.kind).await?;
        let request = request::list(query, version, not_before);
        let patience = if query.kind == Kind::KarmadaCluster { AGGREGATED_PATIENCE } else { Duration::MAX };
        let late = |_| Err(Failure::Unreachable(format!("no answer in {}s", patience.as_secs())));
        let mut body = match tokio::time::timeout(patience, self.send(&request)).await.unwrap_or_else(late) {
            Ok(body) => body,
            Err(failure) => return Err(self.explain_refusal(query.kind, version, failure).await),
        };
        let mut records = Vec::new();
        let mut resource_version = None;
        let mut take = |piece: Piece| match piece {
            Piece::Item { json, .. } => {
                records.push(Record::decode(query.kind, &reply::with_type(json, query, version), query.detail))
            }
            Piece::Document { json, is_list } => {
                resource_version = serde_json::from_str::<Plain>(json)
                    .ok()
                    .map(|list| list.meta.resource_version.to_string())
                    .filter(|version| is_list || !version.is_empty());
            }
        };
        let mut splitter = Splitter::default();
        while let Some(chunk) = reply::chunk(&mut body, reply::READ_TIMEOUT).await? {
            splitter.feed(&chunk, &mut take).map_err(|_| reply::not_kubernetes())?;
        }
        splitter.finish(&mut take).map_err(|_| reply::not_kubernetes())?;
        Ok(Listing { records, resource_version: resource_version.ok_or_else(reply::not_kubernetes)? })
    }
}

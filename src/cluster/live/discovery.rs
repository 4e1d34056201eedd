//! Asking a server which kinds it has.

use std::time::Duration;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};
use serde::de::DeserializeOwned;

use super::{Live, reply, request};
use crate::api::{Change, Discovery, Failure, Kind, Query, Record, Served, health::CustomKind, join_api_version};

impl Live {
    async fn read<T: DeserializeOwned>(&self, path: String) -> Result<T, Failure> {
        serde_json::from_value(self.exchange(request::get(path)).await?).map_err(|_| reply::not_kubernetes())
    }

    async fn resources(&self, group: &str, version: &str) -> Result<Vec<APIResource>, Failure> {
        match self.read::<APIResourceList>(request::group_path(group, version)).await {
            Err(Failure::NotFound) => Ok(Vec::new()),
            list => Ok(list?.resources),
        }
    }

    pub(super) async fn serves(&self, kind: Kind, version: &str) -> Result<bool, Failure> {
        let wanted = kind.resource();
        Ok(self.resources(wanted.group, version).await?.iter().any(|resource| resource.name == wanted.plural))
    }

    /// Answers a query for a `CustomKind`.
    pub(super) async fn describe_kind(&self, query: &Query) -> Result<Vec<Record>, Failure> {
        let Some(asked @ [group, version, kind]) = CustomKind::asked_in(query) else { return Ok(Vec::new()) };
        let resources = self.resources(group, version).await?;
        let own = resources.iter().filter(|resource| resource.kind == kind && !resource.name.contains('/'));
        let record = |resource: &APIResource| {
            let has_status = resources.iter().any(|other| other.name == format!("{}/status", resource.name));
            Record::decode(query.kind, &CustomKind::object(asked, &resource.name, has_status).to_string(), query.detail)
        };
        Ok(own.map(record).collect())
    }

    /// Discovery cannot be watched, so it is asked again now and then.
    pub(super) fn follow_kind(self, query: Query) -> BoxStream<'static, Change> {
        let changes = async_stream::stream! {
            loop {
                let found = self.describe_kind(&query).await;
                let seconds = if found.as_ref().is_ok_and(|found| !found.is_empty()) { 600 } else { 30 };
                yield found.map_or_else(Change::Interrupted, Change::Listed);
                tokio::time::sleep(Duration::from_secs(seconds)).await;
            }
        };
        changes.boxed()
    }

    /// Asks each API group separately, so that a broken aggregated API hides only its own kinds.
    pub(super) async fn discover_kinds(&self) -> Result<Discovery, Failure> {
        let groups: APIGroupList = self.read("/apis".to_owned()).await?;
        // Each group lists its versions in order of preference.
        let named = groups
            .groups
            .into_iter()
            .flat_map(|group| group.versions.into_iter().map(move |version| (group.name.clone(), version.version)));
        let versions: Vec<_> = [(String::new(), "v1".to_owned())].into_iter().chain(named).collect();
        let mut answers = stream::iter(versions)
            .map(|(group, version)| async move { (self.resources(&group, &version).await, group, version) })
            .buffered(16);
        let mut discovery = Discovery::default();
        while let Some((answer, group, version)) = answers.next().await {
            let Ok(resources) = answer else {
                discovery.incomplete.push(join_api_version(&group, &version).into());
                continue;
            };
            for resource in resources.iter().filter(|resource| !resource.name.contains('/')) {
                let is_same =
                    |other: &Served| other.kind.name() == resource.kind && other.kind.resource().group == group;
                let allows = |verb: &str| resource.verbs.iter().any(|offered| offered == verb);
                discovery.served.push(Served {
                    preferred: !discovery.served.iter().any(is_same),
                    kind: Kind::discovered(&group, &version, &resource.kind, &resource.name, resource.namespaced),
                    watchable: allows("list") && allows("watch"),
                });
            }
        }
        Ok(discovery)
    }
}

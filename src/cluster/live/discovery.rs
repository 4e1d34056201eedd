//! Asking a server which kinds it has.

use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};
use serde::de::DeserializeOwned;

use super::{Live, reply, request};
use crate::api::{Discovery, Failure, Kind, Served, join_api_version};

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
            .buffered(4);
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

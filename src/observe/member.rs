//! Reads a workload, its pods and their Events on a member cluster.

use serde_json::Value;

use crate::{
    api::{Failure, Kind, Name, Query, Record, kubefleet::Identity},
    cluster::{Freshness, Reader},
    rollout::{
        Cause,
        member_pods::{Evidence, diagnose},
    },
};

pub async fn diagnose_workload(
    member: &dyn Reader,
    cluster: &Name,
    manifest: &Identity,
) -> Result<Vec<Cause>, Failure> {
    if manifest.group != "apps" {
        return Ok(Vec::new());
    }
    let kind = Kind::discovered("apps", "v1", &manifest.kind, &format!("{}s", manifest.kind.to_lowercase()), true);
    let workload = member.get(kind, &manifest.key()).await?.ok_or(Failure::NotFound)?;
    let list = async |kind| -> Result<Vec<Value>, Failure> {
        Ok(member
            .list(&Query::all(kind).within(&manifest.namespace).full(), Freshness::Cached)
            .await?
            .iter()
            .filter_map(Record::body)
            .collect())
    };
    Ok(diagnose(
        cluster,
        manifest,
        &Evidence {
            workload: &workload,
            pods: &list(Kind::Pod).await?,
            events: &list(Kind::Event).await.unwrap_or_default(),
        },
    ))
}

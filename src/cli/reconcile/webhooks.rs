//! A stock controller that has gone leaves its webhook configurations behind, and they then block every write.

use serde_json::json;

use crate::{
    api::{Problem, Query, RolloutKind, Write, command, next_step},
    cluster::{Cluster, Freshness},
};

/// Tries a patch that changes nothing, as a dry run, on one rollout of each kind.
pub async fn check(cluster: &Cluster, kinds: impl Iterator<Item = RolloutKind>) -> Result<(), Problem> {
    for kind in kinds.map(RolloutKind::kind) {
        let records = cluster.reader.list(&Query::all(kind), Freshness::Cached).await.unwrap_or_default();
        let Some(first) = records.first() else { continue };
        let trial = Write { dry_run: true, ..Write::patch(kind, first.meta(), json!({}), "try the webhooks") };
        if let Some(failure) = cluster
            .writer
            .write(&trial)
            .await
            .err()
            .filter(|failure| failure.to_string().contains("failed calling webhook"))
        {
            let next = match kind.resource().group.ends_with("kubernetes-fleet.io") {
                true => next_step![
                    "if the hub agent is gone for good, save its fleet-* webhook configurations and delete them, starting with ",
                    command!("kubectl delete validatingwebhookconfiguration fleet-validating-webhook-configuration")
                ],
                false => next_step![
                    "if its controller is gone for good, save and delete its configurations among ",
                    command!("kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations")
                ],
            };
            return Err(Problem::new(
                format!("a webhook that does not answer would block every write to a {kind}: {failure}"),
                next,
            ));
        }
    }
    Ok(())
}

//! A selected object as a snapshot holds it. The stock hub hashes the same bytes in the same order.

use serde_json::Value;

use super::{early_exit::EarlyExit, require::decode_body};
use crate::api::{Record, manifest::without_server_fields};

const KIND_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget \
    ServiceAccount Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition \
    ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet Pod ReplicationController ReplicaSet \
    Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService \
    MutatingWebhookConfiguration ValidatingWebhookConfiguration";

pub fn in_snapshot_order(mut selected: Vec<&Record>) -> Result<Vec<Value>, EarlyExit> {
    selected.sort_by_cached_key(|record| {
        let kind = record.kind;
        let meta = record.meta();
        let rank = KIND_ORDER.split(' ').position(|name| name == kind.name());
        let group = match rank {
            Some(_) => kind.api_version(),
            None => format!("{}/{}, Kind={kind}", kind.resource().group, kind.preferred_version()),
        };
        (rank.unwrap_or(usize::MAX), group, format!("{}/{}", meta.namespace, meta.name))
    });
    selected
        .into_iter()
        .map(|record| Ok(without_server_fields(record.kind, Value::Object(decode_body(record)?))))
        .collect()
}

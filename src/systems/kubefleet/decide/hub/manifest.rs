//! A selected object as a snapshot holds it. The stock hub hashes the same bytes in the same order.

use serde_json::Value;

use super::{early_exit::EarlyExit, require::decode_body};
use crate::{
    api::{Kind, Record},
    systems::kubefleet::decide::member::compare::{remove_fields, remove_local_annotations},
};

const KIND_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget \
    ServiceAccount Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition \
    ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet Pod ReplicationController ReplicaSet \
    Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService \
    MutatingWebhookConfiguration ValidatingWebhookConfiguration";

pub fn in_snapshot_order(mut selected: Vec<&Record>) -> Result<Vec<Value>, EarlyExit> {
    selected.sort_by_cached_key(|record| {
        let (kind, meta) = (record.kind, record.meta());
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

/// The object without the fields that the hub's API server set, which mean nothing on a member.
pub fn without_server_fields(kind: Kind, mut object: Value) -> Value {
    // The API server leaves `apiVersion` and `kind` out of the items in a list of built-in objects.
    object["apiVersion"] = kind.api_version().into();
    object["kind"] = kind.name().into();
    remove_fields(&mut object, "", &["status"]);
    remove_fields(&mut object, "/metadata", &["resourceVersion", "generation", "uid", "selfLink", "managedFields"]);
    remove_fields(&mut object, "/metadata", &["creationTimestamp", "deletionTimestamp", "ownerReferences"]);
    remove_local_annotations(&mut object);
    match (kind.resource().group, kind.name()) {
        ("", "Service") => remove_allocated_fields(&mut object),
        ("batch", "Job") if object["spec"]["manualSelector"] != true => {
            let generated = ["controller-uid", "batch.kubernetes.io/controller-uid"];
            remove_fields(&mut object, "/spec/selector/matchLabels", &generated);
            remove_fields(&mut object, "/spec/template/metadata/labels", &generated);
            remove_fields(&mut object, "/spec/template/metadata", &["creationTimestamp"]);
        }
        _ => {}
    }
    object
}

fn remove_allocated_fields(service: &mut Value) {
    if service["spec"]["clusterIP"].as_str().is_some_and(|address| address != "None") {
        remove_fields(service, "/spec", &["clusterIP", "clusterIPs"]);
    }
    remove_fields(service, "/spec", &["healthCheckNodePort"]);
    for port in service.pointer_mut("/spec/ports").and_then(Value::as_array_mut).into_iter().flatten() {
        remove_fields(port, "", &["nodePort"]);
    }
}

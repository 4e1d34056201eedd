//! The built-in kinds that have a health of their own and are not workloads.

use serde_json::Value;

use super::{Standing, general};
use crate::api::{Identity, whole_number};

pub fn has_health(manifest: &Identity) -> bool {
    matches!(
        (&*manifest.group, &*manifest.kind),
        ("", "PersistentVolumeClaim" | "Pod" | "ReplicationController" | "Service")
            | ("apps", "ReplicaSet")
            | ("networking.k8s.io", "Ingress")
            | ("policy", "PodDisruptionBudget")
            | ("apiextensions.k8s.io", "CustomResourceDefinition")
            | ("apiregistration.k8s.io", "APIService")
    )
}

pub fn judge(manifest: &Identity, status: &Value, generation: Option<i64>) -> Standing {
    let count = |field: &str| whole_number::of::<i64>(&status[field]).unwrap_or(0);
    let has_address = status["loadBalancer"]["ingress"].as_array().is_some_and(|addresses| !addresses.is_empty());
    let compare = |have: i64, want: i64, what: &str| {
        if have >= want { Standing::Done } else { Standing::Underway(format!("{have} of {want} {what}")) }
    };
    match &*manifest.kind {
        "Service" | "Ingress" if has_address => Standing::Done,
        "Service" => Standing::Underway("its load balancer has no address".to_owned()),
        "Ingress" => Standing::Unknown("it has no address, and some ingress controllers never report one".to_owned()),
        "Pod" if status["phase"] == "Succeeded" => Standing::Done,
        "PodDisruptionBudget" | "ReplicaSet" | "ReplicationController" if general::is_outdated(status, generation) => {
            Standing::Underway("its controller has not seen the latest spec".to_owned())
        }
        "PodDisruptionBudget" => compare(count("currentHealthy"), count("desiredHealthy"), "wanted pods are healthy"),
        "ReplicaSet" | "ReplicationController" => {
            compare(count("availableReplicas"), count("replicas"), "replicas are available")
        }
        kind => general::judge(kind, status, generation),
    }
}

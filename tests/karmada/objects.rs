//! Karmada's objects as its webhook, scheduler and controllers would leave them.

use serde_json::{Value, json};

pub const WEB: &str = "karmada/shop/web-deployment";

fn placement() -> Value {
    json!({"replicaScheduling": {
        "replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted", "weightPreference": {"dynamicWeight": "AvailableReplicas"},
    }})
}

pub fn policy(name: &str) -> Value {
    json!({
        "apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy", "metadata": {"namespace": "shop", "name": name},
        "spec": {"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment"}], "placement": placement()},
    })
}

/// The binding of Deployment `shop/<name>`. Each cluster is its name, its share and its ready replicas.
pub fn binding(name: &str, policy: &str, clusters: &[(&str, i32, i32)]) -> Value {
    let shares: Vec<_> = clusters.iter().map(|(name, share, _)| json!({"name": name, "replicas": share})).collect();
    let reports = clusters.iter().map(|(name, share, ready)| {
        json!({
            "clusterName": name, "applied": true, "health": if ready < share { "Unhealthy" } else { "Healthy" },
            "status": {"replicas": share, "updatedReplicas": share, "readyReplicas": ready, "resourceTemplateGeneration": 1},
        })
    });
    json!({
        "apiVersion": "work.karmada.io/v1alpha2", "kind": "ResourceBinding",
        "metadata": {
            "namespace": "shop", "name": format!("{name}-deployment"), "generation": 1,
            "labels": {"resourcebinding.karmada.io/permanent-id": format!("id-{name}")},
            "annotations": {
                "propagationpolicy.karmada.io/namespace": "shop", "propagationpolicy.karmada.io/name": policy,
                "policy.karmada.io/applied-placement": placement().to_string(),
            },
        },
        "spec": {
            "resource": {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "shop", "name": name, "uid": format!("uid-{name}")},
            "replicas": clusters.iter().map(|(_, share, _)| share).sum::<i32>(), "clusters": shares,
            "placement": placement(), "schedulerName": "default-scheduler",
        },
        "status": {
            "schedulerObservedGeneration": 1, "aggregatedStatus": reports.collect::<Vec<_>>(),
            "conditions": [{"type": "Scheduled", "status": "True", "reason": "Success", "message": "", "lastTransitionTime": "2026-03-02T09:00:00Z"}],
        },
    })
}

/// A Deployment or a ReplicaSet of `shop/web`.
pub fn workload(kind: &str, name: &str, image: &str) -> Value {
    let labels =
        if kind == "ReplicaSet" { json!({"app": "web", "pod-template-hash": name}) } else { json!({"app": "web"}) };
    json!({
        "apiVersion": "apps/v1", "kind": kind, "metadata": {"namespace": "shop", "name": name, "labels": labels},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": image}]}},
        },
    })
}

pub fn work(cluster: &str) -> Value {
    let identifier = json!({"ordinal": 0, "group": "apps", "version": "v1", "kind": "Deployment", "resource": "deployments", "namespace": "shop", "name": "web"});
    json!({
        "apiVersion": "work.karmada.io/v1alpha1", "kind": "Work",
        "metadata": {"namespace": format!("karmada-es-{cluster}"), "name": "web-687f7fb96f", "labels": {"resourcebinding.karmada.io/permanent-id": "id-web"}},
        "spec": {"workload": {"manifests": [workload("Deployment", "web", "web:2")]}},
        "status": {"manifestStatuses": [{"identifier": identifier, "health": "Unhealthy", "status": {"unavailableReplicas": 3}}]},
    })
}

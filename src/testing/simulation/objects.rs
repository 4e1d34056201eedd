//! What a user would apply.

use serde_json::{Value, json};

use crate::api::{Key, Kind};

pub const CRP: Kind = Kind::ClusterPlacement;

pub fn web() -> Key {
    Key::global("web")
}

pub fn object(kind: Kind, namespace: &str, name: &str, mut rest: Value) -> Value {
    rest["apiVersion"] = kind.api_version().into();
    rest["kind"] = kind.name().into();
    rest["metadata"]["name"] = name.into();
    if !namespace.is_empty() {
        rest["metadata"]["namespace"] = namespace.into();
    }
    rest
}

pub fn cluster(name: &str, labels: Value) -> Value {
    let spec = json!({"identity": {"kind": "User", "name": name}});
    object(Kind::MemberCluster, "", name, json!({"metadata": {"labels": labels}, "spec": spec}))
}

pub fn config(name: &str, version: &str) -> Value {
    object(Kind::ConfigMap, "shop", name, json!({"data": {"version": version}}))
}

/// `web`, which places the namespace `shop`, or from inside it the ConfigMaps there.
pub fn placement(namespaced: bool, policy: Value) -> Value {
    let (kind, namespace, selector) = match namespaced {
        true => (Kind::Placement, "shop", json!({"group": "", "version": "v1", "kind": "ConfigMap"})),
        false => {
            (Kind::ClusterPlacement, "", json!({"group": "", "version": "v1", "kind": "Namespace", "name": "shop"}))
        }
    };
    let strategy = json!({"rollingUpdate": {"maxUnavailable": 1, "maxSurge": 1}});
    object(
        kind,
        namespace,
        "web",
        json!({"spec": {"resourceSelectors": [selector], "policy": policy, "strategy": strategy}}),
    )
}

/// An override of the ConfigMap `app`.
pub fn override_with(rules: Value) -> Value {
    let selector = json!({"group": "", "version": "v1", "kind": "ConfigMap", "name": "app"});
    object(
        Kind::Override,
        "shop",
        "tweak",
        json!({"spec": {"resourceSelectors": [selector], "policy": {"overrideRules": rules}}}),
    )
}

/// Rules that set `data.site` on every cluster.
pub fn setting_site(value: &str) -> Value {
    json!([{"clusterSelector": {"clusterSelectorTerms": []}, "jsonPatchOverrides": [{"op": "add", "path": "/data/site", "value": value}]}])
}

pub fn requiring(term: Value) -> Value {
    json!({"clusterAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"clusterSelectorTerms": [term]}}})
}

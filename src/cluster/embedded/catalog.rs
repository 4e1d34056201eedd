//! The kinds that are served from the start, and the ways in which kinds differ.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::values::{items, set, text};
use crate::api::{Failure, Kind, OWN_GROUP};

const DEFINITION: &str = "CustomResourceDefinition";
const RBAC: &str = "rbac.authorization.k8s.io";

/// Group, version, name, plural, and whether it is namespaced.
const COMMON: &[(&str, &str, &str, &str, bool)] = &[
    ("", "v1", "ServiceAccount", "serviceaccounts", true),
    ("", "v1", "ResourceQuota", "resourcequotas", true),
    ("", "v1", "LimitRange", "limitranges", true),
    ("batch", "v1", "CronJob", "cronjobs", true),
    ("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", true),
    ("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets", true),
    ("networking.k8s.io", "v1", "Ingress", "ingresses", true),
    ("networking.k8s.io", "v1", "NetworkPolicy", "networkpolicies", true),
    (RBAC, "v1", "ClusterRole", "clusterroles", false),
    (RBAC, "v1", "ClusterRoleBinding", "clusterrolebindings", false),
    ("apiextensions.k8s.io", "v1", DEFINITION, "customresourcedefinitions", false),
];

pub fn initial() -> impl Iterator<Item = Kind> {
    let common = COMMON
        .iter()
        .map(|&(group, version, name, plural, namespaced)| Kind::discovered(group, version, name, plural, namespaced));
    Kind::KNOWN.iter().copied().filter(|kind| kind.resource().group != OWN_GROUP).chain(common)
}

pub fn is_built_in(kind: Kind) -> bool {
    let group = kind.resource().group;
    !group.contains('.') || group.ends_with(".k8s.io")
}

/// Whether `status` is written through its own subresource.
pub fn has_status(kind: Kind) -> bool {
    match kind.resource().group {
        "" => {
            matches!(kind.name(), "Pod" | "Namespace" | "Node" | "Service" | "PersistentVolumeClaim" | "ResourceQuota")
        }
        RBAC => false,
        _ => !matches!(kind, Kind::Lease | Kind::ControllerRevision | Kind::KarmadaPolicy | Kind::KarmadaClusterPolicy),
    }
}

pub fn has_generation(kind: Kind) -> bool {
    match kind.resource().group {
        "" => kind == Kind::Pod,
        RBAC | "autoscaling" => false,
        _ => !matches!(kind, Kind::Lease | Kind::ControllerRevision),
    }
}

/// The kind that an object defines, if it is a CustomResourceDefinition.
pub fn defined_by(kind: Kind, object: &Value) -> Option<Kind> {
    if kind.name() != DEFINITION {
        return None;
    }
    let spec = object.get("spec")?;
    let version = items(&spec["versions"]).iter().find(|version| version["storage"] == true)?;
    let names = &spec["names"];
    Some(Kind::discovered(
        text(&spec["group"]),
        text(&version["name"]),
        text(&names["kind"]),
        text(&names["plural"]),
        spec["scope"] == "Namespaced",
    ))
}

pub fn first_status(kind: Kind) -> Option<Value> {
    match kind {
        Kind::Namespace => Some(json!({"phase": "Active"})),
        Kind::Pod | Kind::VolumeClaim => Some(json!({"phase": "Pending"})),
        _ if kind.name() == DEFINITION => Some(json!({"conditions": [
            {"type": "NamesAccepted", "status": "True", "reason": "NoConflicts"},
            {"type": "Established", "status": "True", "reason": "InitialNamesAccepted"},
        ]})),
        _ => None,
    }
}

/// The few things that a server fills in and that rollscope's decisions can see.
pub fn fill_defaults(kind: Kind, object: &mut Value) {
    match kind {
        Kind::Namespace => {
            object["metadata"]["labels"]["kubernetes.io/metadata.name"] = object["metadata"]["name"].clone();
            object["spec"] = json!({"finalizers": ["kubernetes"]});
        }
        Kind::Secret => {
            let plain = object["stringData"].take();
            set(object, "stringData", None);
            for (name, value) in plain.as_object().into_iter().flatten() {
                json_patch::merge(object, &json!({"data": {name: BASE64_STANDARD.encode(text(value))}}));
            }
        }
        Kind::Deployment if object["spec"].is_object() && object["spec"]["replicas"].is_null() => {
            object["spec"]["replicas"] = 1.into()
        }
        _ => {}
    }
}

/// Everything after this may rely on the shape of `metadata`.
pub fn check_metadata(kind: Kind, object: &Value) -> Result<(), Failure> {
    let invalid = |what: &str| Err(Failure::Invalid(format!("metadata{what}")));
    let metadata = &object["metadata"];
    if !metadata.is_object() {
        return invalid(" must be a map");
    }
    let name = text(&metadata["name"]);
    let lenient = kind.resource().group == RBAC || kind == Kind::Event;
    let fits = |c: u8| c.is_ascii_lowercase() || c.is_ascii_digit() || b"-.".contains(&c) || (lenient && c != b'/');
    if name.is_empty() || name.len() > 253 || !name.bytes().all(fits) {
        return invalid(".name must be a lowercase RFC 1123 subdomain");
    }
    for (field, longest) in [("labels", 63), ("annotations", 256 * 1024)] {
        let fits = |value: &Value| value.as_str().is_some_and(|value| value.len() <= longest);
        if !metadata[field].is_null() && !metadata[field].as_object().is_some_and(|map| map.values().all(fits)) {
            return invalid(&format!(".{field} must be strings of at most {longest} bytes"));
        }
    }
    if items(&metadata["ownerReferences"]).iter().any(|owner| text(&owner["uid"]).is_empty()) {
        return invalid(".ownerReferences must each have a uid");
    }
    Ok(())
}

//! Small, open-schema CRDs for the kinds that rollscope works with.

use serde_json::{Value, json};

use super::Kind;

const HEADER: &str = "\
# For `kubectl create -f -` on an empty cluster. Never apply these over a real hub's CRDs:
# they check nothing and default nothing.
";

pub fn definitions() -> Vec<Value> {
    let is_custom = |kind: &&Kind| {
        let owners = ["kubernetes-fleet.io", "karmada.io", "kruise.io"];
        // Only a real Karmada runs interpreters.
        **kind != Kind::KarmadaInterpreter && owners.iter().any(|owner| kind.resource().group.ends_with(owner))
    };
    Kind::KNOWN.iter().filter(is_custom).map(|kind| definition(*kind)).collect()
}

pub fn as_yaml() -> String {
    let documents = definitions()
        .into_iter()
        .map(|crd| format!("---\n{}", serde_saphyr::to_string(&crd).expect("JSON is valid YAML")));
    [HEADER.to_owned()].into_iter().chain(documents).collect()
}

fn definition(kind: Kind) -> Value {
    let resource = kind.resource();
    let short_names: &[&str] = match kind {
        Kind::ClusterPlacement => &["crp"],
        Kind::Placement => &["rp"],
        _ => &[],
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": kind.qualified() },
        "spec": {
            "group": resource.group,
            "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
            "names": { "kind": resource.name, "plural": resource.plural, "shortNames": short_names },
            "versions": [{
                "name": kind.preferred_version(), "served": true, "storage": true, "subresources": { "status": {} },
                "schema": { "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } },
            }],
        },
    })
}

//! A pod template as Go encodes it, after reading it into the Kubernetes types.
//!
//! Kruise compares revisions byte for byte, and recreates every pod if ours is encoded any other way.

use serde_json::{Value, json};

use super::rewrite::{FREE_FORM, QUANTITY_MAPS, Rewrite, omits_false};
use crate::api::WrittenQuantity;

const AS_GO_WRITES: Rewrite = Rewrite {
    quantity: WrittenQuantity::canonical,
    omits: |parent, name, object, _| is_omitted(parent, name, &object[name]),
};

/// The `data` of a revision of this template.
pub fn revision_data(template: &Value) -> Value {
    let mut template = AS_GO_WRITES.apply("", template).as_object().cloned().unwrap_or_default();
    template.insert("$patch".into(), "replace".into());
    if let Some(metadata) = template.entry("metadata").or_insert_with(|| json!({})).as_object_mut() {
        metadata.entry("creationTimestamp").or_insert(Value::Null);
    }
    for list in ["containers", "initContainers"] {
        let containers = template.get_mut("spec").and_then(|spec| spec.get_mut(list)?.as_array_mut());
        for container in containers.into_iter().flatten().filter_map(Value::as_object_mut) {
            container.entry("resources").or_insert_with(|| json!({}));
        }
    }
    json!({"spec": {"template": template}})
}

/// Go drops most empty values. These rules must never drop one that it keeps.
fn is_omitted(parent: &str, name: &str, value: &Value) -> bool {
    let is_always_written =
        matches!(name, "creationTimestamp" | "service" | "sources" | "nodeSelectorTerms" | "monitors" | "containers");
    match value {
        Value::Null => !is_always_written,
        Value::Array(items) => items.is_empty() && !is_always_written,
        Value::Object(fields) => fields.is_empty() && (FREE_FORM.contains(&name) || QUANTITY_MAPS.contains(&name)),
        Value::Bool(set) => !set && omits_false(name) && !matches!(parent, "csi" | "azureDisk"),
        Value::Number(_) => *value == 0 && matches!(name, "initialDelaySeconds" | "hostPort"),
        Value::String(text) => {
            text.is_empty()
                && (matches!((parent, name), ("env" | "tolerations", "value") | ("tolerations", "key" | "effect"))
                    || matches!(name, "subPath" | "workingDir" | "medium" | "serviceAccountName" | "priorityClassName"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_spelled_as_kubernetes_spells_them() {
        let cases = [
            ("0.5", "500m"),
            ("1000m", "1"),
            ("1.5", "1500m"),
            ("2000", "2k"),
            ("0.0", "0"),
            ("1024Mi", "1Gi"),
            ("1.5Gi", "1536Mi"),
            ("0.5Ki", "512"),
            ("1000Mi", "1000Mi"),
            ("0.1Gi", "107374182400m"),
            ("12e6", "12e6"),
            ("1e4", "10e3"),
            ("1.500", "1.500"),
            ("many", "many"),
        ];
        for (written, spelled) in cases {
            assert_eq!(
                [written, spelled].map(|text| AS_GO_WRITES.apply("sizeLimit", &json!(text))),
                [spelled, spelled]
            );
        }
        assert_eq!([json!(2), json!(0.25)].map(|number| AS_GO_WRITES.apply("sizeLimit", &number)), ["2", "250m"]);
    }

    #[test]
    fn only_the_empty_values_that_go_drops_are_dropped() {
        let probe = json!({"httpGet": {"port": 80, "httpHeaders": [{"name": "A", "value": ""}]}});
        let written = json!({"metadata": {"annotations": {}, "labels": {"canary": ""}}, "spec": {"hostNetwork": false, "volumes": null, "securityContext": {},
            "automountServiceAccountToken": false, "containers": [{"args": [], "env": [{"name": "A", "value": ""}], "livenessProbe": probe}]}});
        let stored = json!({"$patch": "replace", "metadata": {"creationTimestamp": null, "labels": {"canary": ""}}, "spec": {"securityContext": {},
            "automountServiceAccountToken": false, "containers": [{"env": [{"name": "A"}], "livenessProbe": probe, "resources": {}}]}});
        assert_eq!(revision_data(&written)["spec"]["template"], stored);
    }
}

//! The checks of KubeFleet's admission webhooks. No webhook runs here, and acting on an invalid spec does harm.

use crate::api::{LabelSelector, kubefleet::ClusterSelector};

/// A requirement whose values do not fit its operator would select nothing, or everything.
pub fn label_selector_error(selector: Option<&LabelSelector>) -> Option<String> {
    let wrong = selector?.match_expressions.iter().find(|requirement| !requirement.is_valid())?;
    Some(format!("The requirement on the label {} needs values with In and NotIn, and none otherwise", wrong.key))
}

pub fn cluster_selector_error(selector: Option<&ClusterSelector>) -> Option<String> {
    selector?.terms.iter().flatten().find_map(|term| label_selector_error(term.label_selector.as_ref()))
}

/// An override may not change an object's kind, name or namespace, or its author could write to any namespace.
pub fn override_path_error(path: &str) -> Option<String> {
    let steps: Vec<_> = path.split('/').collect();
    let allowed = match steps[..] {
        ["", "metadata", "labels" | "annotations", ..] => true,
        ["", field, ..] => !matches!(field, "metadata" | "kind" | "apiVersion" | "status"),
        _ => false,
    };
    (!allowed).then(|| format!("the path {path:?} may not be overridden"))
}

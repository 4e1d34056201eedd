//! What the stock hub's webhooks would have refused. None runs here, and acting on such a mistake does harm.

use crate::api::{LabelSelector, kubefleet::ClusterSelector};

/// Such a requirement would select nothing, or everything.
pub fn label_selector_error(selector: Option<&LabelSelector>) -> Option<String> {
    let wrong = selector?.match_expressions.iter().find(|requirement| !requirement.is_valid())?;
    Some(format!("The requirement on the label {} needs values with In and NotIn, and none otherwise", wrong.key))
}

pub fn cluster_selector_error(selector: Option<&ClusterSelector>) -> Option<String> {
    selector?.terms.iter().flatten().find_map(|term| label_selector_error(term.label_selector.as_ref()))
}

/// Whoever may write an override in one namespace must not be able to make its manifests any other object.
pub fn override_path_error(path: &str) -> Option<String> {
    let steps: Vec<_> = path.split('/').collect();
    let allowed = match steps[..] {
        ["", "metadata", "labels" | "annotations", ..] => true,
        ["", field, ..] => !matches!(field, "metadata" | "kind" | "apiVersion" | "status"),
        _ => false,
    };
    (!allowed).then(|| format!("the path {path:?} may not be overridden"))
}

//! An override's whole spec. Its JSON is hashed, so field order and omitted fields must match KubeFleet's Go types.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    api::{
        Meta, Name, is_default,
        kubefleet::{ClusterSelector, OverrideRule, ResourceSelector},
        null_as_default,
    },
    systems::kubefleet::decide::hub::validation,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(skip_serializing_if = "Option::is_none")]
    placement: Option<PlacementRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster_resource_selectors: Option<Vec<ResourceSelector>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_selectors: Option<Vec<ResourceSelector>>,
    policy: Option<Rules>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct PlacementRef {
    name: Name,
    #[serde(skip_serializing_if = "is_default")]
    scope: Name,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rules {
    override_rules: Option<Vec<Rule>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    #[serde(skip_serializing_if = "is_default")]
    cluster_selector: Option<ClusterSelector>,
    #[serde(skip_serializing_if = "is_default")]
    override_type: Name,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_default")]
    json_patch_overrides: Vec<PatchOperation>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct PatchOperation {
    op: Name,
    path: String,
    value: Value,
}

impl Spec {
    pub fn validation_error(&self) -> Option<String> {
        let mut rules = self.policy.as_ref()?.override_rules.iter().flatten();
        rules.find_map(|rule| validation::cluster_selector_error(rule.cluster_selector.as_ref()))
    }

    pub fn rules_for(self, cluster: &Meta) -> Vec<Rule> {
        let mut rules = self.policy.and_then(|policy| policy.override_rules).unwrap_or_default();
        rules.retain(|rule| OverrideRule { cluster_selector: rule.cluster_selector.clone() }.matches(&cluster.labels));
        rules
    }
}

impl Rule {
    pub fn deletes(&self) -> bool {
        self.override_type == "Delete"
    }

    /// An error names paths and labels but no value, since that can be a Secret's.
    pub fn patch(&self, manifest: &mut Value, cluster: &Meta) -> Result<(), String> {
        for PatchOperation { op, path, value } in &self.json_patch_overrides {
            validation::override_path_error(path).map_or(Ok(()), Err)?;
            let value: Value = serde_json::from_str(&substitute(&value.to_string(), cluster)?)
                .map_err(|_| format!("the value for {path} is not JSON once its variables are replaced"))?;
            let operation = serde_json::from_value(json!({ "op": op, "path": path, "value": value }))
                .map_err(|_| format!("{op} {path} is not a JSON patch operation"))?;
            json_patch::patch(manifest, &[operation]).map_err(|error| format!("cannot {op} {path}: {}", error.kind))?;
        }
        Ok(())
    }
}

fn substitute(text: &str, cluster: &Meta) -> Result<String, String> {
    let text = text.replace("${MEMBER-CLUSTER-NAME}", &cluster.name);
    let mut pieces = text.split("${MEMBER-CLUSTER-LABEL-KEY-");
    let mut replaced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (key, rest) = piece.split_once('}').ok_or("a label variable has no closing brace")?;
        let is_key = key.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        let key = Some(key).filter(|_| is_key).ok_or("a label variable does not name a label")?;
        replaced += cluster.labels.get(key).ok_or_else(|| format!("{} has no label {key}", cluster.name))?;
        replaced += rest;
    }
    Ok(replaced)
}

//! An OverridePolicy or ClusterOverridePolicy. Its values are not kept: they can be a Secret's.

use serde::Deserialize;
use serde_json::Value;

use super::{ClusterAffinity, ResourceSelector};
use crate::api::{Fingerprint, Identity, Kind, Labels, Meta, Name, null_as_default, secrets};

pub const OVERRIDE_KINDS: [Kind; 2] = [Kind::KarmadaClusterOverride, Kind::KarmadaOverride];

#[derive(Debug, Clone, Deserialize)]
pub struct OverridePolicy {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    #[serde(default)]
    pub spec: OverrideSpec,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OverrideSpec {
    #[serde(deserialize_with = "null_as_default")]
    pub resource_selectors: Vec<ResourceSelector>,
    #[serde(deserialize_with = "null_as_default")]
    override_rules: Vec<OverrideRule>,
    /// The older form, which has one rule in the spec itself.
    #[serde(flatten)]
    only_rule: OverrideRule,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OverrideRule {
    /// Absent means every cluster.
    pub target_cluster: Option<ClusterAffinity>,
    pub overriders: Overriders,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Value")]
pub struct Overriders {
    pub fingerprint: Fingerprint,
    /// Without the values that would be secret if it applied to a Secret.
    outline: Fingerprint,
    /// How many values a dump has masked.
    masks: usize,
    /// The JSON pointers that it patches.
    pub paths: Vec<Name>,
}

impl From<Value> for Overriders {
    fn from(overriders: Value) -> Self {
        let patches = overriders["plaintext"].as_array().into_iter().flatten();
        Self {
            paths: patches.filter_map(|patch| patch["path"].as_str()).map(Name::from).collect(),
            fingerprint: Fingerprint::of(&overriders),
            outline: Fingerprint::of(&without_data(overriders.clone())),
            masks: count_masks(&overriders),
        }
    }
}

impl Overriders {
    /// A dump masks the data in a policy that can select a Secret, but not in the Work of another kind that it selects.
    pub fn is_same_as(&self, other: &Self) -> bool {
        if self.masks == other.masks { self.fingerprint == other.fingerprint } else { self.outline == other.outline }
    }
}

fn without_data(mut overriders: Value) -> Value {
    for (list, path_field) in [("plaintext", "path"), ("fieldOverrider", "fieldPath")] {
        for patch in overriders.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            if patch[path_field].as_str().is_some_and(secrets::path_holds_values) {
                *patch = patch[path_field].take();
            }
        }
    }
    overriders
}

fn count_masks(value: &Value) -> usize {
    match value {
        Value::String(text) => secrets::is_mask(text).into(),
        Value::Array(items) => items.iter().map(count_masks).sum(),
        Value::Object(fields) => fields.values().map(count_masks).sum(),
        _ => 0,
    }
}

/// An entry of a Work's `applied-overrides` annotation.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AppliedOverride {
    pub policy_name: Name,
    pub overriders: Overriders,
}

impl OverridePolicy {
    pub fn kind(&self) -> Kind {
        if self.meta.namespace.is_empty() { Kind::KarmadaClusterOverride } else { Kind::KarmadaOverride }
    }

    pub fn identity(&self) -> Identity {
        Identity::new(&self.kind().api_version(), self.kind().name(), self.meta.key())
    }

    pub fn rules(&self) -> &[OverrideRule] {
        match &self.spec.override_rules[..] {
            [] => std::slice::from_ref(&self.spec.only_rule),
            rules => rules,
        }
    }

    /// One with no selectors is for every template that it can reach.
    pub fn selects(&self, template: &Identity, labels: Option<&Labels>) -> bool {
        let selectors = &self.spec.resource_selectors;
        selectors.is_empty() || selectors.iter().any(|selector| selector.matches(template, labels) == Some(true))
    }

    /// `OverridePolicy shop/west-tuning`.
    pub fn title(&self) -> String {
        format!("{} {}", self.kind(), self.meta.key())
    }
}

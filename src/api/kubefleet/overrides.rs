//! Overrides and their snapshots. Their patch values are not kept: they can be a Secret's.

use serde::Deserialize;
use serde_json::Value;

use super::{ClusterSelector, Identity, index_of, label};
use crate::api::{Fingerprint, Key, Kind, Labels, Meta, Name, null_as_default};

#[derive(Debug, Clone, Deserialize)]
pub struct Override {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: OverrideSpec,
}

#[derive(Debug, Clone, Deserialize)]
pub struct OverrideSnapshot {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: OverrideSnapshotSpec,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OverrideSnapshotSpec {
    pub override_spec: OverrideSpec,
    /// Base64 of the hash's 64 hex characters.
    #[serde(default)]
    pub override_hash: Name,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Value")]
pub struct OverrideSpec {
    pub reach: OverrideReach,
    /// Of the whole spec, patch values included.
    pub fingerprint: Fingerprint,
    /// The same of each rule.
    rule_fingerprints: Vec<Fingerprint>,
}

impl TryFrom<Value> for OverrideSpec {
    type Error = serde_json::Error;

    fn try_from(spec: Value) -> Result<Self, Self::Error> {
        let rules = spec["policy"]["overrideRules"].as_array().into_iter().flatten();
        Ok(Self {
            reach: OverrideReach::deserialize(&spec)?,
            fingerprint: Fingerprint::of(&spec),
            rule_fingerprints: rules.map(Fingerprint::of).collect(),
        })
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OverrideReach {
    pub placement: Option<PlacementLink>,
    #[serde(alias = "clusterResourceSelectors", deserialize_with = "null_as_default")]
    pub resource_selectors: Vec<Identity>,
    #[serde(deserialize_with = "null_as_default")]
    pub policy: OverridePolicy,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct PlacementLink {
    pub name: Name,
    pub scope: Name,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OverridePolicy {
    #[serde(deserialize_with = "null_as_default")]
    pub override_rules: Vec<OverrideRule>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OverrideRule {
    pub cluster_selector: Option<ClusterSelector>,
}

impl OverrideRule {
    /// A rule without a selector matches nothing, and so does a term without labels.
    pub fn matches(&self, cluster: &Labels) -> bool {
        self.cluster_selector.as_ref().is_some_and(|selector| {
            selector.admits(|term| term.label_selector.as_ref().is_some_and(|labels| labels.matches(cluster)))
        })
    }
}

impl Override {
    /// The snapshot that the hub would make of it now.
    pub fn as_snapshot(&self) -> OverrideSnapshot {
        let spec = OverrideSnapshotSpec { override_spec: self.spec.clone(), override_hash: Name::default() };
        OverrideSnapshot { meta: self.meta.clone(), spec }
    }
}

impl OverrideSnapshot {
    /// The override that it was made from.
    pub fn parent(&self) -> Key {
        self.meta.key().sibling(self.meta.labels.get(label::PARENT_OVERRIDE).unwrap_or(&self.meta.name))
    }

    pub fn parent_kind(&self) -> Kind {
        if self.meta.namespace.is_empty() { Kind::ClusterOverride } else { Kind::Override }
    }

    /// `ResourceOverride shop/west-tuning`.
    pub fn title(&self) -> String {
        format!("{} {}", self.parent_kind(), self.parent())
    }

    pub fn index(&self) -> Option<u64> {
        index_of(&self.meta, label::OVERRIDE_INDEX)
    }

    /// Whether a cluster with these labels gets anything else from it than from an earlier snapshot of the override.
    pub fn differs_for(&self, earlier: &Self, cluster: &Labels) -> bool {
        let rules = |snapshot: &Self| -> Vec<Fingerprint> {
            let rules = snapshot.rules().iter().zip(&snapshot.spec.override_spec.rule_fingerprints);
            rules.filter(|(rule, _)| rule.matches(cluster)).map(|(_, fingerprint)| *fingerprint).collect()
        };
        let new = &self.spec.override_spec;
        let old = &earlier.spec.override_spec;
        // Two snapshots in a row read alike only in a file that has masked what differs.
        let is_masked = new.fingerprint == old.fingerprint;
        is_masked || new.reach.resource_selectors != old.reach.resource_selectors || rules(self) != rules(earlier)
    }

    /// The placement that this override is confined to, if any.
    pub fn placement(&self) -> Option<Key> {
        let link = self.spec.override_spec.reach.placement.as_ref()?;
        Some(if link.scope == "Namespaced" {
            Key::new(&self.meta.namespace, &link.name)
        } else {
            Key::global(&link.name)
        })
    }

    pub fn rules(&self) -> &[OverrideRule] {
        &self.spec.override_spec.reach.policy.override_rules
    }

    pub fn selects(&self, manifest: &Identity) -> bool {
        self.spec.override_spec.reach.resource_selectors.iter().any(|selector| {
            let whole_namespace = self.meta.namespace.is_empty()
                && selector.is_namespace()
                && !manifest.namespace.is_empty()
                && selector.name == manifest.namespace;
            whole_namespace || *manifest == Identity { namespace: self.meta.namespace.clone(), ..selector.clone() }
        })
    }
}

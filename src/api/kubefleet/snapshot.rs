//! Policy snapshots and resource snapshots.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{Identity, Policy, annotation, label};
use crate::api::{
    Conditions, Key, Meta, Name, Time,
    health::workload::{Wanted, WantedFields, Workload},
    null_as_default,
    scaling::{self, Scaling},
    split_api_version, time, whole_number,
};

pub fn is_latest(meta: &Meta) -> bool {
    meta.labels.has(label::IS_LATEST, "true")
}

/// A hash as a snapshot's spec holds it: base64 of the hex text, not of the digest.
pub fn stored_hash(hex: &str) -> String {
    STANDARD.encode(hex)
}

pub fn index_of(meta: &Meta, label: &str) -> Option<u64> {
    meta.labels.get(label)?.parse().ok()
}

#[derive(Debug, Clone, Deserialize)]
pub struct PolicySnapshot {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: PolicySnapshotSpec,
    #[serde(default, deserialize_with = "null_as_default")]
    pub status: PolicySnapshotStatus,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicySnapshotSpec {
    pub policy: Option<Policy>,
    /// Base64 of the hash's 64 hex characters.
    pub policy_hash: Name,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicySnapshotStatus {
    #[serde(rename = "observedCRPGeneration")]
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub placement_generation: i64,
    pub conditions: Conditions,
    /// The clusters that the scheduler passed over. Those it chose have bindings that say why.
    #[serde(rename = "targetClusters", deserialize_with = "unselected")]
    pub passed_over: Vec<ClusterDecision>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterDecision {
    pub cluster_name: Name,
    pub selected: bool,
    pub reason: Name,
}

fn unselected<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<ClusterDecision>, D::Error> {
    let mut decisions: Vec<ClusterDecision> = null_as_default(deserializer)?;
    decisions.retain(|decision| !decision.selected);
    decisions.shrink_to_fit();
    Ok(decisions)
}

/// A master snapshot or one of its parts, without the manifests themselves.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "WireSnapshot")]
pub struct ResourceSnapshot {
    pub meta: Meta,
    /// What an override could select: every manifest, with envelopes opened.
    pub contents: Vec<Identity>,
    /// How many entries at the start of `contents` were selected directly. The rest come from inside envelopes.
    selected: usize,
    /// The manifests whose own spec can hold their rollout, and how.
    pub holds: Vec<(Identity, Wanted)>,
    /// One for each manifest that was selected directly. They tell what a release has changed.
    pub fingerprints: Vec<u64>,
    /// `None` for a snapshot that is whole and has no autoscaler.
    pub scaling: Option<Scaling>,
}

impl ResourceSnapshot {
    /// Parsing every manifest is slow, so that is done only where an autoscaler may be at work.
    pub fn decode(json: &str) -> serde_json::Result<Self> {
        let mut snapshot: Self = serde_json::from_str(json)?;
        let is_split = !snapshot.is_master() || snapshot.group_size() > 1;
        if is_split || snapshot.selected().any(|manifest| scaling::is_autoscaler(&manifest.kind)) {
            let mut whole: Value = serde_json::from_str(json).unwrap_or_default();
            if let Some(Value::Array(manifests)) = whole.pointer_mut("/spec/selectedResources").map(Value::take) {
                snapshot.scaling = Some(Scaling::of_manifests(manifests));
            }
        }
        Ok(snapshot)
    }

    /// The selected manifests in order, with each envelope as one entry.
    pub fn selected(&self) -> impl Iterator<Item = &Identity> {
        self.contents.iter().take(self.selected)
    }

    /// What its envelopes hold.
    pub fn enclosed(&self) -> impl Iterator<Item = &Identity> {
        self.contents.iter().skip(self.selected)
    }

    pub fn is_master(&self) -> bool {
        self.meta.annotations.get(annotation::RESOURCE_HASH).is_some()
    }

    pub fn index(&self) -> Option<u64> {
        index_of(&self.meta, label::RESOURCE_INDEX)
    }

    /// How many objects make up this master's group, itself included.
    pub fn group_size(&self) -> usize {
        self.meta.annotations.get(annotation::NUMBER_OF_SNAPSHOTS).and_then(|count| count.parse().ok()).unwrap_or(1)
    }

    /// When the hub saw an edit that it has not snapshotted yet.
    pub fn change_detected(&self) -> Option<Time> {
        time::parse(self.meta.annotations.get(annotation::CHANGE_DETECTED)?)
    }
}

/// The index in a master's name, `<placement>-<index>-snapshot`. It outlives a pruned snapshot.
pub fn index_in_name(snapshot: &str) -> Option<&str> {
    Some(snapshot.strip_suffix("-snapshot")?.rsplit_once('-')?.1)
}

#[derive(Deserialize)]
struct WireSnapshot {
    metadata: Meta,
    spec: WireSelection,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireSelection {
    #[serde(default, deserialize_with = "null_as_default")]
    selected_resources: Vec<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ManifestHead {
    api_version: Name,
    kind: Name,
    metadata: Key,
    data: Option<Box<RawValue>>,
    spec: Option<Box<RawValue>>,
}

impl ManifestHead {
    fn identity(&self) -> Identity {
        Identity::new(&self.api_version, &self.kind, self.metadata.clone())
    }

    /// An entry that is malformed or outside the envelope's scope is never placed, so never overridden.
    fn enclosed(&self) -> Vec<Self> {
        let entries: BTreeMap<String, &RawValue> =
            self.data.as_ref().and_then(|data| serde_json::from_str(data.get()).ok()).unwrap_or_default();
        let heads = entries.values().filter_map(|entry| serde_json::from_str::<Self>(entry.get()).ok());
        heads.filter(|head| head.metadata.namespace == self.metadata.namespace).collect()
    }

    fn hold(&self) -> Option<(Identity, Wanted)> {
        Workload::of(split_api_version(&self.api_version).0, &self.kind)?;
        let wanted = Wanted::from(serde_json::from_str::<WantedFields>(self.spec.as_ref()?.get()).ok()?);
        wanted.hold_words().map(|_| (self.identity(), wanted))
    }
}

impl TryFrom<WireSnapshot> for ResourceSnapshot {
    type Error = &'static str;

    fn try_from(wire: WireSnapshot) -> Result<Self, Self::Error> {
        let texts = || wire.spec.selected_resources.iter().map(|manifest| manifest.get());
        let heads: serde_json::Result<Vec<ManifestHead>> = texts().map(serde_json::from_str).collect();
        let mut heads = heads.map_err(|_| "one of its selectedResources is not a manifest")?;
        let selected = heads.len();
        let envelopes = heads.iter().filter(|head| head.identity().is_envelope());
        heads.extend(envelopes.flat_map(ManifestHead::enclosed).collect::<Vec<_>>());
        Ok(Self {
            contents: heads.iter().map(ManifestHead::identity).collect(),
            holds: heads.iter().filter_map(ManifestHead::hold).collect(),
            fingerprints: texts().map(|text| BuildHasherDefault::<DefaultHasher>::default().hash_one(text)).collect(),
            meta: wire.metadata,
            selected,
            scaling: None,
        })
    }
}

/// A snapshot as people name it: by its index.
pub fn snapshot_index(snapshot: &Name) -> Name {
    index_in_name(snapshot).map_or(snapshot.clone(), Name::from)
}

//! Which Works a binding should have, and what goes in each.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{
        Key, Meta, Name, Record,
        go_json::{self, list_or_null},
        kubefleet::*,
        null_as_default,
    },
    state::State,
    systems::kubefleet::decide::hub::{overrides::Overrides, require::decode_body},
};

/// Why a binding's Works cannot be made.
pub enum WorkError {
    Override(String),
    Sync(String),
}

/// Where a Work's manifests come from: a part of the snapshot, or an envelope in one.
pub struct Source {
    pub name: Name,
    pub envelope: Option<EnvelopeRef>,
}

/// What a Work's metadata says about the revision that it was made from.
pub struct RevisionMetadata {
    index: Name,
    annotations: [(&'static str, String); 3],
}

impl RevisionMetadata {
    pub fn of(spec: &BindingSpec) -> Self {
        let cluster_overrides = go_json::hash(&list_or_null(&spec.cluster_resource_override_snapshots));
        let overrides = go_json::hash(&list_or_null(&spec.resource_override_snapshots));
        Self {
            index: index_in_name(&spec.resource_snapshot_name).unwrap_or_default().into(),
            annotations: [
                (annotation::PARENT_SNAPSHOT, spec.resource_snapshot_name.to_string()),
                (annotation::CLUSTER_OVERRIDES_HASH, cluster_overrides),
                (annotation::OVERRIDES_HASH, overrides),
            ],
        }
    }

    pub fn matches(&self, work: &Meta) -> bool {
        work.labels.has(label::PARENT_SNAPSHOT_INDEX, &self.index)
            && self.annotations.iter().all(|(key, value)| work.annotations.has(key, value))
    }

    pub fn metadata(&self, binding: &Meta, source: &Source) -> Value {
        let envelope = source.envelope.clone().unwrap_or_default();
        let labels = [
            (label::PARENT, binding.labels.get(label::PARENT).cloned().unwrap_or_default()),
            (label::PARENT_BINDING, binding.name.clone()),
            (label::PARENT_NAMESPACE, binding.namespace.clone()),
            (label::PARENT_SNAPSHOT_INDEX, self.index.clone()),
            (label::ENVELOPE_KIND, envelope.kind),
            (label::ENVELOPE_NAMESPACE, envelope.namespace),
            (label::ENVELOPE_NAME, envelope.name),
        ];
        let labels: BTreeMap<_, _> = labels.into_iter().filter(|(_, value)| !value.is_empty()).collect();
        json!({ "labels": labels, "annotations": BTreeMap::from(self.annotations.clone()) })
    }
}

pub fn envelope_of(work: &Meta) -> Option<EnvelopeRef> {
    let label = |key| work.labels.get(key).cloned();
    Some(EnvelopeRef {
        kind: label(label::ENVELOPE_KIND)?,
        namespace: label(label::ENVELOPE_NAMESPACE).unwrap_or_default(),
        name: label(label::ENVELOPE_NAME)?,
    })
}

impl Source {
    fn enclosed(part: &Name, envelope: &Identity) -> Self {
        let Identity { kind, namespace, name, .. } = envelope.clone();
        let hash = go_json::sha256_hex(&format!("{kind}/{namespace}/{name}"));
        Self {
            name: format!("{part}-envelope-{hash:.16}").into(),
            envelope: Some(EnvelopeRef { kind, namespace, name }),
        }
    }

    /// An envelope's Work keeps whatever name it was first given.
    pub fn is_for(&self, work: &Meta) -> bool {
        if self.envelope.is_some() { self.envelope == envelope_of(work) } else { self.name == work.name }
    }
}

/// The snapshot that a binding names, each part with the name of its Work.
pub struct Parts<'a>(Vec<(Name, &'a Record, &'a ResourceSnapshot)>);

impl<'a> Parts<'a> {
    pub fn of(state: &'a State, binding: &Binding) -> Result<Self, WorkError> {
        let key = binding.meta.key();
        let name = &binding.spec.resource_snapshot_name;
        let find = |name: &str| {
            let record = state.record(Kinds::of(&key).resource_snapshot, &Key::new(&key.namespace, name))?;
            Some((record, &**record.as_model::<ResourceSnapshot>()?))
        };
        let (record, master) =
            find(name).ok_or_else(|| WorkError::Override(format!("resource snapshot {name} no longer exists")))?;
        let placement = master.meta.labels.get(label::PARENT).cloned().unwrap_or_default();
        let base = if key.is_namespaced() { format!("{}.{placement}", key.namespace) } else { placement.to_string() };
        let mut parts = vec![(format!("{base}-work").into(), record, master)];
        for part in 0..master.group_size().saturating_sub(1) {
            let (record, snapshot) = find(&format!("{}{part}", name.trim_end_matches("snapshot")))
                .ok_or_else(|| WorkError::Sync(format!("part {part} of resource snapshot {name} is missing")))?;
            parts.push((format!("{base}-{part}").into(), record, snapshot));
        }
        Ok(Self(parts))
    }

    /// The Works that there should be. This parses no manifest.
    pub fn sources(&self) -> Vec<Source> {
        let mut sources = Vec::new();
        for (name, _, snapshot) in &self.0 {
            sources.push(Source { name: name.clone(), envelope: None });
            sources.extend(snapshot.selected().filter(|one| one.is_envelope()).map(|one| Source::enclosed(name, one)));
        }
        sources
    }

    pub fn render(&self, overrides: &Overrides) -> Result<Vec<(Source, Vec<Value>)>, WorkError> {
        #[derive(Deserialize)]
        struct Whole {
            spec: Selection,
        }
        #[derive(Deserialize)]
        struct Selection {
            #[serde(default, rename = "selectedResources", deserialize_with = "null_as_default")]
            manifests: Vec<Value>,
        }
        let overridden = |manifests: Vec<Value>| -> Result<Vec<Value>, WorkError> {
            manifests
                .into_iter()
                .filter_map(|manifest| overrides.apply(manifest).map_err(WorkError::Override).transpose())
                .collect()
        };
        let mut works = Vec::new();
        for (name, record, _) in &self.0 {
            let whole: Whole = decode_body(record)
                .map_err(|_| WorkError::Sync(format!("resource snapshot {} cannot be decoded", record.key())))?;
            // An override applies to what an envelope holds, and never to the envelope.
            let (envelopes, plain): (Vec<_>, _) =
                whole.spec.manifests.into_iter().partition(|manifest| Identity::of(manifest).is_envelope());
            works.push((Source { name: name.clone(), envelope: None }, overridden(plain)?));
            for envelope in envelopes {
                works.push((Source::enclosed(name, &Identity::of(&envelope)), overridden(open_envelope(&envelope)?)?));
            }
        }
        Ok(works)
    }
}

fn open_envelope(envelope: &Value) -> Result<Vec<Value>, WorkError> {
    let outer = Identity::of(envelope);
    let mut manifests = Vec::new();
    for (key, manifest) in envelope["data"].as_object().into_iter().flatten() {
        let inner = Identity::of(manifest);
        if inner.kind.is_empty() {
            return Err(WorkError::Sync(format!("entry {key} of {outer} is not a manifest")));
        }
        if inner.namespace != outer.namespace {
            return Err(WorkError::Sync(format!(
                "{inner} must have the scope and the namespace of {outer}, which holds it"
            )));
        }
        manifests.push(manifest.clone());
    }
    manifests.sort_by_cached_key(|manifest| std::cmp::Reverse(go_json::to_string(manifest)));
    Ok(manifests)
}

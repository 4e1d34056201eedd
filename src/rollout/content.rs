//! Everything that changes together in a release, and the digest by which it is known.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;

use crate::api::{
    Identity,
    ledger::Digest,
    manifest::{is_job, remove_fields},
    scaling,
};

/// The objects and the overrides of one release, Secrets included.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Content {
    objects: BTreeMap<Identity, Object>,
}

#[derive(Debug, Clone, PartialEq)]
struct Object {
    manifest: Arc<Value>,
    digest: Digest,
}

/// Whose `spec.replicas` are no part of a release.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scaled {
    /// Those of a workload whose autoscaler is in the release.
    ByAutoscaler,
    /// Those of every workload, where the system divides them and has autoscalers of its own.
    All,
}

/// One object as two releases have it.
#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    pub identity: Identity,
    pub from: Option<Value>,
    pub to: Option<Value>,
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

fn digest_of(manifest: &Value, is_scaled: bool) -> Digest {
    let mut manifest = manifest.clone();
    if is_scaled {
        remove_fields(&mut manifest, "/spec", &["replicas"]);
    }
    drop_nulls(&mut manifest);
    if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|_, field| field.as_object().is_none_or(|entries| !entries.is_empty()));
    }
    manifest.sort_all_objects();
    Digest::of([manifest.to_string()])
}

impl Content {
    pub fn new(manifests: Vec<Value>, scaled: Scaled) -> Self {
        let autoscaled: BTreeSet<_> = manifests.iter().filter_map(scaling::target_of).collect();
        let object = |manifest: Value| {
            let identity = Identity::of(&manifest);
            let target = (identity.kind.clone(), identity.key());
            let digest = digest_of(&manifest, scaled == Scaled::All || autoscaled.contains(&target));
            (identity, Object { manifest: Arc::new(manifest), digest })
        };
        Self { objects: manifests.into_iter().map(object).collect() }
    }

    /// One object whose manifest is fit only for showing, with the digest of its real content.
    pub fn outline(manifest: Value, digest: Digest) -> Self {
        Self { objects: [(Identity::of(&manifest), Object { manifest: Arc::new(manifest), digest })].into() }
    }

    /// This with the objects of `other` added, or put in place of its own.
    pub fn with(&self, other: &Self) -> Self {
        let mut objects = self.objects.clone();
        objects.extend(other.objects.iter().map(|(identity, object)| (identity.clone(), object.clone())));
        Self { objects }
    }

    pub fn only(&self, keep: impl Fn(&Identity, &Value) -> bool) -> Self {
        let mut objects = self.objects.clone();
        objects.retain(|identity, object| keep(identity, &object.manifest));
        Self { objects }
    }

    /// An undo leaves Jobs out, so a release and its return are alike only in the rest.
    pub fn without_jobs(&self) -> Self {
        self.only(|_, manifest| !is_job(manifest))
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self.objects.values().map(|object| object.digest.as_str()))
    }

    pub fn get(&self, identity: &Identity) -> Option<&Value> {
        self.objects.get(identity).map(|object| &*object.manifest)
    }

    pub fn digest_at(&self, identity: &Identity) -> Option<&Digest> {
        self.objects.get(identity).map(|object| &object.digest)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Identity, &Value)> {
        self.objects.iter().map(|(identity, object)| (identity, &*object.manifest))
    }

    pub fn manifests(&self) -> Vec<Value> {
        self.iter().map(|(_, manifest)| manifest.clone()).collect()
    }

    /// The workloads that one of its autoscalers scales.
    pub fn autoscaled(&self) -> BTreeSet<&Identity> {
        let targets: BTreeSet<_> = self.iter().filter_map(|(_, manifest)| scaling::target_of(manifest)).collect();
        let is_target = |one: &&Identity| targets.contains(&(one.kind.clone(), one.key()));
        self.objects.keys().filter(is_target).collect()
    }

    /// The objects that only one of the two has, or that they have with different content.
    pub fn changed<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a Identity> {
        let all = self.objects.keys().chain(other.objects.keys());
        all.filter(|identity| self.digest_at(identity) != other.digest_at(identity)).collect()
    }

    pub fn differences(&self, to: &Self) -> Vec<Difference> {
        let difference = |identity: &Identity| Difference {
            identity: identity.clone(),
            from: self.get(identity).cloned(),
            to: to.get(identity).cloned(),
        };
        self.changed(to).into_iter().map(difference).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn digest(replicas: u32, image: &str, has_autoscaler: bool) -> Digest {
        let metadata = json!({"namespace": "shop", "name": "web"});
        let web = json!({"kind": "Deployment", "metadata": metadata, "spec": {"replicas": replicas, "image": image}});
        let target = json!({"scaleTargetRef": {"kind": "Deployment", "name": "web"}});
        let autoscaler = json!({"kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": target});
        let manifests = if has_autoscaler { vec![web, autoscaler] } else { vec![web] };
        Content::new(manifests, Scaled::ByAutoscaler).digest()
    }

    #[test]
    fn replicas_are_part_of_a_release_unless_an_autoscaler_sets_them() {
        assert_eq!(digest(2, "web:1", true), digest(9, "web:1", true));
        assert_ne!(digest(2, "web:1", true), digest(2, "web:2", true));
        assert_ne!(digest(2, "web:1", false), digest(9, "web:1", false));
    }
}

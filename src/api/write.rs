//! A write as data. Each one is guarded, and none replaces an object, so unmodelled fields survive.

use serde::{Serialize, ser::SerializeMap};
use serde_json::{Map, Value, json};

use super::{Key, Kind, Meta, Name, Record, go_json::list_or_null, karmada, kubefleet, secrets};

#[derive(Debug, Clone, PartialEq)]
pub enum Guard {
    /// The object must still be at this `resourceVersion`.
    Version(Name),
    /// It must still be this object, and not a later one of the same name.
    Uid(Name),
    /// It must be as the write before this one, to the same object, left it.
    PreviousWrite,
}

impl From<&Meta> for Guard {
    fn from(meta: &Meta) -> Self {
        Self::Version(meta.resource_version.clone())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Operation {
    Create(Value),
    /// A JSON merge patch.
    Patch(Guard, Value),
    PatchStatus(Guard, Value),
    Delete(Guard, Cascade),
    /// Server-side apply. It creates the object if there is none, so the guard is for one that exists.
    Apply {
        guard: Option<Guard>,
        object: Value,
        force: bool,
    },
    /// A POST to a subresource, such as a pod's `binding`.
    Post(&'static str, Value),
}

/// When the objects that a deleted one owns are removed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cascade {
    Background,
    Foreground,
    /// Background deletion with a grace period of zero, which is how a kubelet removes a pod that has stopped.
    Immediate,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Write {
    pub kind: Kind,
    pub key: Key,
    pub operation: Operation,
    pub reason: String,
    /// The API version to write through, where it must not be the newest that is served.
    pub version: Option<&'static str>,
    /// The field manager that the server records.
    pub manager: &'static str,
    /// Ask the server what the result would be, and store nothing.
    pub dry_run: bool,
    /// The server refuses a field that it does not know, as it does for kubectl.
    pub is_strict: bool,
    /// Its body is never shown, as it can hold credentials that masking would not recognise.
    pub is_private: bool,
    /// Those in the object as it is stored. An admission rule sees them too, and may quote them.
    pub stored_secrets: secrets::SentSecrets,
}

impl Write {
    pub fn new(kind: Kind, key: Key, operation: Operation, reason: impl Into<String>) -> Self {
        Self {
            kind,
            key,
            operation,
            reason: reason.into(),
            version: None,
            manager: "rollscope",
            dry_run: false,
            is_strict: false,
            is_private: false,
            stored_secrets: secrets::SentSecrets::default(),
        }
    }

    /// For a write to one of the user's own objects, which is `stored` now.
    pub fn over(self, stored: &Record) -> Self {
        let stored_secrets = secrets::SentSecrets::of(stored.kind.name(), stored.body().as_ref(), false);
        Self { stored_secrets, ..self }
    }

    /// Fills in the object's type and name.
    pub fn create(kind: Kind, key: Key, mut object: Value, reason: impl Into<String>) -> Self {
        object["apiVersion"] = kind.api_version().into();
        object["kind"] = kind.name().into();
        object["metadata"]["name"] = key.name.as_str().into();
        if key.is_namespaced() {
            object["metadata"]["namespace"] = key.namespace.as_str().into();
        }
        Self::new(kind, key, Operation::Create(object), reason)
    }

    pub fn patch(kind: Kind, meta: &Meta, patch: Value, reason: impl Into<String>) -> Self {
        Self::new(kind, meta.key(), Operation::Patch(meta.into(), patch), reason)
    }

    pub fn patch_status(kind: Kind, meta: &Meta, status: Value, reason: impl Into<String>) -> Self {
        Self::new(kind, meta.key(), Operation::PatchStatus(meta.into(), json!({ "status": status })), reason)
    }

    pub fn delete(kind: Kind, meta: &Meta, reason: impl Into<String>) -> Self {
        Self::new(kind, meta.key(), Operation::Delete(meta.into(), Cascade::Background), reason)
    }

    /// Deletes an object even if its `resourceVersion` has changed since it was read.
    pub fn delete_by_uid(kind: Kind, meta: &Meta, reason: impl Into<String>) -> Self {
        Self::new(kind, meta.key(), Operation::Delete(Guard::Uid(meta.uid.clone()), Cascade::Background), reason)
    }

    /// Marks this as the second of two writes to one object.
    pub fn after_previous(mut self) -> Self {
        if let Some(guard) = self.guard_mut() {
            *guard = Guard::PreviousWrite;
        }
        self
    }

    pub fn follows_another(&self) -> bool {
        matches!(
            self.operation,
            Operation::Patch(Guard::PreviousWrite, _) | Operation::PatchStatus(Guard::PreviousWrite, _)
        )
    }

    pub fn guard_mut(&mut self) -> Option<&mut Guard> {
        match &mut self.operation {
            Operation::Create(_) | Operation::Post(..) => None,
            Operation::Apply { guard, .. } => guard.as_mut(),
            Operation::Patch(guard, _) | Operation::PatchStatus(guard, _) | Operation::Delete(guard, _) => Some(guard),
        }
    }

    pub fn is_status(&self) -> bool {
        matches!(self.operation, Operation::PatchStatus(..))
    }

    pub fn verb(&self) -> &'static str {
        match self.operation {
            Operation::Create(_) | Operation::Post(..) => "create",
            Operation::Apply { .. } => "apply",
            Operation::Patch(..) | Operation::PatchStatus(..) => "patch",
            Operation::Delete(..) => "delete",
        }
    }

    /// `patch ClusterResourceBinding checkout-a status`.
    pub fn title(&self) -> String {
        format!("{} {} {}{}", self.verb(), self.kind, self.key, if self.is_status() { " status" } else { "" })
    }

    fn body(&self) -> Option<&Value> {
        match &self.operation {
            Operation::Create(body)
            | Operation::Patch(_, body)
            | Operation::PatchStatus(_, body)
            | Operation::Apply { object: body, .. }
            | Operation::Post(_, body) => Some(body),
            Operation::Delete(..) => None,
        }
    }

    /// What the server's refusal or warning must not repeat.
    pub fn secrets(&self) -> secrets::SentSecrets {
        secrets::SentSecrets::of(self.kind.name(), self.body(), self.is_private).and(&self.stored_secrets)
    }

    /// What is sent, fit to be shown.
    pub fn masked_body(&self) -> Option<Value> {
        if self.is_private {
            return None;
        }
        Some(secrets::masked_patch(self.kind.name(), self.body()?.clone()))
    }
}

impl Write {
    /// What a patch can be compared with: the whole object if the record has it, and otherwise the fields of its
    /// summary that the loops write.
    pub fn baseline(record: &Record) -> Value {
        record.body().unwrap_or_else(|| outline(record))
    }
}

/// The merge patch that turns `old` into `new`. A null in `new` stands for an absent field.
pub fn merge_patch(old: &Value, new: &Value) -> Option<Value> {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return (old != new).then(|| new.clone()) };
    let dropped = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = new
        .iter()
        .filter_map(|(key, value)| Some((key.clone(), merge_patch(old.get(key).unwrap_or(&Value::Null), value)?)));
    let patch: Map<_, _> = dropped.chain(changed).collect();
    (!patch.is_empty()).then_some(patch.into())
}

fn outline(record: &Record) -> Value {
    let meta = record.meta();
    let mut object = json!({"metadata": {
        "name": meta.name, "labels": meta.labels, "annotations": meta.annotations, "finalizers": meta.finalizers,
    }});
    if let Some(binding) = record.as_model::<kubefleet::Binding>() {
        let spec = &binding.spec;
        object["spec"] = json!({
            "state": spec.state,
            "targetCluster": spec.target_cluster,
            "schedulingPolicySnapshotName": spec.policy_snapshot_name,
            "resourceSnapshotName": spec.resource_snapshot_name,
            "clusterResourceOverrideSnapshots": list_or_null(&spec.cluster_resource_override_snapshots),
            "resourceOverrideSnapshots": list_or_null(&spec.resource_override_snapshots),
            "applyStrategy": spec.apply_strategy,
        });
        object["status"] = json!({"conditions": binding.status.conditions});
    } else if let Some(work) = record.as_model::<kubefleet::Work>() {
        object["spec"] = json!({"applyStrategy": work.spec.apply_strategy});
    } else if let Some(binding) = record.as_model::<karmada::Binding>() {
        object["spec"] = json!({"clusters": binding.spec.clusters});
    }
    object
}

impl Serialize for Write {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("verb", self.verb())?;
        map.serialize_entry("kind", self.kind.name())?;
        map.serialize_entry("namespace", &self.key.namespace)?;
        map.serialize_entry("name", &self.key.name)?;
        if self.is_status() {
            map.serialize_entry("subresource", "status")?;
        }
        map.serialize_entry("reason", &self.reason)?;
        if let Some(body) = self.masked_body() {
            map.serialize_entry("body", &body)?;
        }
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Identity;

    fn patch(kind: &str, patch: Value) -> Write {
        let kind = Kind::of_manifest(&Identity::of(&json!({"apiVersion": "example.com/v1", "kind": kind})));
        Write::patch(kind, &Meta::default(), patch, "")
    }

    #[test]
    fn a_patch_is_masked_although_it_leaves_out_what_makes_its_object_a_secret() {
        let operations = json!([{"op": "add", "path": "/data/pin", "value": "hunter2"}]);
        let writes = [
            patch("Secret", json!({"data": {"pin": "hunter2"}})),
            patch("ResourceEnvelope", json!({"data": {"a.yaml": {"data": {"pin": "hunter2"}}}})),
            patch("Wrapper", json!({"spec": {"manifest": {"stringData": {"pin": "hunter2"}}}})),
            patch(
                "ResourceOverride",
                json!({"spec": {"policy": {"overrideRules": [{"jsonPatchOverrides": operations}]}}}),
            ),
            patch("OverridePolicy", json!({"spec": {"overrideRules": [{"overriders": {"plaintext": operations}}]}})),
            patch("ConfigMap", json!({"data": {"DB_PASSWORD": "hunter2"}})),
        ];
        for write in writes {
            let expected = write.body().unwrap().to_string().replace("hunter2", "(masked)");
            assert_eq!(json!(write)["body"].to_string(), expected);
            assert_eq!(write.secrets().shown_refusal("no hunter2 or aHVudGVyMg=="), "no (masked) or (masked)");
        }
    }

    #[test]
    fn a_patch_with_no_secret_is_shown_whole_and_so_is_its_refusal() {
        let write = patch("ConfigMap", json!({"data": {"mode": "fast", "gone": null}}));
        assert_eq!(json!(write)["body"], json!({"data": {"mode": "fast", "gone": null}}));
        let refusal = r#"admission webhook "modes" denied the request: fast is not allowed"#;
        assert_eq!(write.secrets().shown_refusal(refusal), refusal);
    }
}

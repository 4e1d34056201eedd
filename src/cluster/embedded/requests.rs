//! What each kind of write does to the store.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    catalog, deletion, managers,
    store::{Address, Store, Stored},
    values::{items, set, text},
};
use crate::api::{Failure, Guard, Key, Kind, Operation, Time, Write, time};

/// The metadata that only the server writes.
const SERVERS_OWN: [&str; 6] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"];

impl Store {
    pub fn write(&mut self, write: &Write, now: Time) -> Result<Value, Failure> {
        self.require(write.kind)?;
        let reply = self.carry_out(write, now);
        self.collect_garbage(now);
        reply
    }

    fn carry_out(&mut self, write: &Write, now: Time) -> Result<Value, Failure> {
        let address = (write.kind, write.key.clone());
        match &write.operation {
            Operation::Create(object) => self.create(write, object.clone(), now),
            Operation::Patch(guard, patch) | Operation::PatchStatus(guard, patch) => {
                if write.is_status() && !catalog::has_status(write.kind) {
                    return Err(Failure::NotFound);
                }
                let old = self.guarded(&address, Some(guard))?;
                let mut new = old.value.clone();
                match patch.get("status") {
                    _ if !write.is_status() => json_patch::merge(&mut new, patch),
                    Some(Value::Null) => set(&mut new, "status", None),
                    Some(status) => json_patch::merge(&mut new["status"], status),
                    None => {}
                }
                self.update(write, &old, new, now)
            }
            Operation::Apply { guard, object, force } => {
                catalog::check_metadata(write.kind, object)?;
                if self.get(&address).is_none() && !matches!(guard, Some(Guard::Uid(_))) {
                    return self.create(write, managers::apply(write, &json!({}), object, *force, now)?, now);
                }
                let old = self.guarded(&address, guard.as_ref()).map_err(|_| Failure::Conflict)?;
                self.update(write, &old, managers::apply(write, &old.value, object, *force, now)?, now)
            }
            Operation::Delete(guard, cascade) => {
                let old = self.guarded(&address, Some(guard))?;
                Ok(self.delete(&address, &old, *cascade, write.dry_run, now))
            }
            Operation::Post("binding", binding) if write.kind == Kind::Pod => self.bind(write, binding, now),
            Operation::Post(..) => Err(Failure::NotFound),
        }
    }

    fn guarded(&self, address: &Address, guard: Option<&Guard>) -> Result<Arc<Stored>, Failure> {
        let stored = self.get(address).ok_or(Failure::NotFound)?;
        let holds = guard.is_none_or(|guard| match guard {
            Guard::Version(version) => version == text(stored.meta("resourceVersion")),
            Guard::Uid(uid) => uid == stored.uid(),
            Guard::PreviousWrite => false,
        });
        holds.then_some(stored).ok_or(Failure::Conflict)
    }

    fn create(&mut self, write: &Write, mut object: Value, now: Time) -> Result<Value, Failure> {
        let kind = write.kind;
        let mut key = write.key.clone();
        if key.name.is_empty()
            && let Some(prefix) = object["metadata"]["generateName"].as_str()
        {
            let suffix: String = (0..5).map(|_| self.random.lowercase()).collect();
            key.name = format!("{prefix}{suffix}").into();
        }
        let namespace = key.is_namespaced().then_some(&key.namespace);
        json_patch::merge(&mut object, &json!({"metadata": {"name": key.name, "namespace": namespace}}));
        catalog::check_metadata(kind, &object)?;
        self.check_namespace(kind, &key)?;
        let address = (kind, key);
        if self.get(&address).is_some() {
            return Err(Failure::AlreadyExists);
        }
        if catalog::has_status(kind) {
            set(&mut object, "status", catalog::first_status(kind));
        }
        normalise(kind, &mut object);
        let metadata = &mut object["metadata"];
        SERVERS_OWN.iter().for_each(|field| set(metadata, field, None));
        metadata["uid"] = self.new_uid().into();
        metadata["creationTimestamp"] = time::stamp(now).into();
        set(metadata, "generation", catalog::has_generation(kind).then(|| 1.into()));
        managers::record_update(write, &Value::Null, &mut object, now);
        Ok(if write.dry_run { object } else { self.put(&address, object).value.clone() })
    }

    fn check_namespace(&self, kind: Kind, key: &Key) -> Result<(), Failure> {
        if kind.is_namespaced() != key.is_namespaced() {
            return Err(Failure::NotFound);
        }
        if key.is_namespaced() && self.guarded(&(Kind::Namespace, Key::global(&key.namespace)), None)?.is_deleting() {
            return Err(Failure::Forbidden(format!("namespace {} is being terminated", key.namespace)));
        }
        Ok(())
    }

    fn new_uid(&mut self) -> String {
        let hex = format!("{:032x}", self.random.u128(..));
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }

    fn update(&mut self, write: &Write, old: &Stored, mut new: Value, now: Time) -> Result<Value, Failure> {
        let kind = write.kind;
        if !write.is_status() {
            check_update(kind, old, &new)?;
            for field in SERVERS_OWN {
                set(&mut new["metadata"], field, old.value["metadata"].get(field).cloned());
            }
            if catalog::has_status(kind) {
                set(&mut new, "status", old.value.get("status").cloned());
            }
            normalise(kind, &mut new);
        }
        let only_sets_managers = managers::take_patched(write, &old.value, &mut new);
        if new == old.value {
            return Ok(new);
        }
        if !write.is_status() && is_new_generation(kind, &old.value, &new) {
            deletion::raise_generation(&mut new);
        }
        if !only_sets_managers {
            managers::record_update(write, &old.value, &mut new, now);
        }
        Ok(if write.dry_run { new } else { self.put_or_finish(&(kind, write.key.clone()), new) })
    }

    fn bind(&mut self, write: &Write, binding: &Value, now: Time) -> Result<Value, Failure> {
        let address = (Kind::Pod, write.key.clone());
        let guard = binding["metadata"]["uid"].as_str().map(|uid| Guard::Uid(uid.into()));
        let old = self.guarded(&address, guard.as_ref())?;
        if old.is_deleting() || !text(&old.value["spec"]["nodeName"]).is_empty() {
            return Err(Failure::Conflict);
        }
        let node =
            binding["target"]["name"].as_str().ok_or_else(|| Failure::Invalid("target.name is required".into()))?;
        let mut conditions = items(&old.value["status"]["conditions"]).to_vec();
        conditions.retain(|condition| condition["type"] != "PodScheduled");
        conditions.push(json!({"type": "PodScheduled", "status": "True", "lastTransitionTime": time::stamp(now)}));
        let mut pod = old.value.clone();
        json_patch::merge(&mut pod, &json!({"spec": {"nodeName": node}, "status": {"conditions": conditions}}));
        if !write.dry_run {
            self.put(&address, pod);
        }
        Ok(deletion::success())
    }
}

fn check_update(kind: Kind, old: &Stored, new: &Value) -> Result<(), Failure> {
    catalog::check_metadata(kind, new)?;
    if ["name", "namespace"].iter().any(|field| new["metadata"][field] != *old.meta(field)) {
        return Err(Failure::Invalid("the name and namespace of an object cannot be changed".into()));
    }
    let held = items(old.meta("finalizers"));
    if old.is_deleting() && items(&new["metadata"]["finalizers"]).iter().any(|finalizer| !held.contains(finalizer)) {
        return Err(Failure::Invalid("no new finalizers can be added if the object is being deleted".into()));
    }
    Ok(())
}

fn normalise(kind: Kind, object: &mut Value) {
    object["apiVersion"] = kind.api_version().into();
    object["kind"] = kind.name().into();
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|_, value| match value {
            Value::Array(list) => !list.is_empty(),
            Value::Object(map) => !map.is_empty(),
            other => !other.is_null(),
        });
    }
    catalog::fill_defaults(kind, object);
}

fn is_new_generation(kind: Kind, old: &Value, new: &Value) -> bool {
    let mut fields = [old, new].into_iter().filter_map(Value::as_object).flat_map(|object| object.keys());
    fields.any(|field| field != "metadata" && old[field] != new[field])
        // A Deployment's annotations are copied to its ReplicaSets, so they count as its spec.
        || (kind == Kind::Deployment && old["metadata"]["annotations"] != new["metadata"]["annotations"])
}

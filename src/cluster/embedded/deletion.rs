//! Finalizers, grace periods, and the work of the garbage collector and the namespace controller.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    store::{Address, Store, Stored},
    values::{items, set, text},
};
use crate::api::{Cascade, Kind, Time, time};

const FOREGROUND: &str = "foregroundDeletion";
const GRACE: &str = "deletionGracePeriodSeconds";

/// What a server answers when it has no object to return.
pub fn success() -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Success"})
}

pub fn raise_generation(object: &mut Value) {
    if let Some(generation) = object["metadata"]["generation"].as_i64() {
        object["metadata"]["generation"] = (generation + 1).into();
    }
}

impl Store {
    pub fn delete(&mut self, address: &Address, old: &Stored, cascade: Cascade, dry_run: bool, now: Time) -> Value {
        let kind = address.0;
        let mut new = old.value.clone();
        let grace = if kind == Kind::Pod && cascade != Cascade::Immediate { grace_of(&new) } else { 0 };
        if !old.is_deleting() {
            raise_generation(&mut new);
        }
        if !old.is_deleting() || old.meta(GRACE).as_i64() > Some(grace) {
            new["metadata"]["deletionTimestamp"] = time::stamp(time::after(now, grace)).into();
            new["metadata"][GRACE] = grace.into();
        }
        if kind == Kind::Namespace {
            new["status"] = json!({"phase": "Terminating"});
        }
        set_foreground(&mut new, cascade == Cascade::Foreground);
        // Pods are among the few kinds that are returned even when they are gone.
        let returned = kind == Kind::Pod || !is_finished(kind, &new);
        if !dry_run && new != old.value {
            new = self.put_or_finish(address, new);
        }
        if returned { new } else { success() }
    }

    /// Stores an object, unless nothing holds up its deletion any longer.
    pub fn put_or_finish(&mut self, address: &Address, object: Value) -> Value {
        if is_finished(address.0, &object) {
            self.remove(address);
            return object;
        }
        self.put(address, object).value.clone()
    }

    pub fn collect_garbage(&mut self, now: Time) {
        while let Some(address) = self.gc_queue.pop_front() {
            let Some(object) = self.get(&address) else { continue };
            if !object.is_deleting() {
                self.review_owners(&address, &object, now);
            } else if waits_for_dependents(&object) {
                self.clear_dependents(&address, &object, now);
            } else if address.0 == Kind::Namespace {
                self.clear_namespace(&address, &object, now);
            }
        }
    }

    fn owner(&self, reference: &Value) -> Option<Arc<Stored>> {
        self.get(self.address_of(text(&reference["uid"]))?)
    }

    /// Deletes an object whose owners are all gone. If some remain, removes the references to the others.
    fn review_owners(&mut self, address: &Address, object: &Stored, now: Time) {
        let stays = |reference: &&Value| match self.owner(reference) {
            Some(owner) => !waits_for_dependents(&owner),
            None => self.find(text(&reference["apiVersion"]), text(&reference["kind"])).is_none(),
        };
        let staying: Vec<&Value> = object.owners().iter().filter(stays).collect();
        if staying.len() == object.owners().len() {
            return;
        }
        if staying.is_empty() {
            let awaited = object.owners().iter().any(|reference| self.owner(reference).is_some());
            let foreground = awaited && !self.dependents(object.uid()).is_empty();
            let cascade = if foreground { Cascade::Foreground } else { Cascade::Background };
            self.delete(address, object, cascade, false, now);
        } else {
            let mut new = object.value.clone();
            new["metadata"]["ownerReferences"] = json!(staying);
            self.put(address, new);
        }
    }

    fn clear_dependents(&mut self, address: &Address, object: &Stored, now: Time) {
        for dependent in self.dependents(object.uid()) {
            if let Some(stored) = self.get(&dependent).filter(|stored| !stored.is_deleting()) {
                self.review_owners(&dependent, &stored, now);
            }
        }
        let blocks = |reference: &Value| reference["uid"] == object.uid() && reference["blockOwnerDeletion"] == true;
        let left = self.dependents(object.uid());
        if !left.iter().filter_map(|dependent| self.get(dependent)).any(|stored| stored.owners().iter().any(blocks)) {
            let mut new = object.value.clone();
            set_foreground(&mut new, false);
            self.put_or_finish(address, new);
        }
    }

    fn clear_namespace(&mut self, address: &Address, namespace: &Stored, now: Time) {
        for content in self.contents(&address.1.name) {
            if let Some(stored) = self.get(&content).filter(|stored| !stored.is_deleting()) {
                self.delete(&content, &stored, Cascade::Background, false, now);
            }
        }
        if items(namespace.meta("finalizers")).is_empty() && self.contents(&address.1.name).is_empty() {
            self.remove(address);
        }
    }
}

/// Only a pod that a kubelet is running gets time to stop.
fn grace_of(pod: &Value) -> i64 {
    let ended = matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed");
    if ended || text(&pod["spec"]["nodeName"]).is_empty() {
        return 0;
    }
    pod["spec"]["terminationGracePeriodSeconds"].as_i64().unwrap_or(30)
}

fn is_finished(kind: Kind, object: &Value) -> bool {
    let metadata = &object["metadata"];
    kind != Kind::Namespace && metadata[GRACE] == 0 && items(&metadata["finalizers"]).is_empty()
}

fn waits_for_dependents(object: &Stored) -> bool {
    object.is_deleting() && items(object.meta("finalizers")).iter().any(|finalizer| finalizer == FOREGROUND)
}

fn set_foreground(object: &mut Value, held: bool) {
    let mut finalizers = items(&object["metadata"]["finalizers"]).to_vec();
    finalizers.retain(|finalizer| finalizer != FOREGROUND);
    finalizers.extend(held.then(|| FOREGROUND.into()));
    set(&mut object["metadata"], "finalizers", (!finalizers.is_empty()).then(|| finalizers.into()));
}

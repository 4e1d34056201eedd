//! Small writes that several stages make. Each is left out when it would change nothing.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{early_exit::EarlyExit, require::decode_body};
use crate::{
    api::{Condition, Conditions, Kind, Meta, Record, Time, Write, merge_patch},
    rollout::Plan,
};

pub fn add_finalizers(kind: Kind, meta: &Meta, wanted: &[&str]) -> Option<Write> {
    let missing = wanted.iter().copied().filter(|finalizer| !meta.has_finalizer(finalizer));
    let all = meta.finalizers.iter().map(|held| held.as_str()).chain(missing).collect();
    set_finalizers(kind, meta, all, "clean up after it when it is deleted")
}

pub fn release_finalizers(kind: Kind, meta: &Meta, ours: &[&str]) -> Option<Write> {
    let rest = meta.finalizers.iter().map(|held| held.as_str()).filter(|held| !ours.contains(held)).collect();
    set_finalizers(kind, meta, rest, "nothing is left to clean up")
}

fn set_finalizers(kind: Kind, meta: &Meta, finalizers: Vec<&str>, reason: &str) -> Option<Write> {
    (finalizers.len() != meta.finalizers.len())
        .then(|| Write::patch(kind, meta, json!({ "metadata": { "finalizers": finalizers } }), reason))
}

pub fn ensure_deleted(record: &Record, reason: &str) -> Option<Write> {
    (!record.meta().is_deleting()).then(|| Write::delete_by_uid(record.kind, record.meta(), reason))
}

/// An object's status as it stands, from which the next one is patched.
#[derive(Deserialize)]
pub struct StoredStatus {
    #[serde(default, rename = "status")]
    pub fields: Value,
}

impl StoredStatus {
    pub fn of(record: &Record) -> Result<Self, EarlyExit> {
        decode_body(record)
    }

    pub fn conditions(&self) -> Conditions {
        Conditions::deserialize(&self.fields["conditions"]).unwrap_or_default()
    }

    /// Sets the fields of `wanted`, and leaves the others.
    pub fn write(&self, record: &Record, wanted: &Value, reason: impl Into<String>) -> Option<Write> {
        let changed = |(key, value): (&String, _)| Some((key.clone(), merge_patch(&self.fields[key], value)?));
        let patch: Map<_, _> = wanted.as_object()?.iter().filter_map(changed).collect();
        (!patch.is_empty()).then(|| Write::patch_status(record.kind, record.meta(), patch.into(), reason))
    }
}

/// Sets `observedGeneration`, and keeps the `lastTransitionTime` from `old` unless the status has changed.
pub fn keep_transition_time(old: &Conditions, condition: Condition, meta: &Meta, now: Time) -> Condition {
    let since =
        old.get(&condition.name).filter(|old| old.status == condition.status).and_then(|old| old.last_transition_time);
    condition.observed(meta.generation, since.unwrap_or(now))
}

/// A plan that only writes: it is not blocked and needs no recheck.
pub fn plan_of(writes: impl IntoIterator<Item = Write>) -> Plan {
    Plan { writes: writes.into_iter().collect(), ..Plan::default() }
}

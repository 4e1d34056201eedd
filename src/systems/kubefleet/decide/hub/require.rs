//! What a stage needs from the state before it may plan. Each function ends the stage early if that is missing.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::early_exit::EarlyExit;
use crate::{
    api::{Key, Kind, Modelled, Record, kubefleet::Kinds, secrets},
    state::{Gap, State, SyncState, kubefleet::Family},
};

/// Requires a live watch on each kind, because an interrupted watch may have missed any change.
pub fn synced(state: &State, kinds: &[Kind]) -> Result<(), EarlyExit> {
    kinds.iter().try_for_each(|&kind| match state.feed(kind) {
        SyncState::Synced => Ok(()),
        SyncState::Loading => Err(EarlyExit::Idle),
        SyncState::Stale { failure, .. } | SyncState::Unavailable(failure) => {
            Err(Gap::Unavailable(kind, failure.clone()).into())
        }
    })
}

/// Like [`synced`], but accepts a kind whose CRD is not installed.
pub fn synced_if_served(state: &State, kinds: &[Kind]) -> Result<(), EarlyExit> {
    kinds.iter().filter(|kind| !state.feed(**kind).is_absent()).try_for_each(|kind| synced(state, &[*kind]))
}

/// The object that a task is about.
pub fn record<'a>(state: &'a State, kind: Kind, key: &Key) -> Result<&'a Record, EarlyExit> {
    let record = state.record(kind, key).ok_or(EarlyExit::Idle)?;
    synced(state, &[kind])?;
    Ok(record)
}

pub fn model<T: Modelled>(record: &Record) -> Result<&Arc<T>, EarlyExit> {
    record.as_model().ok_or_else(|| Gap::in_record(record).map_or(EarlyExit::Idle, EarlyExit::from))
}

/// Decodes the part of the whole object that `T` names.
pub fn decode_body<T: DeserializeOwned>(record: &Record) -> Result<T, EarlyExit> {
    serde_json::from_str(record.json.as_deref().ok_or(EarlyExit::Idle)?).map_err(|error| {
        Gap::Unreadable { kind: record.kind, key: record.key(), error: secrets::describe_json_error(&error) }.into()
    })
}

/// A placement whose snapshots and bindings are all known.
pub fn family<'a>(state: &'a State, key: &Key) -> Result<Family<'a>, EarlyExit> {
    let family = Family { is_run_by_us: true, ..Family::of(state, key)? };
    let kinds = Kinds::of(key);
    synced(state, &[kinds.placement, kinds.policy_snapshot, kinds.resource_snapshot, kinds.binding])?;
    family.gaps.first().cloned().map_or(Ok(family), |gap| Err(gap.into()))
}

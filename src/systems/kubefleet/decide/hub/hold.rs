//! Why a pass does nothing, and the checks that every stage starts with.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::{
    api::{Key, Kind, Modelled, Record, Time, Write, kubefleet::Kinds, secrets, time},
    rollout::Plan,
    state::{Gap, State, SyncState, kubefleet::Family},
};

/// When to look again at something that can clear without an event.
pub fn retry_time(now: Time) -> Time {
    time::after(now, 5)
}

#[derive(Debug, Clone, PartialEq)]
pub enum Hold {
    /// There is nothing to do until the next event.
    Idle,
    Blocked(String),
}

impl Hold {
    /// The plan of a pass that got as far as `writes`.
    pub fn after(self, writes: Vec<Write>, now: Time) -> Plan {
        match self {
            Self::Idle => doing(writes),
            Self::Blocked(why) => Plan { writes, recheck: Some(retry_time(now)), blocked: Some(why) },
        }
    }
}

impl From<String> for Hold {
    fn from(why: String) -> Self {
        Self::Blocked(why)
    }
}

impl From<Gap> for Hold {
    fn from(gap: Gap) -> Self {
        match gap {
            Gap::Loading(_) | Gap::Missing { .. } => Self::Idle,
            Gap::Unavailable(kind, failure) => format!("{} cannot be read: {failure}", kind.qualified()).into(),
            Gap::Unreadable { kind, key, error } => format!("{kind} {key} cannot be decoded: {error}").into(),
        }
    }
}

pub fn doing(writes: impl IntoIterator<Item = Write>) -> Plan {
    Plan { writes: writes.into_iter().collect(), ..Plan::default() }
}

/// A watch that is down may have missed anything, so only a live one will do.
pub fn synced(state: &State, kinds: &[Kind]) -> Result<(), Hold> {
    kinds.iter().try_for_each(|&kind| match state.feed(kind) {
        SyncState::Synced => Ok(()),
        SyncState::Loading => Err(Hold::Idle),
        SyncState::Stale { failure, .. } | SyncState::Unavailable(failure) => {
            Err(Gap::Unavailable(kind, failure.clone()).into())
        }
    })
}

/// For kinds that a hub need not have installed.
pub fn synced_if_served(state: &State, kinds: &[Kind]) -> Result<(), Hold> {
    kinds.iter().filter(|kind| !state.feed(**kind).is_absent()).try_for_each(|kind| synced(state, &[*kind]))
}

/// The object that a task is about.
pub fn subject<'a>(state: &'a State, kind: Kind, key: &Key) -> Result<&'a Record, Hold> {
    let record = state.record(kind, key).ok_or(Hold::Idle)?;
    synced(state, &[kind])?;
    Ok(record)
}

pub fn model<T: Modelled>(record: &Record) -> Result<&Arc<T>, Hold> {
    record.as_model().ok_or_else(|| Gap::in_record(record).map_or(Hold::Idle, Hold::from))
}

/// Decodes the part of the whole object that `T` names.
pub fn read<T: DeserializeOwned>(record: &Record) -> Result<T, Hold> {
    serde_json::from_str(record.json.as_deref().ok_or(Hold::Idle)?).map_err(|error| {
        Gap::Unreadable { kind: record.kind, key: record.key(), error: secrets::describe_json_error(&error) }.into()
    })
}

/// A placement whose snapshots and bindings are all known.
pub fn family<'a>(state: &'a State, key: &Key) -> Result<Family<'a>, Hold> {
    let family = Family::of(state, key)?;
    let kinds = Kinds::of(key);
    synced(state, &[kinds.placement, kinds.policy_snapshot, kinds.resource_snapshot, kinds.binding])?;
    family.gaps.first().cloned().map_or(Ok(family), |gap| Err(gap.into()))
}

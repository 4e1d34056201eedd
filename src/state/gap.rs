//! Data that an answer needs and that is not there.

use std::sync::Arc;

use crate::api::{Failure, Key, Kind, Modelled, Record, Unreadable};

/// Why a question about a rollout has no answer.
#[derive(Debug, Clone, PartialEq)]
pub enum Gap {
    Loading(Kind),
    Unavailable(Kind, Failure),
    Unreadable {
        kind: Kind,
        key: Key,
        error: String,
    },
    /// The kind was read, and an object that must be there is not.
    Missing {
        kind: Kind,
        key: Key,
    },
}

impl Gap {
    pub fn in_record(record: &Record) -> Option<Self> {
        let unreadable = record.as_model::<Unreadable>()?;
        Some(Self::Unreadable { kind: record.kind, key: record.key(), error: unreadable.error.clone() })
    }

    /// The record as a `T`, or why it is not one.
    pub fn read<T: Modelled>(record: &Record) -> Result<&Arc<T>, Self> {
        record.as_model().ok_or_else(|| {
            Self::in_record(record).unwrap_or_else(|| Self::Missing { kind: record.kind, key: record.key() })
        })
    }
}

//! The objects that rollscope reads and the writes that it makes. No I/O and no clock.

pub mod apply;
mod condition;
pub mod crds;
mod discovery;
pub mod event;
mod fingerprint;
pub mod go_json;
pub mod health;
mod identity;
pub mod karmada;
mod kind;
pub mod kruise;
pub mod kubefleet;
pub mod lease;
pub mod ledger;
pub mod manifest;
pub mod member;
mod meta;
mod name;
mod next_step;
pub mod pause;
mod problem;
pub mod promotion;
mod quantity;
mod query;
mod record;
mod reference;
pub mod scaling;
pub mod secrets;
mod selector;
pub mod text;
pub mod time;
pub mod whole_number;
mod write;
pub mod yaml_file;

pub use condition::{Condition, ConditionStatus, Conditions};
pub use discovery::{Discovery, Served};
pub use fingerprint::Fingerprint;
pub use identity::Identity;
pub use kind::{Kind, OWN_GROUP, ResourceType, join_api_version, split_api_version};
pub use meta::{Key, Labels, Meta, PROMOTION_MANAGER, UNDO_MANAGER};
pub use name::Name;
pub use next_step::{Command, NextStep, Piece};
pub(crate) use next_step::{command, next_step};
pub use problem::Problem;
pub use quantity::WrittenQuantity;
pub use query::{ACTION_LABEL, Change, Failure, LogQuery, Provenance, Query};
pub use record::{Detail, Modelled, Plain, Record, Unreadable, salvage_meta};
pub use reference::{RolloutKind, RolloutRef, RolloutSearch};
pub use selector::{IntOrPercent, LabelSelector};
pub use time::Time;
pub use write::{Cascade, Guard, Operation, Write, merge_patch};

/// Reads JSON `null` as the type's default, which is how Go writes an empty list.
pub fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de> + Default,
{
    Ok(<Option<T> as serde::Deserialize>::deserialize(deserializer)?.unwrap_or_default())
}

/// For `skip_serializing_if`: the meaning of Go's `omitempty`.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

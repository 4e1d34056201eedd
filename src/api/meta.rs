//! The part of `metadata` that decisions need.

use std::{fmt, sync::Arc};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{IgnoredAny, MapAccess, Visitor},
};

use super::{Name, Time, null_as_default, whole_number};

/// Where an object lives. The namespace is empty for a cluster-scoped object.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Key {
    pub namespace: Name,
    pub name: Name,
}

impl Key {
    pub fn new(namespace: impl Into<Name>, name: impl Into<Name>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn global(name: impl Into<Name>) -> Self {
        Self::new(Name::default(), name)
    }

    /// Another object in the same namespace.
    pub fn sibling(&self, name: impl Into<Name>) -> Self {
        Self::new(&self.namespace, name)
    }

    pub fn is_namespaced(&self) -> bool {
        !self.namespace.is_empty()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_namespaced() {
            write!(f, "{}/", self.namespace)?;
        }
        f.write_str(&self.name)
    }
}

/// Labels or annotations, as a sorted list: a tree costs several times the memory.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Labels(Arc<[(Name, Name)]>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&Name> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn has(&self, key: &str, value: &str) -> bool {
        self.get(key).is_some_and(|found| found == value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Name)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D, keep: fn(&str) -> bool) -> Result<Self, D::Error> {
        struct Pairs(fn(&str) -> bool);
        impl<'de> Visitor<'de> for Pairs {
            type Value = Labels;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a map of strings")
            }
            fn visit_unit<E>(self) -> Result<Labels, E> {
                Ok(Labels::default())
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Labels, A::Error> {
                let mut pairs = Vec::new();
                while let Some(key) = map.next_key::<Name>()? {
                    if self.0(&key) {
                        pairs.push((key, map.next_value()?));
                    } else {
                        map.next_value::<IgnoredAny>()?;
                    }
                }
                Ok(pairs.into_iter().collect())
            }
        }
        deserializer.deserialize_any(Pairs(keep))
    }
}

impl FromIterator<(Name, Name)> for Labels {
    fn from_iter<I: IntoIterator<Item = (Name, Name)>>(pairs: I) -> Self {
        let mut pairs: Vec<_> = pairs.into_iter().collect();
        pairs.sort();
        // The default allocates nothing.
        if pairs.is_empty() { Self::default() } else { Self(pairs.into()) }
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(deserializer, |_| true)
    }
}

impl Serialize for Labels {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

/// Keeps only the annotations that decisions read. Others are large, and a last-applied one can hold a Secret.
fn modelled_annotations<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Labels, D::Error> {
    const OWNERS: [&str; 4] = ["kubernetes-fleet.io/", "rollscope/", "karmada.io/", "kruise.io/"];
    Labels::read(deserializer, |key| OWNERS.iter().any(|owner| key.contains(owner)) && !key.contains("last-applied"))
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: Name,
    pub namespace: Name,
    pub uid: Name,
    pub resource_version: Name,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub generation: i64,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    pub labels: Labels,
    #[serde(deserialize_with = "modelled_annotations")]
    pub annotations: Labels,
    #[serde(deserialize_with = "null_as_default")]
    pub finalizers: Box<[Name]>,
    #[serde(deserialize_with = "null_as_default")]
    pub owner_references: Box<[Owner]>,
    #[serde(rename = "managedFields")]
    pub managers: Managers,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: Name,
    pub kind: Name,
    pub name: Name,
    pub uid: Name,
    pub controller: bool,
}

impl Meta {
    pub fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        self.finalizers.iter().any(|held| held == finalizer)
    }
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    /// The latest moment at which the object is known to have been made, edited or deleted.
    pub fn last_change(&self) -> Option<Time> {
        self.creation_timestamp.max(self.managers.edited).max(self.deletion_timestamp)
    }
}

/// The field manager of a write that only records the progress of a promotion or an undo, which is no edit of the object.
pub const PROMOTION_MANAGER: &str = "rollscope-promotion";
/// The field manager of the content that an undo restores. It hands the fields back afterwards.
pub const UNDO_MANAGER: &str = "rollscope-undo";

/// All that is kept of `managedFields`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(from = "Option<Vec<ManagedFields>>")]
pub struct Managers {
    /// When anything but the status was last written.
    pub edited: Option<Time>,
    /// When the status was last written.
    pub reported: Option<Time>,
    /// Whether the last writer of the status was a loop of `--reconcile`.
    pub status_by_rollscope: bool,
    /// Whether its replicas were last set through the `scale` subresource, and not by kubectl.
    pub is_autoscaled: bool,
}

#[derive(Deserialize)]
struct ManagedFields {
    time: Option<Time>,
    #[serde(default)]
    subresource: Name,
    #[serde(default)]
    manager: Name,
}

impl From<Option<Vec<ManagedFields>>> for Managers {
    fn from(entries: Option<Vec<ManagedFields>>) -> Self {
        let last = |subresource| {
            let entries = entries.iter().flatten().filter(|entry| entry.manager != PROMOTION_MANAGER);
            entries.filter(|entry| entry.subresource == subresource).max_by_key(|entry| entry.time)
        };
        Self {
            is_autoscaled: last("scale").is_some_and(|entry| !entry.manager.starts_with("kubectl")),
            edited: last("").and_then(|entry| entry.time),
            reported: last("status").and_then(|entry| entry.time),
            status_by_rollscope: last("status").is_some_and(|entry| entry.manager == "rollscope"),
        }
    }
}

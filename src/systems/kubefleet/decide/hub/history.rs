//! What the three kinds of snapshot share: numbered generations, of which at most one is the latest.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::api::{Kind, Meta, Write, kubefleet::*, text};

pub struct History<'a> {
    kind: Kind,
    /// The objects of each index. The master snapshot is last, so an interrupted prune leaves no part without it.
    groups: BTreeMap<u64, Vec<&'a Meta>>,
    /// The snapshot labelled as the latest, or the highest one if a pass stopped before it set that label.
    pub current: Option<&'a Meta>,
}

fn is_part(meta: &Meta) -> bool {
    meta.annotations.get(annotation::SUBINDEX).is_some()
}

impl<'a> History<'a> {
    pub fn of(kind: Kind, index_label: &str, snapshots: impl Iterator<Item = &'a Meta>) -> Result<Self, String> {
        let mut groups: BTreeMap<u64, Vec<&Meta>> = BTreeMap::new();
        for meta in snapshots {
            let index = index_of(meta, index_label)
                .ok_or_else(|| format!("{kind} {} has no number in its {index_label} label", meta.key()))?;
            groups.entry(index).or_default().push(meta);
        }
        groups.values_mut().for_each(|group| group.sort_by_key(|meta| !is_part(meta)));
        let mut heads = groups.values().flatten().copied().filter(|meta| !is_part(meta));
        let latest: Vec<_> = heads.clone().filter(|meta| is_latest(meta)).collect();
        let current = match latest[..] {
            [] => heads.next_back(),
            [only] => Some(only),
            _ => {
                let names = text::some_of(latest.iter().map(|meta| &meta.name), 4);
                return Err(format!("more than one {kind} is labelled as the latest: {names}"));
            }
        };
        Ok(Self { kind, groups, current })
    }

    /// `in_use` are the indexes that bindings name. Their snapshots may have been pruned, and reusing such a name for
    /// other content would make those bindings look up to date.
    pub fn next_index(&self, in_use: impl Iterator<Item = u64>) -> u64 {
        self.groups.keys().copied().chain(in_use).max().map_or(0, |highest| highest.saturating_add(1))
    }

    /// The oldest snapshots, which must go for one more to fit within `limit`.
    pub fn surplus(&self, limit: usize) -> impl Iterator<Item = &'a Meta> {
        self.groups.values().take((self.groups.len() + 1).saturating_sub(limit)).flatten().copied()
    }

    /// The writes that come before a new snapshot. The old one loses its label first, so two are never the latest.
    pub fn demote_and_prune(&self, limit: usize) -> Vec<Write> {
        let demote = self
            .current
            .filter(|meta| is_latest(meta))
            .map(|meta| Write::patch(self.kind, meta, latest_patch(false), "give way to a newer snapshot"));
        let reason = format!("keep the history within {limit}");
        let prune = self.surplus(limit).map(|meta| Write::delete_by_uid(self.kind, meta, &reason));
        demote.into_iter().chain(prune).collect()
    }

    /// Labels the current snapshot as the latest, if it is not.
    pub fn restore_latest(&self) -> Option<Write> {
        let meta = self.current.filter(|meta| !is_latest(meta))?;
        Some(Write::patch(self.kind, meta, latest_patch(true), "it is the latest snapshot again"))
    }
}

pub fn latest_patch(latest: bool) -> Value {
    json!({ "metadata": { "labels": { label::IS_LATEST: latest.to_string() } } })
}

/// The `ownerReferences` of an object that `owner` controls.
pub fn owned_by(kind: Kind, owner: &Meta) -> Value {
    json!([{
        "apiVersion": kind.api_version(), "kind": kind.name(), "name": owner.name, "uid": owner.uid,
        "controller": true, "blockOwnerDeletion": true,
    }])
}

/// The index at the end of a policy snapshot's or an override snapshot's name.
pub fn trailing_index(name: &str) -> Option<u64> {
    name.rsplit_once('-')?.1.parse().ok()
}

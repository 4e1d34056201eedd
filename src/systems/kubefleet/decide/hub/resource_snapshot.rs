//! Keeping one latest snapshot of what a placement selects.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    early_exit::EarlyExit,
    edits::plan_of,
    history::{History, owned_by},
};
use crate::{
    api::{Discovery, Kind, Meta, Time, Write, go_json, kubefleet::*, text, time},
    rollout::{Context, Plan},
    state::kubefleet::Family,
};

const PART_BYTES: usize = 819_200;
/// A `kubectl apply` of several objects is several events. Waiting makes one revision of them.
const DEBOUNCE_SECONDS: i64 = 2;
/// An API server that is starting can leave a kind out of discovery, with no sign that anything is missing.
const UNSERVED_SECONDS: i64 = 120;

/// When a change is snapshotted.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Pacing {
    #[default]
    Prompt,
    /// As the stock hub does by default: 15 s after the change, 30 s after the last snapshot, and for an `External`
    /// placement only when a run asks. The demo and the simulation use it.
    Stock,
}

pub fn plan(
    family: &Family,
    manifests: Vec<Value>,
    pacing: Pacing,
    Context { now, discovery, .. }: Context,
) -> Result<Plan, EarlyExit> {
    let kind = family.placement.kinds().resource_snapshot;
    let history = History::of(kind, label::RESOURCE_INDEX, family.resource_snapshots().map(|snapshot| &snapshot.meta))?;
    let content = Content::of(manifests);
    if let Some(current) = history.current.filter(|meta| meta.annotations.has(annotation::RESOURCE_HASH, &content.hash))
    {
        let index = index_of(current, label::RESOURCE_INDEX).unwrap_or_default();
        let missing =
            content.creates(&family.placement, index).filter(|write| family.state.record(kind, &write.key).is_none());
        let undone =
            family.latest.and_then(|latest| latest.change_detected()).map(|_| note_change(kind, current, None));
        // The stock hub leaves its mark when a change is undone.
        let undone = if pacing == Pacing::Prompt { undone } else { None };
        return Ok(plan_of(missing.chain(history.restore_latest().or(undone))));
    }
    if let Some(latest) = family.latest {
        // A future timestamp comes from a skewed clock. Ignore it, or it could delay the snapshot indefinitely.
        let detected = latest.change_detected().filter(|at| *at <= now);
        let unserved = unserved(family, latest, discovery);
        let wait = if unserved.is_some() { UNSERVED_SECONDS } else { DEBOUNCE_SECONDS };
        let since = detected.unwrap_or(time::whole(now));
        let due = match pacing {
            Pacing::Prompt => time::after(since, wait),
            Pacing::Stock => time::after(since, 15).max(time::after(latest.meta.creation_timestamp.unwrap_or(now), 30)),
        };
        if now < due {
            let note = detected.is_none().then(|| note_change(kind, &latest.meta, Some(now)));
            let blocked = unserved.map(|Identity { kind, .. }| {
                format!(
                    "the hub no longer serves {kind}; unless it does by {}, those leave the members",
                    time::stamp(due)
                )
            });
            return Ok(Plan { recheck: Some(due), blocked, ..plan_of(note) });
        }
    }
    let in_use =
        family.bindings.iter().filter_map(|binding| index_in_name(&binding.spec.resource_snapshot_name)?.parse().ok());
    let creates = content.creates(&family.placement, history.next_index(in_use));
    Ok(plan_of(history.demote_and_prune(family.placement.history_limit()).into_iter().chain(creates)))
}

/// An object of the latest snapshot whose kind is not in discovery at any version.
fn unserved<'a>(family: &Family<'a>, latest: &ResourceSnapshot, discovery: &Discovery) -> Option<&'a Identity> {
    let served: BTreeSet<_> = discovery.served.iter().map(|one| (one.kind.resource().group, one.kind.name())).collect();
    let parts = family.resource_snapshots().filter(|part| part.index() == latest.index());
    parts.flat_map(|part| part.selected()).find(|object| !served.contains(&(&*object.group, &*object.kind)))
}

fn note_change(kind: Kind, master: &Meta, at: Option<Time>) -> Write {
    let patch = json!({ "metadata": { "annotations": { annotation::CHANGE_DETECTED: at.map(time::stamp) } } });
    let reason = if at.is_some() { "the selected resources have changed" } else { "the change was undone" };
    Write::patch(kind, master, patch, reason)
}

struct Content {
    hash: String,
    envelopes: usize,
    /// Never empty: the first is the master's.
    chunks: Vec<Vec<Value>>,
}

impl Content {
    fn of(manifests: Vec<Value>) -> Self {
        let texts: Vec<_> = manifests.iter().map(go_json::to_string_with_go_floats).collect();
        let hash = go_json::sha256_hex(&format!(r#"{{"selectedResources":[{}]}}"#, texts.join(",")));
        let envelopes = manifests.iter().filter(|manifest| Identity::of(manifest).is_envelope()).count();
        let mut chunks = Vec::new();
        let mut chunk = Vec::new();
        let mut bytes = 0;
        for (manifest, text) in manifests.into_iter().zip(texts) {
            // The stock hub counts a line break after each, and parts must split where its parts do.
            let size = text.len() + 1;
            if bytes > 0 && bytes + size > PART_BYTES {
                chunks.push(std::mem::take(&mut chunk));
                bytes = 0;
            }
            chunk.push(manifest);
            bytes += size;
        }
        chunks.push(chunk);
        Self { hash, envelopes, chunks }
    }

    fn creates(self, placement: &Placement, index: u64) -> impl Iterator<Item = Write> {
        let Self { hash, envelopes, chunks } = self;
        let meta = &placement.meta;
        let kinds = placement.kinds();
        let size = chunks.len();
        chunks.into_iter().enumerate().map(move |(place, chunk)| {
            let reason = format!("record {} as snapshot {index}", text::count(chunk.len(), "object"));
            let mut snapshot = json!({ "metadata": {
                "labels": { label::PARENT: meta.name, label::RESOURCE_INDEX: index.to_string() },
                "ownerReferences": owned_by(kinds.placement, meta),
            }});
            snapshot["spec"]["selectedResources"] = chunk.into();
            let suffix = if let Some(part) = place.checked_sub(1) {
                snapshot["metadata"]["annotations"] = json!({ annotation::SUBINDEX: part.to_string() });
                part.to_string()
            } else {
                snapshot["metadata"]["labels"][label::IS_LATEST] = "true".into();
                snapshot["metadata"]["annotations"] = json!({
                    annotation::RESOURCE_HASH: hash,
                    annotation::NUMBER_OF_SNAPSHOTS: size.to_string(),
                    annotation::NUMBER_OF_ENVELOPES: envelopes.to_string(),
                });
                "snapshot".to_owned()
            };
            let key = meta.key().sibling(format!("{}-{index}-{suffix}", meta.name));
            Write::create(kinds.resource_snapshot, key, snapshot, reason)
        })
    }
}

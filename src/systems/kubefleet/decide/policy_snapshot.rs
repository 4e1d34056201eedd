//! Keeping one latest snapshot of a placement's scheduling policy.

use serde::Serialize;
use serde_json::json;

use super::hub::history::{History, latest_patch, owned_by, trailing_index};
use crate::{
    api::{Meta, Name, Write, go_json, kubefleet::*},
    state::{Gap, kubefleet::Family},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Keep,
    Update,
    Create,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PolicyPlan {
    pub hash: String,
    /// The snapshot that is the latest once the writes are made.
    pub name: Name,
    pub action: Action,
    pub prune: Vec<Name>,
    #[serde(skip)]
    pub writes: Vec<Write>,
}

pub fn hash(placement: &Placement) -> String {
    go_json::hash(&placement.spec.policy)
}

/// An error says why nothing may be written.
pub fn decide(family: &Family) -> Result<PolicyPlan, String> {
    let placement = &family.placement;
    let kind = placement.kinds().policy_snapshot;
    if placement.meta.is_deleting() {
        return Err("the placement is being deleted".to_owned());
    }
    let table = family.state.table(kind);
    if !table.feed.has_data() {
        return Err(format!("{} could not be read", kind.qualified()));
    }
    if let Some(damaged) = table.children(&placement.meta.key()).find(|record| Gap::in_record(record).is_some()) {
        return Err(format!("{kind} {} cannot be decoded", damaged.key()));
    }
    let history = History::of(kind, label::POLICY_INDEX, family.policy_snapshots().map(|snapshot| &snapshot.meta))?;
    let hash = hash(placement);
    let stored = stored_hash(&hash);
    let matching = family.policy_snapshots().find(|snapshot| {
        history.current.is_some_and(|current| current.name == snapshot.meta.name)
            && snapshot.spec.policy_hash == *stored
    });
    match matching {
        Some(snapshot) => refresh(placement, &snapshot.meta, hash),
        None => Ok(create(family, &history, hash)),
    }
}

/// The annotations that record the placement's generation and, for PickN, its number of clusters.
fn annotations(placement: &Placement) -> impl Iterator<Item = (&'static str, i64)> {
    let policy = placement.policy();
    let count = if policy.method() == PlacementType::N { policy.number_of_clusters } else { None };
    let count = count.map(|count| (annotation::NUMBER_OF_CLUSTERS, count.into()));
    [(annotation::PLACEMENT_GENERATION, placement.meta.generation)].into_iter().chain(count)
}

fn refresh(placement: &Placement, snapshot: &Meta, hash: String) -> Result<PolicyPlan, String> {
    let kind = placement.kinds().policy_snapshot;
    let mut patch = latest_patch(true);
    let mut differs = !is_latest(snapshot);
    for (key, wanted) in annotations(placement) {
        let found: i64 = snapshot
            .annotations
            .get(key)
            .and_then(|text| text.parse().ok())
            .ok_or_else(|| format!("{kind} {} has no number in its {key} annotation", snapshot.key()))?;
        differs |= found != wanted;
        patch["metadata"]["annotations"][key] = wanted.to_string().into();
    }
    let reason = format!("the policy is unchanged at generation {}", placement.meta.generation);
    Ok(PolicyPlan {
        hash,
        name: snapshot.name.clone(),
        action: if differs { Action::Update } else { Action::Keep },
        prune: Vec::new(),
        writes: differs.then(|| Write::patch(kind, snapshot, patch, reason)).into_iter().collect(),
    })
}

fn create(family: &Family, history: &History, hash: String) -> PolicyPlan {
    let Placement { meta, spec, .. } = &*family.placement;
    let kinds = family.placement.kinds();
    let limit = family.placement.history_limit();
    let in_use = family.bindings.iter().filter_map(|binding| trailing_index(&binding.spec.policy_snapshot_name));
    let index = history.next_index(in_use);
    let name = Name::from(format!("{}-{index}", meta.name));
    let mut snapshot = json!({
        "metadata": {
            "labels": { label::PARENT: meta.name, label::POLICY_INDEX: index.to_string(), label::IS_LATEST: "true" },
            "ownerReferences": owned_by(kinds.placement, meta),
        },
        "spec": { "policyHash": stored_hash(&hash) },
    });
    for (key, value) in annotations(&family.placement) {
        snapshot["metadata"]["annotations"][key] = value.to_string().into();
    }
    if let Some(policy) = &spec.policy {
        snapshot["spec"]["policy"] = json!(policy);
    }
    let reason = if history.current.is_some() { "the policy has changed" } else { "record the first policy" };
    let mut writes = history.demote_and_prune(limit);
    writes.push(Write::create(kinds.policy_snapshot, meta.key().sibling(&name), snapshot, reason));
    let prune = history.surplus(limit).map(|old| old.name.clone()).collect();
    PolicyPlan { hash, name, action: Action::Create, prune, writes }
}

#[cfg(test)]
mod tests;

//! The failed, drifted and diffed manifests that the status of a binding, and of its placement, lists.

use serde_json::{Value, json};

use super::render::envelope_of;
use crate::api::{Condition, kubefleet::*};

const MAX_LISTED: usize = 100;
pub const LISTS: [&str; 3] = ["failedPlacements", "driftedPlacements", "diffedPlacements"];

/// Fills the lists of `status` from the Works whose reports are current.
pub fn gather(status: &mut BindingStatus, works: &[&Work]) {
    let mut failed = Vec::new();
    let mut drifted = Vec::new();
    let mut diffed = Vec::new();
    for work in works.iter().filter(|work| work.is_status_current()) {
        let envelope = envelope_of(&work.meta).map(Box::new);
        for manifest in &work.status.manifest_conditions {
            let identity = || manifest.identifier.identity.clone();
            let failure = [condition::APPLIED, condition::AVAILABLE]
                .into_iter()
                .filter(|name| {
                    work.status.conditions.fresh(name, work.meta.generation).is_some_and(Condition::is_false)
                })
                .find_map(|name| manifest.conditions.get(name).filter(|found| found.is_false()));
            failed.extend(failure.map(|found| FailedManifest {
                identity: identity(),
                envelope: envelope.clone(),
                condition: found.clone(),
            }));
            let differing = |found: &Findings| DifferingManifest {
                identity: identity(),
                envelope: envelope.clone(),
                findings: found.clone(),
            };
            drifted.extend(manifest.drift_details.as_ref().map(differing));
            diffed.extend(manifest.diff_details.as_ref().map(differing));
        }
    }
    status.failed_placements = failed.into_iter().take(MAX_LISTED).collect();
    status.drifted_placements = drifted.into_iter().take(MAX_LISTED).collect();
    status.diffed_placements = diffed.into_iter().take(MAX_LISTED).collect();
}

/// In the order of [`LISTS`].
pub fn to_json_lists(status: &BindingStatus) -> [Vec<Value>; 3] {
    let failed = status.failed_placements.iter().map(|failed| {
        let mut entry = identifier(&failed.identity, failed.envelope.as_deref());
        entry["condition"] = json!(failed.condition);
        entry
    });
    let drifted =
        status.drifted_placements.iter().map(|one| differing(one, "firstDriftedObservedTime", "observedDrifts"));
    let diffed = status.diffed_placements.iter().map(|one| differing(one, "firstDiffedObservedTime", "observedDiffs"));
    [failed.collect(), drifted.collect(), diffed.collect()]
}

fn differing(manifest: &DifferingManifest, first_seen: &str, differences: &str) -> Value {
    let found = &manifest.findings;
    let mut entry = identifier(&manifest.identity, manifest.envelope.as_deref());
    entry["observationTime"] = json!(found.observed.or(found.first_seen).unwrap_or_default());
    entry[first_seen] = json!(found.first_seen.or(found.observed).unwrap_or_default());
    // A drift must have a generation. A diff has none when the object is missing.
    if let Some(generation) = found.member_generation.or((differences == "observedDrifts").then_some(0)) {
        entry["targetClusterObservedGeneration"] = generation.into();
    }
    if !found.differences.is_empty() {
        entry[differences] = json!(found.differences);
    }
    entry
}

/// The schema requires these three even of a manifest that could not be decoded.
fn identifier(identity: &Identity, envelope: Option<&EnvelopeRef>) -> Value {
    let mut entry = json!(identity);
    for (field, value) in [("version", &identity.version), ("kind", &identity.kind), ("name", &identity.name)] {
        entry[field] = value.as_str().into();
    }
    if let Some(envelope) = envelope {
        entry["envelope"] = json!(envelope);
    }
    entry
}

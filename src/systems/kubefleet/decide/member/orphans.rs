//! Objects that a Work once placed and no longer lists, and the record that lets them be found.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{
    Condition, Time,
    kubefleet::{Identity, ManifestIdentifier, ManifestStatus, WorkStatus, condition::APPLIED},
};

const PREPARING: &str = "PreparingToProcess";

/// The applied objects that the Work no longer lists. One that is listed under another API version, or whose kind the
/// member no longer serves, still counts as listed.
pub fn orphans(old: &WorkStatus, listed: impl Iterator<Item = Identity>) -> Vec<&Identity> {
    let any_version = |identity: Identity| Identity { version: Default::default(), ..identity };
    let listed: BTreeSet<_> = listed.map(any_version).collect();
    old.manifest_conditions
        .iter()
        .filter(|entry| {
            entry.conditions.get(APPLIED).is_some_and(|applied| applied.is_true() || applied.reason == PREPARING)
        })
        .map(|entry| &entry.identifier.identity)
        .filter(|identity| !listed.contains(&any_version((*identity).clone())))
        .collect()
}

/// The status to store before anything new is created, so that a crash cannot lose track of it.
/// `None` if every manifest is on record already.
pub fn write_ahead(
    old: &WorkStatus,
    manifests: &[&ManifestIdentifier],
    generation: i64,
    now: Time,
) -> Option<WorkStatus> {
    let known: BTreeMap<_, _> =
        old.manifest_conditions.iter().rev().map(|entry| (&entry.identifier.identity, entry)).collect();
    let preparing =
        Condition::new(APPLIED, false, PREPARING, "The manifest is about to be applied").observed(generation, now);
    let entry = |identifier: &&ManifestIdentifier| match known.get(&identifier.identity) {
        Some(entry) => (*entry).clone(),
        None => ManifestStatus {
            identifier: (*identifier).clone(),
            conditions: [preparing.clone()].into_iter().collect(),
            ..ManifestStatus::default()
        },
    };
    let any_new = manifests.iter().any(|identifier| !known.contains_key(&identifier.identity));
    any_new.then(|| WorkStatus {
        conditions: old.conditions.clone(),
        manifest_conditions: manifests.iter().map(entry).collect(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Key;

    fn old() -> WorkStatus {
        let entry = |name, condition, status, reason| json!({"identifier": {"ordinal": 9, "version": "v1", "kind": "K", "name": name}, "conditions": [{"type": condition, "status": status, "reason": reason}]});
        let entries = [
            entry("applied", APPLIED, "True", "Applied"),
            entry("preparing", APPLIED, "False", PREPARING),
            entry("drifted", APPLIED, "False", "FoundDrifts"),
            entry("compared", "DiffReported", "True", "FoundDiff"),
        ];
        serde_json::from_value(json!({ "manifestConditions": entries })).unwrap()
    }

    #[test]
    fn only_what_was_or_may_have_been_applied_is_left_over() {
        let names = |listed: Vec<Identity>| {
            orphans(&old(), listed.into_iter()).iter().map(|identity| identity.name.to_string()).collect::<Vec<_>>()
        };
        assert_eq!(names(vec![]), ["applied", "preparing"]);
        assert_eq!(names(vec![Identity::new("v2", "K", Key::global("applied"))]), ["preparing"]);
    }

    #[test]
    fn new_manifests_are_recorded_and_known_ones_untouched() {
        let [known, new] = ["applied", "new"].map(|name| ManifestIdentifier {
            identity: Identity::new("v1", "K", Key::global(name)),
            ..Default::default()
        });
        assert_eq!(write_ahead(&old(), &[&known], 7, Time::UNIX_EPOCH), None);
        let entries = write_ahead(&old(), &[&new, &known], 7, Time::UNIX_EPOCH).unwrap().manifest_conditions;
        assert_eq!(entries[0].conditions.fresh(APPLIED, 7).unwrap().reason, PREPARING);
        assert_eq!(entries[1..], old().manifest_conditions[..1]);
    }
}

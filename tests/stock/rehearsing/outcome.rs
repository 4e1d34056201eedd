//! What the Works hold before and after a change, compared with what was said of it.

use std::collections::BTreeMap;

use rollscope::{
    api::Identity,
    demo::Delivery,
    rollout::{rehearsal::ManifestEffect, wording::rehearsal::diff_text},
};
use serde_json::Value;

use crate::stock::{rig::items, verdicts::systems::System};

/// By cluster and manifest.
pub type Contents = BTreeMap<(String, String), Value>;

#[derive(Debug, Default)]
pub struct Tally {
    pub changes: usize,
    /// Manifests on a cluster of which something was stated as a fact, or as an estimate.
    pub facts: usize,
    pub estimates: usize,
    pub wrong: usize,
}

impl Tally {
    pub fn add(self, other: Self) -> Self {
        Self {
            changes: self.changes + other.changes,
            facts: self.facts + other.facts,
            estimates: self.estimates + other.estimates,
            wrong: self.wrong + other.wrong,
        }
    }
}

fn without_marks(mut manifest: Value) -> Value {
    let metadata = manifest["metadata"].as_object_mut().unwrap();
    for map in ["labels", "annotations"] {
        if let Some(Value::Object(entries)) = metadata.get_mut(map) {
            entries.retain(|key, _| !key.contains("karmada.io/") && !key.contains("last-applied"));
        }
    }
    metadata.retain(|_, value| !value.as_object().is_some_and(serde_json::Map::is_empty));
    manifest
}

pub fn contents(system: &dyn System, namespace: &str) -> Contents {
    let is_karmada = system.delivery() == Delivery::Karmada;
    let group = if is_karmada { "work.karmada.io/v1alpha1" } else { "placement.kubernetes-fleet.io/v1beta1" };
    let mut contents = Contents::new();
    for work in items(system.hub(), &format!("/apis/{group}/works"))
        .iter()
        .filter(|work| work["metadata"]["deletionTimestamp"].is_null())
    {
        let cluster = work["metadata"]["namespace"].as_str().unwrap().rsplit('-').next().unwrap();
        for manifest in work["spec"]["workload"]["manifests"].as_array().into_iter().flatten() {
            let identity = Identity::of(manifest);
            if identity.namespace == namespace || (!is_karmada && identity.name == namespace) {
                contents.insert((cluster.to_owned(), identity.to_string()), without_marks(manifest.clone()));
            }
        }
    }
    contents
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The manifests of these rehearsals, each with its cluster and whether it is an estimate. Held ones are left out unless asked for.
pub fn claims(items: &[Value], with_held: bool) -> BTreeMap<(String, String), (&Value, bool)> {
    let effects =
        items.iter().flat_map(|item| each(&item["effects"])).filter(|effect| with_held || effect["held"] == false);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let manifests = effects.flat_map(|effect| each(&effect["manifests"]).map(move |manifest| (effect, manifest)));
    manifests
        .map(|(effect, one)| {
            (
                (text(&effect["target"]), text(&one["manifest"])),
                (one, effect["estimate"] == true || one["estimate"] == true),
            )
        })
        .collect()
}

/// Each fact that has not come true, and each thing that has happened and was not shown.
pub fn mistakes(items: &[Value], with_held: bool, before: &Contents, after: &Contents) -> Vec<String> {
    let claims = claims(items, with_held);
    let may_change =
        |cluster: &str| items.iter().flat_map(|item| each(&item["mayAlsoChange"])).any(|name| name == cluster);
    let is_estimated = |cluster: &str| claims.iter().any(|((on, _), (_, is_estimate))| on == cluster && *is_estimate);
    let places: std::collections::BTreeSet<_> = before.keys().chain(after.keys()).chain(claims.keys()).collect();
    let mistake = |place @ (cluster, manifest): &(String, String)| {
        let happened = ManifestEffect::between(before.get(place), after.get(place))
            .map(|effect| (effect.change.word(), diff_text(&effect)));
        match (claims.get(place), happened) {
            (Some((_, true)), _) | (None, None) => None,
            (None, Some(_)) if may_change(cluster) || is_estimated(cluster) => None,
            (None, Some((change, diff))) => Some(format!("not shown: {change} {manifest} on {cluster}\n{diff}")),
            (Some((claim, _)), None) => Some(format!("did not happen on {cluster}: {claim}")),
            (Some((claim, _)), Some((change, diff))) => {
                let is_true = claim["change"] == change && (change == "remove" || claim["diff"] == diff);
                (!is_true).then(|| {
                    format!(
                        "{manifest} on {cluster} was said to {}\n{}and did {change}\n{diff}",
                        claim["change"],
                        claim["diff"].as_str().unwrap()
                    )
                })
            }
        }
    };
    places.into_iter().filter_map(mistake).collect()
}

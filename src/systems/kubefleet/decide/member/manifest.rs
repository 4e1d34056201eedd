//! A Work's spec, and the objects that its manifests become on the member.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    SPEC_HASH,
    compare::{SERVER_SET, comparable},
    outcome::{Processing, Verdict},
    ownership::AppliedWork,
};
use crate::api::{
    Discovery, Key, Kind, go_json, join_api_version,
    kubefleet::{ApplyMethod, ApplyStrategy, Identity, ManifestIdentifier},
    manifest::{remove_fields, remove_local_annotations},
    null_as_default,
};

pub const LAST_APPLIED: &str = "kubernetes-fleet.io/last-applied-configuration";
const MAX_ANNOTATION_BYTES: usize = 256 * 1024;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkSpec {
    #[serde(deserialize_with = "null_as_default")]
    pub workload: Workload,
    #[serde(deserialize_with = "null_as_default")]
    pub apply_strategy: ApplyStrategy,
    report_back_strategy: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Workload {
    #[serde(deserialize_with = "null_as_default")]
    pub manifests: Vec<Value>,
}

impl WorkSpec {
    pub fn reports_diff(&self) -> bool {
        self.apply_strategy.method == ApplyMethod::ReportDiff
    }

    pub fn mirrors_status(&self) -> bool {
        self.report_back_strategy["type"] == "Mirror"
    }

    pub fn identities(&self) -> impl Iterator<Item = Identity> {
        self.workload.manifests.iter().map(Identity::of)
    }

    pub fn decode(&self, discovery: &Discovery) -> Vec<Result<Manifest, Box<Rejected>>> {
        let mut seen = BTreeSet::new();
        self.workload
            .manifests
            .iter()
            .enumerate()
            .map(|(ordinal, body)| Manifest::decode(ordinal, body, discovery, &mut seen))
            .collect()
    }
}

pub fn served_kind(identity: &Identity, discovery: &Discovery) -> Option<Kind> {
    discovery.find(&join_api_version(&identity.group, &identity.version), &identity.kind)
}

#[derive(Debug, Clone)]
pub struct Manifest {
    pub identifier: ManifestIdentifier,
    pub kind: Kind,
    /// Without its status and what the hub's server set on it.
    pub body: Value,
}

#[derive(Debug, Clone)]
pub struct Rejected {
    pub identifier: ManifestIdentifier,
    pub verdict: Verdict,
}

impl Rejected {
    /// Whether the member does not serve the kind. Only this rejection can go away without a change to the Work.
    pub fn awaits_its_kind(&self) -> bool {
        !self.identifier.identity.kind.is_empty() && self.identifier.resource.is_empty()
    }
}

impl Manifest {
    fn decode(
        ordinal: usize,
        body: &Value,
        discovery: &Discovery,
        seen: &mut BTreeSet<Identity>,
    ) -> Result<Self, Box<Rejected>> {
        let mut identifier = ManifestIdentifier { ordinal, ..ManifestIdentifier::default() };
        let reject = |identifier, processing, message: &str| {
            Err(Box::new(Rejected { identifier, verdict: Verdict::new(processing, message) }))
        };
        let identity = Identity::of(body);
        let is_map = |value: &Value| value.is_object() || value.is_null();
        if identity.kind.is_empty()
            || identity.version.is_empty()
            || !body["metadata"].is_object()
            || !is_map(&body["metadata"]["annotations"])
        {
            return reject(
                identifier,
                Processing::DecodingErred,
                "The manifest needs an apiVersion, a kind and well-formed metadata",
            );
        }
        identifier.identity = identity.clone();
        let Some(kind) = served_kind(&identity, discovery) else {
            let api_version = join_api_version(&identity.group, &identity.version);
            return reject(
                identifier,
                Processing::DecodingErred,
                &format!("The member cluster does not serve {} in {api_version}", identity.kind),
            );
        };
        identifier.resource = kind.resource().plural.into();
        let unaddressable = |part: &str| matches!(part, "." | "..") || part.contains(['/', '%']);
        if identity.name.is_empty() && body["metadata"]["generateName"].is_string() {
            reject(identifier, Processing::FoundGenerateName, "The manifest has a generateName and no name")
        } else if identity.name.is_empty() || unaddressable(&identity.name) || unaddressable(&identity.namespace) {
            reject(identifier, Processing::DecodingErred, "The manifest has no valid name")
        } else if kind.is_namespaced() == identity.namespace.is_empty() {
            let need = if kind.is_namespaced() { "needs a namespace" } else { "cannot have a namespace" };
            reject(identifier, Processing::DecodingErred, &format!("A {kind} {need}"))
        } else if !seen.insert(identity) {
            reject(identifier, Processing::Duplicated, "An earlier manifest of this Work is the same object")
        } else {
            Ok(Self { identifier, kind, body: sanitised(body) })
        }
    }

    pub fn key(&self) -> Key {
        self.identifier.identity.key()
    }

    fn hash(&self) -> String {
        go_json::hash(&comparable(&self.body))
    }

    /// Whether this version of the manifest is the one that was last written to the object.
    pub fn was_applied_to(&self, live: &Value) -> bool {
        live["metadata"]["annotations"][SPEC_HASH] == self.hash()
    }

    /// The object to send to the member. Under client-side apply it carries the last-applied annotation, from which the
    /// stock agent would later learn which fields to remove.
    pub fn stamped(&self, owner: &AppliedWork, method: ApplyMethod) -> Value {
        let mut object = self.body.clone();
        object["metadata"]["annotations"][SPEC_HASH] = self.hash().into();
        object["metadata"]["ownerReferences"] = json!([owner.reference()]);
        if method == ApplyMethod::ClientSideApply {
            let record = format!("{}\n", go_json::to_string(&object));
            let annotations = &mut object["metadata"]["annotations"];
            let others: usize = annotations
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, value)| key.len() + value.as_str().map_or(0, str::len))
                .sum();
            let fits = others + LAST_APPLIED.len() + record.len() <= MAX_ANNOTATION_BYTES;
            annotations[LAST_APPLIED] = if fits { record } else { String::new() }.into();
        }
        object
    }
}

fn sanitised(manifest: &Value) -> Value {
    let mut body = manifest.clone();
    remove_fields(&mut body, "", &["status"]);
    remove_fields(&mut body, "/metadata", &SERVER_SET);
    remove_fields(&mut body, "/metadata/annotations", &[SPEC_HASH, LAST_APPLIED]);
    remove_local_annotations(&mut body);
    body
}

/// A hash of the live object that ignores its status and the metadata that changes with every write.
pub fn fingerprint(live: &Value) -> String {
    let mut object = live.clone();
    remove_fields(&mut object, "", &["status"]);
    remove_fields(&mut object, "/metadata", &["resourceVersion", "managedFields"]);
    go_json::hash(&object)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Served;

    fn decode(manifests: Value) -> Vec<Result<Manifest, Box<Rejected>>> {
        let served = [Kind::ConfigMap, Kind::Namespace].map(|kind| Served { kind, preferred: true, watchable: true });
        let spec: WorkSpec = serde_json::from_value(json!({"workload": {"manifests": manifests}})).unwrap();
        spec.decode(&Discovery { served: served.into(), incomplete: Vec::new() })
    }

    fn settings(metadata: Value) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    }

    #[test]
    fn a_manifest_that_cannot_be_placed_says_why() {
        let good = settings(json!({"name": "a", "namespace": "n", "generateName": "a-"}));
        let decoded = decode(
            json!([good, good, 7, {"apiVersion": "x/v1", "kind": "Gadget", "metadata": {"name": "g"}},
            settings(json!({"generateName": "a-", "namespace": "n"})), settings(json!({"name": "a"})), settings(json!({"name": "../b", "namespace": "n"})),
            settings(json!({"name": "c", "namespace": "n", "annotations": []}))]),
        );
        let results: Vec<_> = decoded
            .iter()
            .map(|result| {
                result.as_ref().err().map(|rejected| (rejected.verdict.processing, rejected.awaits_its_kind()))
            })
            .collect();
        let malformed = Some((Processing::DecodingErred, false));
        assert_eq!(
            results,
            [
                None,
                Some((Processing::Duplicated, false)),
                malformed,
                Some((Processing::DecodingErred, true)),
                Some((Processing::FoundGenerateName, false)),
                malformed,
                malformed,
                malformed
            ]
        );
    }

    #[test]
    fn the_hash_is_of_the_bytes_that_the_stock_agent_hashes() {
        let manifest =
            decode(json!([settings(json!({"name": "a", "namespace": "n", "uid": "u", "labels": {"k8s.io/x": "1"}}))]))
                .remove(0)
                .unwrap();
        let bytes = r#"{"apiVersion":"v1","kind":"ConfigMap","metadata":{"annotations":{},"finalizers":[],"labels":{},"managedFields":[],"ownerReferences":[]}}"#;
        assert_eq!(manifest.hash(), go_json::sha256_hex(bytes));
    }

    #[test]
    fn a_record_too_large_for_an_annotation_is_stored_empty() {
        let mut large = settings(json!({"name": "a", "namespace": "n"}));
        large["data"] = json!({"blob": "x".repeat(MAX_ANNOTATION_BYTES)});
        let manifest = decode(json!([large])).remove(0).unwrap();
        let stamped =
            manifest.stamped(&AppliedWork { name: "w".into(), uid: "u".into() }, ApplyMethod::ClientSideApply);
        assert_eq!(stamped["metadata"]["annotations"][LAST_APPLIED], "");
        assert!(manifest.was_applied_to(&stamped));
    }
}

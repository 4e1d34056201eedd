//! What a server says of one custom kind. It is made up from discovery, which needs no right, or from a CRD in a dump.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Identity, Key, Kind, Meta, Name, Query};

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CustomKind {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub plural: Name,
    /// Whether it has the `status` subresource.
    pub has_status: bool,
}

fn name(group: &str, version: &str, kind: &str) -> String {
    format!("{group}/{version}/{kind}")
}

impl CustomKind {
    pub fn query(manifest: &Identity) -> Query {
        Query::one(Kind::CustomKind, &Key::global(name(&manifest.group, &manifest.version, &manifest.kind))).full()
    }

    /// The group, the version and the kind that a query is for.
    pub fn asked_in(query: &Query) -> Option<[&str; 3]> {
        query.name.as_ref()?.split('/').collect::<Vec<_>>().try_into().ok()
    }

    pub fn object([group, version, kind]: [&str; 3], plural: &str, has_status: bool) -> Value {
        json!({
            "apiVersion": Kind::CustomKind.api_version(),
            "kind": Kind::CustomKind.name(),
            "metadata": {"name": name(group, version, kind)},
            "plural": plural,
            "hasStatus": has_status,
        })
    }

    /// One object for each version of a CustomResourceDefinition.
    pub fn objects_of(definition: &Value) -> Vec<Value> {
        let text = |pointer| definition.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let object = |version: &Value| {
            let named = [text("/spec/group"), version["name"].as_str().unwrap_or_default(), text("/spec/names/kind")];
            Self::object(named, text("/spec/names/plural"), version["subresources"]["status"].is_object())
        };
        definition["spec"]["versions"].as_array().into_iter().flatten().map(object).collect()
    }
}

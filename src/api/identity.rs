//! Which object a manifest is.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Key, Name, is_default, kind::split_api_version};

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    #[serde(skip_serializing_if = "is_default")]
    pub group: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub version: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub name: Name,
}

impl Identity {
    pub fn new(api_version: &str, kind: &str, key: Key) -> Self {
        let (group, version) = split_api_version(api_version);
        Self {
            group: group.into(),
            version: version.into(),
            kind: kind.into(),
            namespace: key.namespace,
            name: key.name,
        }
    }

    pub fn of(manifest: &Value) -> Self {
        let text = |pointer| manifest.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        Self::new(text("/apiVersion"), text("/kind"), Key::new(text("/metadata/namespace"), text("/metadata/name")))
    }

    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    /// What is the same in every API version of the object.
    pub fn in_any_version(&self) -> Self {
        Self { version: Name::default(), ..self.clone() }
    }

    pub fn is_namespace(&self) -> bool {
        self.group.is_empty() && self.kind == "Namespace"
    }

    pub fn is_envelope(&self) -> bool {
        self.group == "placement.kubernetes-fleet.io"
            && matches!(&*self.kind, "ResourceEnvelope" | "ClusterResourceEnvelope")
    }

    /// `Deployment checkout`, for lines that have no room for the namespace.
    pub fn short(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.kind.is_empty() {
            f.write_str("a manifest that cannot be decoded")
        } else {
            write!(f, "{} {}", self.kind, self.key())
        }
    }
}

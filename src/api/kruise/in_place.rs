//! The two annotations that carry an in-place update. Fields are in the order that Kruise writes them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::api::{Name, Time, is_default, null_as_default, whole_number};

/// An annotation that holds JSON text.
#[derive(Debug, Clone)]
pub struct JsonAnnotation<T> {
    /// Old releases wrote the key without its prefix.
    pub key: &'static str,
    /// `None` when the text cannot be read.
    pub value: Option<Box<T>>,
}

impl<T: DeserializeOwned> JsonAnnotation<T> {
    pub(super) fn read(key: &'static str, text: Option<&str>, unprefixed: Option<&str>) -> Option<Self> {
        let bare = key.trim_start_matches("apps.kruise.io/");
        let (key, text) = text.map(|text| (key, text)).or(unprefixed.map(|text| (bare, text)))?;
        Some(Self { key, value: serde_json::from_str(text).ok() })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UpdateState {
    pub revision: Name,
    pub update_timestamp: Option<Time>,
    pub last_container_statuses: Option<BTreeMap<Name, LastStatus>>,
    #[serde(skip_serializing_if = "is_default")]
    pub update_env_from_metadata: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub update_resources: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub update_images: bool,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    pub next_container_images: BTreeMap<Name, Name>,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    pub next_container_ref_metadata: Map<String, Value>,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    pub next_container_resources: Map<String, Value>,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    pub pre_check_before_next: PreCheck,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LastStatus {
    #[serde(default, rename = "imageID", skip_serializing_if = "Name::is_empty")]
    pub image_id: Name,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PreCheck {
    #[serde(deserialize_with = "null_as_default")]
    pub containers_required_ready: Vec<Name>,
}

impl UpdateState {
    /// Whether containers of a lower launch priority still wait for their turn.
    pub fn has_next_batch(&self) -> bool {
        !(self.next_container_images.is_empty()
            && self.next_container_ref_metadata.is_empty()
            && self.next_container_resources.is_empty())
    }

    pub fn record(&mut self, container: &Name, image_id: &Name) {
        self.last_container_statuses
            .get_or_insert_default()
            .insert(container.clone(), LastStatus { image_id: image_id.clone() });
    }
}

/// The change that is held back until the grace period is over.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Grace {
    pub revision: Name,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    pub container_images: BTreeMap<Name, Name>,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    pub container_ref_metadata: Map<String, Value>,
    /// A strategic merge patch of the pod, in base64.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    pub meta_data_patch: String,
    #[serde(skip_serializing_if = "is_default")]
    pub update_env_from_metadata: bool,
    #[serde(skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub grace_seconds: i64,
}

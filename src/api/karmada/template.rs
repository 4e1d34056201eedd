//! A workload as a template. Its spec is not kept.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::api::{
    Meta, Name,
    manifest::{Mount, mounts},
    scaling::Scaling,
};

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "WireTemplate")]
pub struct WorkloadTemplate {
    pub meta: Meta,
    pub scaling: Scaling,
    pub mounts: Box<[Mount]>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireTemplate {
    metadata: Meta,
    spec: Option<Box<RawValue>>,
}

impl From<WireTemplate> for WorkloadTemplate {
    fn from(wire: WireTemplate) -> Self {
        let spec = wire.spec.as_ref().and_then(|spec| serde_json::from_str(spec.get()).ok());
        let mut fields: BTreeMap<Name, &RawValue> = spec.unwrap_or_default();
        let replicas = fields.remove(&Name::from("replicas")).map(RawValue::get);
        let rest: Vec<_> = fields.iter().map(|(name, value)| (name, value.get())).collect();
        let scaling = Scaling::new(rest, replicas, wire.metadata.managers.is_autoscaled);
        let pod = fields.get("template").and_then(|template| serde_json::from_str::<Value>(template.get()).ok());
        Self { meta: wire.metadata, scaling, mounts: mounts(&pod.unwrap_or_default()["spec"]).into() }
    }
}

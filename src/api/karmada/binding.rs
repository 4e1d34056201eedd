//! A ResourceBinding or ClusterResourceBinding: one template, and each cluster's share of it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{ClusterReport, Division, Placement, Suspension, annotation, label, report::WireReport};
use crate::api::{
    Conditions, Identity, Key, Kind, Meta, Name, RolloutKind, RolloutRef, Time,
    health::workload::{Workload, WorkloadStatus},
    is_default, null_as_default, whole_number,
};

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "WireBinding")]
pub struct Binding {
    pub meta: Meta,
    pub spec: BindingSpec,
    pub status: BindingStatus,
}

#[derive(Deserialize)]
struct WireBinding {
    metadata: Meta,
    spec: BindingSpec,
    #[serde(default, deserialize_with = "null_as_default")]
    status: BindingStatus<WireReport>,
}

impl From<WireBinding> for Binding {
    fn from(WireBinding { metadata, spec, status }: WireBinding) -> Self {
        let template = spec.resource.identity();
        let status = BindingStatus {
            aggregated_status: status.aggregated_status.into_iter().map(|report| report.about(&template)).collect(),
            conditions: status.conditions,
            scheduler_observed_generation: status.scheduler_observed_generation,
            scheduler_observing_affinity_name: status.scheduler_observing_affinity_name,
            last_scheduled_time: status.last_scheduled_time,
        };
        Self { meta: metadata, spec, status }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BindingSpec {
    pub resource: Template,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub replicas: i32,
    pub placement: Option<Placement>,
    #[serde(deserialize_with = "null_as_default")]
    pub clusters: Box<[Share]>,
    #[serde(deserialize_with = "null_as_default")]
    pub required_by: Box<[Dependent]>,
    #[serde(deserialize_with = "eviction_tasks")]
    pub graceful_eviction_tasks: Box<[Eviction]>,
    #[serde(deserialize_with = "null_as_default")]
    pub suspension: Suspension,
    pub reschedule_triggered_at: Option<Time>,
}

/// The object that is propagated.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Template {
    pub api_version: Name,
    pub kind: Name,
    pub namespace: Name,
    pub name: Name,
    pub uid: Name,
    /// Of the template, when the binding was last made from it.
    #[serde(skip_serializing)]
    pub resource_version: Name,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub name: Name,
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub replicas: i32,
    /// A patch replaces the whole list, so each entry carries the fields that are not modelled.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

/// An entry of `requiredBy`: a binding that needs this one's resource on each of its own clusters.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Dependent {
    pub namespace: Name,
    pub name: Name,
    #[serde(deserialize_with = "null_as_default")]
    pub clusters: Box<[Share]>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Eviction {
    pub from_cluster: Name,
    #[serde(deserialize_with = "whole_number::optional")]
    pub replicas: Option<i32>,
    pub producer: Name,
    pub reason: Name,
    pub message: Name,
    pub creation_timestamp: Option<Time>,
    #[serde(deserialize_with = "whole_number::optional")]
    pub grace_period_seconds: Option<i64>,
    /// True keeps the copy until a person decides.
    pub suppress_deletion: Option<bool>,
    /// A patch replaces the whole list, so each entry carries all that it was read with.
    #[serde(skip)]
    pub whole: Value,
}

fn eviction_tasks<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Box<[Eviction]>, D::Error> {
    let read = |whole: Value| {
        Ok(Eviction { whole: whole.clone(), ..Eviction::deserialize(whole).map_err(serde::de::Error::custom)? })
    };
    Option::<Vec<Value>>::deserialize(deserializer)?.into_iter().flatten().map(read).collect()
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "Report: Deserialize<'de> + Default")]
pub struct BindingStatus<Report = ClusterReport> {
    pub conditions: Conditions,
    #[serde(deserialize_with = "whole_number::optional")]
    pub scheduler_observed_generation: Option<i64>,
    pub scheduler_observing_affinity_name: Name,
    pub last_scheduled_time: Option<Time>,
    #[serde(deserialize_with = "null_as_default")]
    pub aggregated_status: Box<[Report]>,
}

impl Template {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub fn identity(&self) -> Identity {
        Identity::new(&self.api_version, &self.kind, self.key())
    }

    pub fn workload(&self) -> Option<Workload> {
        Workload::of(&self.identity().group, &self.kind)
    }

    /// Whether it is a workload that is updated in place, which a Job is not.
    pub fn keeps_running(&self) -> bool {
        self.workload().is_some_and(|workload| workload != Workload::Job)
    }

    pub fn is_deployment(&self) -> bool {
        self.api_version == "apps/v1" && self.kind == "Deployment"
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.key())
    }
}

pub fn rollout(key: Key) -> RolloutRef {
    let kind = if key.is_namespaced() { RolloutKind::KarmadaBinding } else { RolloutKind::KarmadaClusterBinding };
    RolloutRef { kind, key }
}

/// The key of the binding that Karmada makes for a template.
pub fn binding_of(kind: &str, template: &Key) -> Key {
    RolloutRef::karmada_binding(kind, template).key
}

impl Binding {
    pub fn kind(&self) -> Kind {
        super::binding_kind(&self.meta.key())
    }

    pub fn policy(&self) -> Option<Key> {
        super::parent(self.kind(), &self.meta)
    }

    /// The label that this binding's Works carry.
    pub fn id_label(&self) -> Option<(&'static str, &Name)> {
        let key = if self.meta.namespace.is_empty() { label::CLUSTER_BINDING_ID } else { label::BINDING_ID };
        Some((key, self.meta.labels.get(key)?))
    }

    /// Read from the applied-placement annotation, because the scheduler may not have seen `spec.placement` yet.
    pub fn division(&self) -> Option<Division> {
        let placement: Value = serde_json::from_str(self.meta.annotations.get(annotation::APPLIED_PLACEMENT)?).ok()?;
        placement.is_object().then(|| Division::of(&placement))
    }

    /// What `propagateDeps` brings along. Each has a binding with no policy.
    pub fn dependencies(&self) -> Vec<Template> {
        let listed =
            self.meta.annotations.get(annotation::DEPENDENCIES).and_then(|list| serde_json::from_str(list).ok());
        listed.unwrap_or_default()
    }

    /// The bindings that bring it along.
    pub fn dependents(&self) -> impl Iterator<Item = Key> {
        self.spec.required_by.iter().map(|dependent| Key::new(&dependent.namespace, &dependent.name))
    }

    /// Every cluster that should have a copy: the scheduled ones, then those of its dependents.
    pub fn targets(&self) -> Vec<&Name> {
        let mut names: Vec<_> = self.spec.clusters.iter().map(|share| &share.name).collect();
        for share in self.spec.required_by.iter().flat_map(|dependent| &dependent.clusters) {
            if !names.contains(&&share.name) {
                names.push(&share.name);
            }
        }
        names
    }

    /// The cluster's entries in `aggregatedStatus`, the latest first.
    pub fn reports<'a>(&'a self, cluster: &str) -> impl Iterator<Item = &'a ClusterReport> {
        self.status.aggregated_status.iter().rev().filter(move |report| report.cluster_name == cluster)
    }

    /// One counter of the cluster's status, from the latest entry that has it.
    pub fn figure<T>(&self, cluster: &str, pick: impl Fn(&WorkloadStatus) -> Option<T>) -> Option<T> {
        self.reports(cluster).find_map(|report| pick(report.status.as_ref()?))
    }

    /// A Job that is moved runs again on its new cluster, so it stays where it is.
    pub fn can_be_rebalanced(&self) -> bool {
        self.spec.placement.is_some() && self.spec.resource.kind != "Job"
    }

    /// Whether it has been asked to be scheduled afresh, and that has not happened yet.
    pub fn awaits_rescheduling(&self) -> bool {
        self.spec.reschedule_triggered_at.zip(self.status.last_scheduled_time).is_some_and(|(asked, last)| asked > last)
    }

    pub fn eviction_from(&self, cluster: &str) -> Option<&Eviction> {
        self.spec.graceful_eviction_tasks.iter().find(|task| task.from_cluster == cluster)
    }

    pub fn share(&self, cluster: &str) -> Option<&Share> {
        self.spec.clusters.iter().find(|share| share.name == cluster)
    }

    pub fn assigned(&self) -> i64 {
        self.spec.clusters.iter().map(|share| i64::from(share.replicas)).sum()
    }
}

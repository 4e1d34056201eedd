//! The manifest that a template becomes on one cluster.

use serde::Deserialize;
use serde_json::{Value, json};

use super::overriders::{self, Fidelity};
use crate::{
    api::{
        Identity, Key, Kind, Labels, Name, Record, join_api_version,
        karmada::{Closeness, Cluster, OverridePolicy, closest},
        manifest::{remove_fields, without_server_fields},
        whole_number,
    },
    state::State,
};

/// Where the kinds whose replicas Karmada divides by default keep them.
pub fn replicas_field(template: &Identity) -> Option<&'static str> {
    match (&*join_api_version(&template.group, &template.version), &*template.kind) {
        ("apps/v1", "Deployment" | "StatefulSet" | "ReplicaSet")
        | ("apps.kruise.io/v1alpha1", "CloneSet")
        | ("apps.kruise.io/v1beta1", "StatefulSet") => Some("replicas"),
        ("batch/v1", "Job") => Some("parallelism"),
        _ => None,
    }
}

pub fn replicas(template: &Value) -> Option<i32> {
    let field = replicas_field(&Identity::of(template))?;
    let replicas = whole_number::of(&template["spec"][field]).unwrap_or(1);
    // A Job runs no more pods at once than it has left to complete.
    let completions = if field == "parallelism" { whole_number::of(&template["spec"]["completions"]) } else { None };
    Some(replicas.min(completions.unwrap_or(replicas)))
}

/// A template, a Work's manifest or a member's object, without what Karmada and the API servers add or leave out.
pub fn comparable(kind: Kind, object: Value) -> Value {
    let ports = object["spec"].get("ports").filter(|_| kind == Kind::Service).cloned();
    let mut object = without_server_fields(kind, object);
    // Unlike its addresses, a Service's node ports are sent to the members.
    ports.into_iter().for_each(|ports| object["spec"]["ports"] = ports);
    remove_fields(&mut object, "/metadata", &["finalizers"]);
    for map in ["labels", "annotations"] {
        let Some(entries) = object["metadata"].get_mut(map).and_then(Value::as_object_mut) else { continue };
        entries.retain(|key, _| !key.contains("karmada.io/"));
        if entries.is_empty() {
            remove_fields(&mut object, "/metadata", &[map]);
        }
    }
    if kind == Kind::Job {
        remove_fields(&mut object, "/spec", &["ttlSecondsAfterFinished"]);
        remove_fields(&mut object, "/spec/template/metadata/labels", &["job-name", "batch.kubernetes.io/job-name"]);
    } else if object["type"] == "kubernetes.io/service-account-token" {
        remove_fields(&mut object, "", &["data"]);
    }
    object
}

/// The overrides that select a template, in the order in which they are applied.
pub struct Overrides<'a>(Vec<(&'a OverridePolicy, Value)>);

/// One rule that is for a cluster.
#[derive(PartialEq)]
pub struct Rule<'a> {
    pub policy: Key,
    pub overriders: &'a Value,
}

impl<'a> Overrides<'a> {
    /// They must have been read whole.
    pub fn of(state: &'a State, template: &Identity, labels: &Labels) -> Self {
        let own =
            state.table(Kind::KarmadaOverride).within(&template.namespace).filter(|_| !template.namespace.is_empty());
        let selecting = |record: &'a Record| {
            let policy = record.as_model::<OverridePolicy>()?;
            let selectors = &policy.spec.resource_selectors;
            let closeness =
                if selectors.is_empty() { Closeness::Everything } else { closest(selectors, template, labels)? };
            Some((closeness, &**policy, record))
        };
        let in_reach = state.table(Kind::KarmadaClusterOverride).records().chain(own);
        let mut found: Vec<_> = in_reach.filter_map(selecting).collect();
        found.sort_by_key(|(closeness, policy, _)| (!policy.meta.namespace.is_empty(), *closeness, &policy.meta.name));
        Self(
            found
                .into_iter()
                .map(|(_, policy, record)| (policy, record.body().unwrap_or_default()["spec"].take()))
                .collect(),
        )
    }

    pub fn policies(&self) -> impl Iterator<Item = &'a OverridePolicy> {
        self.0.iter().map(|(policy, _)| *policy)
    }

    pub fn rules_for(&self, name: &Name, cluster: Option<&Cluster>) -> Vec<Rule<'_>> {
        let mut rules = Vec::new();
        for (policy, spec) in &self.0 {
            for (position, rule) in policy.rules().iter().enumerate() {
                if rule.target_cluster.as_ref().is_none_or(|wanted| wanted.matches(name, cluster) == Some(true)) {
                    let overriders = &spec["overrideRules"].get(position).unwrap_or(spec)["overriders"];
                    rules.push(Rule { policy: policy.meta.key(), overriders });
                }
            }
        }
        rules
    }
}

pub fn labels_of(template: &Value) -> Labels {
    Labels::deserialize(&template["metadata"]["labels"]).unwrap_or_default()
}

/// `share` is the cluster's replicas, if the template has any. The error names the override that cannot be applied.
pub fn manifest(template: &Value, share: Option<i32>, rules: &[Rule]) -> Result<(Value, Fidelity), String> {
    let mut manifest = template.clone();
    if let Some((field, share)) = replicas_field(&Identity::of(template)).zip(share) {
        json_patch::merge(&mut manifest, &json!({"spec": {field: share}}));
    }
    let mut fidelity = Fidelity::Exact;
    for Rule { policy, overriders } in rules {
        let applied = overriders::apply(overriders, &mut manifest);
        let failure = |why| format!("The override {policy} fails on {}: {why}.", Identity::of(template).short());
        fidelity = fidelity.max(applied.map_err(failure)?);
    }
    Ok((manifest, fidelity))
}

//! The built-in estimator, which counts pods through each member's own API server.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::Value;

use super::Estimator;
use crate::{
    api::{Conditions, Kind, LabelSelector, Meta, Name, Query, Record, Time, karmada::Template},
    cluster::{Clock, Freshness, Reader},
};

pub struct Members {
    pub readers: BTreeMap<Name, Arc<dyn Reader>>,
    pub clock: Clock,
}

/// A Deployment, a ReplicaSet or a pod, as far as counting needs it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Object {
    metadata: Meta,
    spec: Spec,
    status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    selector: LabelSelector,
    template: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    phase: Name,
    conditions: Conditions,
}

impl Object {
    fn controls(&self, other: &Self) -> bool {
        other.metadata.controller().is_some_and(|owner| owner.uid == self.metadata.uid)
            && self.spec.selector.matches(&other.metadata.labels)
    }

    fn unhashed_template(&self) -> Value {
        let mut template = self.spec.template.clone();
        if let Some(labels) = template.pointer_mut("/metadata/labels").and_then(Value::as_object_mut) {
            labels.remove("pod-template-hash");
        }
        template
    }

    fn unschedulable_since(&self) -> Option<Time> {
        // A pod that has finished keeps its conditions, and has already been replaced.
        let is_finished = matches!(self.status.phase.as_str(), "Succeeded" | "Failed");
        if is_finished {
            return None;
        }
        let scheduled = self.status.conditions.get("PodScheduled")?;
        if scheduled.is_false() && scheduled.reason == "Unschedulable" { scheduled.last_transition_time } else { None }
    }
}

/// The ReplicaSet of the Deployment's present template. Of several, the oldest is the one in use.
pub(super) fn current_set<'a>(deployment: &Object, sets: &'a [Object]) -> Option<&'a Object> {
    let template = deployment.unhashed_template();
    sets.iter()
        .filter(|set| deployment.controls(set) && set.unhashed_template() == template)
        .min_by_key(|set| (set.metadata.creation_timestamp, &set.metadata.name))
}

pub(super) fn unschedulable(set: &Object, pods: &[Object], threshold: Duration, now: Time) -> i32 {
    let overdue = |since: Time| (now - since).to_std().is_ok_and(|waited| waited > threshold);
    let count = pods.iter().filter(|pod| set.controls(pod) && pod.unschedulable_since().is_some_and(overdue)).count();
    count.try_into().unwrap_or(i32::MAX)
}

/// The objects of a kind that have the labels that `owner` selects by.
async fn selected(member: &dyn Reader, kind: Kind, owner: &Object) -> Result<Vec<Object>, String> {
    let labels = owner.spec.selector.match_labels.iter();
    let query = labels.fold(Query::all(kind).within(&owner.metadata.namespace).full(), |query, (key, value)| {
        query.labelled(key, value)
    });
    let records = member.list(&query, Freshness::Consistent).await;
    let records = records.map_err(|failure| format!("cannot list {}: {failure}", kind.qualified()))?;
    let read = |record: &Record| {
        serde_json::from_str(record.json.as_deref().unwrap_or_default())
            .map_err(|_| format!("{kind} {} is unreadable", record.key()))
    };
    records.iter().map(read).collect()
}

impl Estimator for Members {
    fn name(&self) -> &'static str {
        "member"
    }

    fn covers(&self, cluster: &str) -> bool {
        self.readers.contains_key(cluster)
    }

    fn count<'a>(
        &'a self,
        cluster: &'a str,
        workload: &'a Template,
        threshold: Duration,
    ) -> BoxFuture<'a, Result<i32, String>> {
        Box::pin(async move {
            let member = &**self.readers.get(cluster).ok_or_else(|| format!("no kubeconfig is known for {cluster}"))?;
            let found = member.get(Kind::Deployment, &workload.key()).await;
            let found = found.map_err(|failure| format!("cannot read {workload}: {failure}"))?;
            let found = found.ok_or_else(|| format!("{workload} does not exist there"))?;
            let deployment = Object::deserialize(found).map_err(|_| format!("{workload} is unreadable"))?;
            let sets = selected(member, Kind::ReplicaSet, &deployment).await?;
            let Some(set) = current_set(&deployment, &sets) else { return Ok(0) };
            Ok(unschedulable(set, &selected(member, Kind::Pod, set).await?, threshold, self.clock.now()))
        })
    }
}

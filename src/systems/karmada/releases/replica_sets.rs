//! The earlier pod templates of a workload, which a member keeps in its ReplicaSets or ControllerRevisions.

use serde_json::{Value, json};

use crate::api::{
    Kind, Name, Query, Record, Time,
    karmada::{Template, annotation},
    whole_number,
};

const REVISION: &str = "deployment.kubernetes.io/revision";
const EARLIER_NUMBERS: &str = "deployment.kubernetes.io/revision-history";
const TEMPLATE_UID: &str = "resourcetemplate.karmada.io/uid";

pub struct PodRevision {
    pub number: u64,
    pub created: Option<Time>,
    /// The generation of the template that it was made from.
    pub generation: Name,
    /// `{"spec": {"template": ...}}`.
    pub manifest: Value,
    /// It is an earlier revision that has been made current again.
    pub is_reused: bool,
    pub has_ready_pods: bool,
}

/// `None` for a kind that keeps no revisions.
pub fn query(template: &Template) -> Option<Query> {
    let kind = match (&*template.api_version, &*template.kind) {
        ("apps/v1", "Deployment") => Kind::ReplicaSet,
        ("apps/v1", "StatefulSet" | "DaemonSet") => Kind::ControllerRevision,
        _ => return None,
    };
    Some(Query::all(kind).within(&template.namespace).full())
}

/// A context of the cluster's name can lead to some other cluster.
pub fn is_from(template: &Template, record: &Record) -> bool {
    record.meta().annotations.get(TEMPLATE_UID).is_none_or(|uid| *uid == template.uid)
}

/// Newest first. A controller copies its workload's annotations to each revision, which ties that to a generation.
pub fn of(template: &Template, records: &[Record]) -> Vec<PodRevision> {
    let is_own = |record: &&Record| {
        let meta = record.meta();
        let is_owned =
            meta.controller().is_some_and(|owner| owner.kind == template.kind && owner.name == template.name);
        is_owned && meta.namespace == template.namespace && is_from(template, record)
    };
    let revision = |record: &Record| {
        let meta = record.meta();
        let mut body = record.body()?;
        let annotations = body["metadata"]["annotations"].take();
        let has_ready_pods = whole_number::of::<i64>(&body["status"]["readyReplicas"]) > Some(0);
        let (number, pods) = match record.kind {
            Kind::ControllerRevision => {
                (whole_number::of(&body["revision"])?, body.pointer_mut("/data/spec/template")?)
            }
            _ => (annotations[REVISION].as_str()?.parse().ok()?, body.pointer_mut("/spec/template")?),
        };
        json_patch::merge(pods, &json!({"$patch": null, "metadata": {"labels": {"pod-template-hash": null}}}));
        Some(PodRevision {
            number,
            created: meta.creation_timestamp,
            generation: meta.annotations.get(annotation::TEMPLATE_GENERATION).unwrap_or(&meta.name).clone(),
            manifest: json!({"spec": {"template": pods}}),
            is_reused: annotations[EARLIER_NUMBERS].is_string(),
            has_ready_pods,
        })
    };
    let mut kept: Vec<_> = records.iter().filter(is_own).filter_map(revision).collect();
    kept.sort_by_key(|kept| std::cmp::Reverse(kept.number));
    if let [current, earlier @ ..] = &mut kept[..] {
        current.is_reused |= earlier.iter().any(|other| other.created > current.created);
    }
    kept
}

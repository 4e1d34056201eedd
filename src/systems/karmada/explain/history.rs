//! A workload's revisions. Karmada keeps only the latest, and each member keeps earlier ones.

use serde_json::{Value, json};

use super::analysis::Analysis;
use crate::{
    api::{Kind, Name, Problem, Query, Record, karmada::annotation, whole_number},
    rollout::history::{KeptRevision, MemberHistory},
    state::karmada::Family,
};

const REVISION: &str = "deployment.kubernetes.io/revision";
const EARLIER_NUMBERS: &str = "deployment.kubernetes.io/revision-history";
const TEMPLATE_UID: &str = "resourcetemplate.karmada.io/uid";

fn manifest(api_version: &str, kind: &str, key: impl serde::Serialize, spec: Value) -> Option<Vec<Value>> {
    Some(vec![json!({"apiVersion": api_version, "kind": kind, "metadata": key, "spec": spec})])
}

pub fn of_template(template: &Record) -> Option<KeptRevision> {
    let (meta, kind) = (template.meta(), template.kind);
    Some(KeptRevision {
        revision: meta.generation.unsigned_abs(),
        current: true,
        created: meta.last_change(),
        id: meta.generation.to_string().into(),
        manifests: manifest(&kind.api_version(), kind.name(), meta.key(), template.body()?["spec"].take()),
        ..KeptRevision::default()
    })
}

pub fn whereabouts(analysis: &Analysis) -> Result<MemberHistory, Problem> {
    let (rollout, template) = (analysis.rollout, &analysis.binding.spec.resource);
    let by_hand = |cause: String| Problem::new(cause, "apply the earlier template from your source control");
    let kind = match (&*template.api_version, &*template.kind) {
        ("apps/v1", "Deployment") => Kind::discovered("apps", "v1", "ReplicaSet", "replicasets", true),
        ("apps/v1", "StatefulSet" | "DaemonSet") => Kind::ControllerRevision,
        (_, other) => {
            return Err(by_hand(format!("neither Karmada nor its members keep the earlier versions of a {other}")));
        }
    };
    let mut clusters = analysis.names(|copy| copy.is_updated());
    if clusters.is_empty() {
        return Err(by_hand(format!(
            "no member has the latest template of {rollout} yet, so none can show what it changed"
        )));
    }
    let overrides = analysis.family.overrides();
    let is_overridden = |name: &Name| {
        let mut targets = overrides.iter().flat_map(|policy| policy.rules()).map(|rule| rule.target_cluster.as_ref());
        targets.any(|target| {
            target.is_none_or(|target| target.matches(name, analysis.family.cluster(name)) != Some(false))
        })
    };
    clusters.sort_by_cached_key(is_overridden);
    Ok(MemberHistory { clusters, query: Query::all(kind).within(&template.namespace).full() })
}

/// A controller copies its workload's annotations to each revision, which ties that to a generation of the template.
pub fn of_member(family: &Family, records: &[Record]) -> Vec<KeptRevision> {
    let template = &family.binding.spec.resource;
    let is_own = |record: &&Record| {
        let meta = record.meta();
        // A context of the cluster's name can lead to some other cluster.
        meta.annotations.get(TEMPLATE_UID).is_none_or(|uid| *uid == template.uid)
            && meta.controller().is_some_and(|owner| owner.kind == template.kind && owner.name == template.name)
    };
    let revision = |record: &Record| {
        let (meta, mut body) = (record.meta(), record.body()?);
        let annotations = body["metadata"]["annotations"].take();
        let (revision, pods) = match record.kind {
            Kind::ControllerRevision => {
                (whole_number::of(&body["revision"])?, body.pointer_mut("/data/spec/template")?)
            }
            _ => (annotations[REVISION].as_str()?.parse().ok()?, body.pointer_mut("/spec/template")?),
        };
        json_patch::merge(pods, &json!({"$patch": null, "metadata": {"labels": {"pod-template-hash": null}}}));
        Some(KeptRevision {
            revision,
            created: meta.creation_timestamp,
            id: meta.annotations.get(annotation::TEMPLATE_GENERATION).unwrap_or(&meta.name).clone(),
            manifests: manifest(&template.api_version, &template.kind, template.key(), json!({"template": pods})),
            is_reused: annotations[EARLIER_NUMBERS].is_string(),
            ..KeptRevision::default()
        })
    };
    let mut kept: Vec<_> = records.iter().filter(is_own).filter_map(revision).collect();
    kept.sort_by_key(|kept| kept.revision);
    if let [earlier @ .., current] = &mut kept[..] {
        current.current = true;
        current.is_reused |= earlier.iter().any(|other| other.created > current.created);
    }
    kept
}

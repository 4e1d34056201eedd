//! A set's ControllerRevisions as a history, and going back to one. Raising the partition undoes nothing.

use serde_json::{Value, json};

use super::pages::shown;
use crate::{
    api::{Identity, Kind, Problem, Query, Record, RolloutRef, Write, kruise::Revision, secrets},
    rollout::{
        Proposal,
        history::{KeptRevision, Undoing, gitops_note, gitops_tool},
    },
    state::kruise::Family,
    systems::kruise::decide::{Revisions, json::difference},
};

pub fn revisions(rollout: &RolloutRef) -> Query {
    Query::all(Kind::ControllerRevision).within(&rollout.key.namespace).full()
}

pub fn whole_set(rollout: &RolloutRef) -> Query {
    Query::one(Kind::CloneSet, &rollout.key).full()
}

fn template<'a>(mut records: impl Iterator<Item = &'a Record>, revision: &Revision) -> Option<Value> {
    let body = records.find(|record| record.meta().name == revision.meta.name)?.body()?;
    let mut template = body.pointer("/data/spec/template")?.clone();
    template.as_object_mut()?.remove("$patch");
    Some(template)
}

/// The manifests are for showing: their env values are masked.
pub fn kept(family: &Family, records: &[Record]) -> Vec<KeptRevision> {
    let (update, meta) = (Revisions::of(family).update, &family.set.meta);
    let current = family.revisions.iter().find(|revision| revision.meta.name == update);
    let current_template = current.and_then(|current| template(records.iter(), current)).unwrap_or_default();
    let manifest = |template: Value| {
        let spec = json!({"template": shown(&template, &current_template)});
        vec![
            json!({"apiVersion": Kind::CloneSet.api_version(), "kind": "CloneSet", "metadata": meta.key(), "spec": spec}),
        ]
    };
    let kept = family.revisions.iter().map(|revision| KeptRevision {
        revision: revision.number.unsigned_abs(),
        current: revision.meta.name == update,
        created: revision.meta.creation_timestamp,
        id: revision.hash().into(),
        manifests: template(records.iter(), revision).map(manifest),
        // Kruise gives a template that comes back its old ControllerRevision, under a new number.
        is_reused: family.revisions.iter().any(|other| {
            other.number < revision.number && other.meta.creation_timestamp > revision.meta.creation_timestamp
        }),
        ..KeptRevision::default()
    });
    kept.collect()
}

pub fn undo(family: &Family, undoing: &Undoing) -> Result<Proposal, Problem> {
    let (set, rollout, to) = (family.set, family.set.reference(), undoing.to.revision);
    let records = |query| family.state.evidence.get(&query).into_iter().flat_map(|table| table.records());
    let revision = family.revisions.iter().find(|revision| undoing.to.id == revision.hash());
    let (live, old) = (
        records(whole_set(&rollout)).next().and_then(Record::body),
        revision.and_then(|revision| template(records(revisions(&rollout)), revision)),
    );
    let (Some(live), Some(old)) = (live, old.filter(|old| !old.to_string().contains(secrets::MASK))) else {
        return Err(Problem::new(
            format!("the template of revision {to} cannot be read"),
            "try again, against the cluster itself",
        ));
    };
    let mut proposal = Proposal::new(Kind::CloneSet, &set.meta, format!("Take {rollout} back to revision {to}"));
    let patch = difference(&live["spec"]["template"], &old);
    if !patch.is_empty() {
        proposal.writes.push(Write {
            is_private: true,
            ..set.patch(json!({"spec": {"template": patch}}), "restore its template")
        });
    }
    proposal.differences = undoing.from.differences(undoing.to);
    proposal.notes.extend(gitops_tool(&live).map(|tool| gitops_note(tool, &Identity::of(&live).short())));
    if set.settings.paused || !set.settings.partition.is_zero() {
        proposal
            .notes
            .push("Its pause or its partition stays, and can keep pods on the revision that is taken back.".to_owned());
    }
    Ok(proposal)
}

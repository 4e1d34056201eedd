//! Turns a decision into writes. Only the objects that are written have their JSON parsed.

mod instances;

use std::{cell::OnceCell, collections::HashMap};

use serde_json::{Value, json};

use super::{Decision, Inputs, Step, events, json::difference, pod_edits, status};
use crate::{
    api::{
        Key, Kind, Meta, Name, Write,
        kruise::{Pod, hash_of, label, revision_data},
    },
    rollout::Plan,
    state::kruise::Family,
};

/// What the bodies of writes are made from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Bodies {
    /// Whole objects, for writes that will be sent.
    Whole,
    /// Summaries, for writes that are only shown. They hold nothing of a pod's spec but its images.
    Outlined,
}

struct WriteBuilder<'a> {
    family: &'a Family<'a>,
    inputs: &'a Inputs<'a>,
    bodies: Bodies,
    random: fastrand::Rng,
    /// Each pod as the writes so far leave it.
    pods: HashMap<Name, Value>,
    /// By revision hash.
    templates: HashMap<Name, Value>,
    claims: OnceCell<Vec<(&'a Name, &'a Meta)>>,
    writes: Vec<Write>,
    events: Vec<Write>,
}

pub fn writes(family: &Family, inputs: &Inputs, decision: &Decision, bodies: Bodies, seed: u64) -> Plan {
    let random = fastrand::Rng::with_seed(seed);
    let mut builder = WriteBuilder {
        family,
        inputs,
        bodies,
        random,
        pods: HashMap::new(),
        templates: HashMap::new(),
        claims: OnceCell::new(),
        writes: Vec::new(),
        events: Vec::new(),
    };
    let status = status::wanted(inputs, decision);
    let recheck = decision.recheck.into_iter().chain(status::deadline(inputs, &status)).min();
    let mut report = Vec::from_iter(status::write(inputs, &status));
    if let Some(write) = prune_pods_to_delete(family) {
        report.push(if report.is_empty() { write } else { write.after_previous() });
    }
    if let Err(missing) = builder.add_all(decision, report) {
        return Plan { blocked: Some(missing), ..Plan::default() };
    }
    Plan { writes: builder.writes, recheck, blocked: decision.error.clone() }
}

fn prune_pods_to_delete(family: &Family) -> Option<Write> {
    let set = family.set;
    let exists = |name: &&Name| family.active.binary_search_by(|pod| pod.meta.name.cmp(name)).is_ok();
    let left: Vec<_> = set.pods_to_delete.iter().filter(exists).collect();
    (left.len() < set.pods_to_delete.len()).then(|| {
        let left = Some(left).filter(|left| !left.is_empty());
        set.patch(json!({"spec": {"scaleStrategy": {"podsToDelete": left}}}), "podsToDelete names pods that are gone")
    })
}

impl WriteBuilder<'_> {
    fn add_all(&mut self, decision: &Decision, report: Vec<Write>) -> Result<(), String> {
        let deleting = self.family.set.meta.is_deleting();
        if !deleting {
            self.store_revision()?;
            self.delete_orphaned_claims();
        }
        // Pod writes can be refused pass after pass, by a quota for one, and the status must not wait for them.
        self.writes.extend(report);
        self.create_pods(&decision.steps)?;
        decision.steps.iter().try_for_each(|step| self.add_step(step))?;
        for revision in self.inputs.revisions.expired(self.family) {
            let reason = "it is unused and beyond revisionHistoryLimit";
            self.writes.push(Write::delete(Kind::ControllerRevision, &revision.meta, reason));
        }
        if self.bodies == Bodies::Whole {
            self.writes.append(&mut self.events);
        }
        Ok(())
    }

    fn full_object(&self, kind: Kind, key: &Key) -> Result<Value, String> {
        self.family
            .state
            .record(kind, key)
            .and_then(|record| record.body())
            .ok_or_else(|| format!("{kind} {key} has not been read in full"))
    }

    fn set_body(&self) -> Result<Value, String> {
        let set = self.family.set;
        match self.bodies {
            Bodies::Whole => self.full_object(Kind::CloneSet, &set.meta.key()),
            Bodies::Outlined => Ok(json!({"spec": {"template": set.template.outline()}})),
        }
    }

    /// A revision's template. One that is not stored yet has the set's.
    fn template(&mut self, hash: &str) -> Result<Value, String> {
        if let Some(known) = self.templates.get(hash) {
            return Ok(known.clone());
        }
        let stored =
            self.inputs.revisions.with_hash(hash).and_then(|revision| Some((revision, revision.template.as_ref()?)));
        let template = match (stored, self.bodies) {
            (Some((revision, _)), Bodies::Whole) => {
                self.full_object(Kind::ControllerRevision, &revision.meta.key())?["data"]["spec"]["template"].clone()
            }
            (Some((_, template)), Bodies::Outlined) => template.outline(),
            (None, _) => self.set_body()?["spec"]["template"].clone(),
        };
        self.templates.insert(hash.into(), template.clone());
        Ok(template)
    }

    fn owner(&self) -> Value {
        let set = self.family.set;
        json!([{"apiVersion": set.version.api_version(), "kind": "CloneSet", "name": set.meta.name, "uid": set.meta.uid, "controller": true, "blockOwnerDeletion": true}])
    }

    fn store_revision(&mut self) -> Result<(), String> {
        let set = self.family.set;
        let revisions = &self.inputs.revisions;
        let Some(number) = revisions.new_number() else { return Ok(()) };
        if let Some(stored) = revisions.stored {
            let reason = "the template has gone back to this revision";
            self.writes.push(Write::patch(Kind::ControllerRevision, &stored.meta, json!({"revision": number}), reason));
        } else if revisions.is_pending {
            let body = self.set_body()?;
            let mut annotations = body["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
            annotations.retain(|key, _| !key.starts_with("rollscope/") && !key.contains("last-applied"));
            let metadata =
                json!({"labels": set.template.labels, "annotations": annotations, "ownerReferences": self.owner()});
            let mut revision =
                json!({"metadata": metadata, "revision": number, "data": revision_data(&body["spec"]["template"])});
            pod_edits::set_label(&mut revision, label::REVISION_HASH, hash_of(&revisions.update));
            let key = set.meta.key().sibling(&revisions.update);
            self.writes.push(Write::create(Kind::ControllerRevision, key, revision, "no revision holds this template"));
        }
        Ok(())
    }

    fn add_step(&mut self, step: &Step) -> Result<(), String> {
        let inputs = self.inputs;
        let target = &inputs.revisions.update;
        match *step {
            Step::Create { .. } => Ok(()),
            Step::Delete(pod, why) => {
                self.delete_pod(pod, why);
                Ok(())
            }
            Step::Enter(pod, state) => self
                .edit(pod, format!("move it to {}", state.word()), |body| pod_edits::enter(body, pod, state, inputs)),
            Step::OpenGate(pod, gate) => self.edit(pod, format!("open its readiness gate {gate}"), |body| {
                pod_edits::set_condition(body, gate, true, json!({}), inputs.now)
            }),
            Step::DropGrace(pod) => {
                self.edit(pod, "its grace period is for another revision", |body| pod_edits::drop_grace(body, pod))
            }
            Step::EndGrace(pod) => self.edit(pod, "its grace period is over", |body| pod_edits::end_grace(body, pod)),
            Step::NextBatch(pod) => self.edit(pod, "update its containers of the next launch priority", |body| {
                pod_edits::next_batch(body, pod)
            }),
            Step::Recreate(pod, ref why) => {
                self.event(
                    "SuccessfulUpdatePodReCreate",
                    format!("marked pod {} to be recreated at revision {target}", pod.meta.name),
                );
                self.edit(pod, format!("recreate it at {target}: {why}"), |body| {
                    pod_edits::set_label(body, label::DELETE, "true")
                })
            }
            Step::UpdateInPlace(pod) => {
                let old = self.template(&pod.revision)?;
                let new = self.template(&inputs.revisions.update_hash)?;
                self.event(
                    "SuccessfulUpdatePodInPlace",
                    format!("updated pod {} in place to revision {target}", pod.meta.name),
                );
                let templates = inputs
                    .revisions
                    .with_hash(&pod.revision)
                    .and_then(|own| own.template.as_ref())
                    .zip(inputs.revisions.target);
                let images =
                    templates.into_iter().flat_map(|(old, new)| old.image_changes(new)).map(|(_, _, new)| &new.image);
                let images = crate::api::text::some_of(images, 2);
                let what = if images.is_empty() { format!("revision {target}") } else { format!("image {images}") };
                self.edit(pod, format!("update it in place to {what}"), |body| {
                    pod_edits::begin(body, pod, &old, &new, inputs)
                })
            }
        }
    }

    /// Conditions are written first, so that a pod is out of service before anything in it changes.
    fn edit(&mut self, pod: &Pod, reason: impl Into<String>, change: impl FnOnce(&mut Value)) -> Result<(), String> {
        let mut written = self.pods.contains_key(&pod.meta.name);
        let before = match (self.pods.remove(&pod.meta.name), self.bodies) {
            (Some(draft), _) => draft,
            (None, Bodies::Whole) => self.full_object(Kind::Pod, &pod.meta.key())?,
            (None, Bodies::Outlined) => pod.outline(),
        };
        let mut after = before.clone();
        change(&mut after);
        let mut patch = difference(&before, &after);
        let reason = reason.into();
        let status = patch.remove("status").map(|status| Write::patch_status(Kind::Pod, &pod.meta, status, &reason));
        let rest = (!patch.is_empty()).then(|| Write::patch(Kind::Pod, &pod.meta, patch.into(), reason));
        for write in status.into_iter().chain(rest) {
            self.writes.push(if written { write.after_previous() } else { write });
            written = true;
        }
        if written {
            self.pods.insert(pod.meta.name.clone(), after);
        }
        Ok(())
    }

    fn event(&mut self, reason: &str, message: String) {
        self.events.push(events::about(self.family.set, reason, message, self.inputs.now, self.random.u64(..)));
    }
}

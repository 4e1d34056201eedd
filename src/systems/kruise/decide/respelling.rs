//! Keeps a set's template and its update revision spelt alike.
//!
//! Kruise's webhook fills in a template's defaults, and Kruise compares revisions byte for byte. While it is away,
//! applying the manifest again strips those defaults. That is no change to us, but on its return Kruise would make a new
//! revision and recreate every pod.

use serde_json::{Value, json};

use super::{
    Revisions,
    json::{difference, items},
};
use crate::{
    api::{
        Kind, Write,
        kruise::{CloneSet, Revision, revision_data},
    },
    state::kruise::Family,
};

/// The writes that must come before the rest of a pass. There are none if the two are spelt alike.
pub fn writes(family: &Family, revisions: &Revisions) -> Option<Vec<Write>> {
    respell(family, revisions).or_else(|| Some(vec![give_up_template(family)?]))
}

fn respell(family: &Family, revisions: &Revisions) -> Option<Vec<Write>> {
    let set = family.set;
    let model = model(set, revisions)?;
    let body = family.state.record(Kind::CloneSet, &set.meta.key())?.body()?;
    let stored = family.state.record(Kind::ControllerRevision, &model.meta.key())?.body()?;
    let written = encoded(&body["spec"]["template"]);
    let mut wanted = encoded(&stored["data"]["spec"]["template"]);
    if revisions.stored.is_none() {
        take_in_place_changes(&mut wanted, &written)?;
    }
    if written == wanted {
        return None;
    }
    if only_adds_to(&wanted, &written) && !is_overwritten(set) {
        return Some(vec![restore_defaults(set, &body, &wanted)]);
    }
    // The status must name the revision first, so that a pass which finds it gone makes it again under that name.
    let is_reported = set.is_observed() && set.status.update_revision == model.meta.name;
    (revisions.stored.is_some() && is_reported).then(|| respell_revision(model, &stored, &body))
}

/// The revision that the template differs from in spelling: the update revision, or the one before a new revision that
/// can be reached in place. Kruise would recreate the pods that have not made that update yet.
fn model<'a>(set: &CloneSet, revisions: &Revisions<'a>) -> Option<&'a Revision> {
    if set.meta.is_deleting() {
        return None;
    }
    if let Some(stored) = revisions.stored {
        let template = stored.template.as_ref()?;
        let is_respelt = !template.has_revision_data_of(&set.template) && template.means_the_same(&set.template);
        return is_respelt.then_some(stored);
    }
    let previous = *revisions.all.last()?;
    let template = previous.template.as_ref()?;
    let is_respelt = !template.is_encoded_like(&set.template) && template.in_place_blocker(&set.template).is_none();
    is_respelt.then_some(previous)
}

/// A template as Kruise reads it. Nulls are left out, since a merge patch cannot write one.
fn encoded(template: &Value) -> Value {
    let mut template = revision_data(template)["spec"]["template"].take();
    template["$patch"] = Value::Null;
    drop_nulls(&mut template);
    template
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

fn take_in_place_changes(template: &mut Value, from: &Value) -> Option<()> {
    template["metadata"] = from["metadata"].clone();
    let containers = template.pointer_mut("/spec/containers")?.as_array_mut()?;
    for (container, new) in containers.iter_mut().zip(items(&from["spec"]["containers"])) {
        *container.get_mut("image")? = new["image"].clone();
    }
    Some(())
}

/// Whether `wanted` keeps every value that the user wrote. Go leaves out an empty one, so that may go.
fn only_adds_to(wanted: &Value, written: &Value) -> bool {
    match (wanted, written) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(name, field)| only_adds_to(&wanted[name], field))
        }
        (Value::Array(wanted), Value::Array(written)) => {
            wanted.len() == written.len()
                && wanted.iter().zip(written).all(|(wanted, written)| only_adds_to(wanted, written))
        }
        (Value::Null, written) => *written == "" || *written == 0 || *written == false,
        _ => wanted == written,
    }
}

/// Karmada and KubeFleet would undo an edit of a set that they placed, as often as we made it.
fn is_overwritten(set: &CloneSet) -> bool {
    set.is_propagated() || set.meta.owner_references.iter().any(|owner| owner.kind == Kind::AppliedWork.name())
}

fn patch(set: &CloneSet, patch: Value, reason: &str) -> Write {
    Write { version: Some(set.version.word()), ..Write::patch(Kind::CloneSet, &set.meta, patch, reason) }
}

/// Does what the webhook would have done.
fn restore_defaults(set: &CloneSet, body: &Value, wanted: &Value) -> Write {
    let template = json!({"spec": {"template": difference(&body["spec"]["template"], wanted)}});
    let restore = patch(set, template, "put back the template's defaults, or Kruise would recreate every pod");
    Write { is_private: true, ..restore }
}

/// Restoring the defaults makes us the manager of the containers, and the next server-side apply would conflict with
/// that. It is an edit too, so the set is not observed until this has been done.
fn give_up_template(family: &Family) -> Option<Write> {
    let set = family.set;
    if set.is_observed() {
        return None;
    }
    let body = family.state.record(Kind::CloneSet, &set.meta.key())?.body()?;
    let mut managers = items(&body["metadata"]["managedFields"]).to_vec();
    if !managers.iter().any(|entry| entry["operation"] == "Apply") {
        return None;
    }
    let mut ours = managers.iter_mut().filter(|entry| entry["manager"] == "rollscope");
    ours.find_map(|entry| entry.pointer_mut("/fieldsV1/f:spec")?.as_object_mut()?.remove("f:template"))?;
    Some(patch(set, json!({"metadata": {"managedFields": managers}}), "leave the template to whoever applies it"))
}

/// A revision's data cannot be edited. Pods know their revision by name, so one of the same name moves none of them.
fn respell_revision(revision: &Revision, stored: &Value, body: &Value) -> Vec<Write> {
    const REASON: &str = "spell the revision as the template is spelt, or Kruise would recreate every pod";
    let old = &stored["metadata"];
    let metadata =
        json!({"labels": old["labels"], "annotations": old["annotations"], "ownerReferences": old["ownerReferences"]});
    let new =
        json!({"metadata": metadata, "revision": revision.number, "data": revision_data(&body["spec"]["template"])});
    vec![
        Write::delete(Kind::ControllerRevision, &revision.meta, REASON),
        Write::create(Kind::ControllerRevision, revision.meta.key(), new, REASON),
    ]
}

//! A set's revisions: their versions, their history, and the change between two.

use serde_json::{Value, json};

use super::{analysis::Analysis, targets};
use crate::{
    api::{
        Key, Kind, Name, Query,
        kruise::{Revision, Template, revision_data},
        kubefleet::Identity,
        secrets,
    },
    page::{Line, Page, Tone, yaml},
    rollout::{ManifestChange, Part, RevisionContents, Versions, wording},
    state::{Gap, Table, kruise::Family},
    systems::kruise::decide::{How, Revisions},
};

pub fn needs(family: &Family, part: &Part) -> Vec<Query> {
    let Part::Changes(subject) = part else { return Vec::new() };
    let revisions = Revisions::of(family);
    let old = old_revision(family, &revisions, subject.as_ref());
    old.into_iter()
        .flat_map(|old| sides(family, &revisions, old))
        .map(|(kind, key)| Query::one(kind, &key).full())
        .collect()
}

/// `subject` names a pod or a revision. When it has nothing older to show, the revision before the latest.
fn old_revision<'a>(family: &Family<'a>, revisions: &Revisions<'a>, subject: Option<&Name>) -> Option<&'a Revision> {
    let mut older = revisions.all.iter().copied().filter(|revision| revision.meta.name != revisions.update);
    let pod = subject.and_then(|name| super::pod::find(family, name));
    let chosen = older.clone().find(|revision| match (pod, subject) {
        (Some(pod), _) => pod.revision == revision.hash(),
        (None, Some(name)) => revision.meta.name == *name,
        (None, None) => family.active.iter().any(|pod| pod.revision == revision.hash()),
    });
    let lost_its_revision = pod.is_some_and(|pod| pod.revision != revisions.update_hash);
    chosen.or_else(|| older.next_back().filter(|_| !lost_its_revision))
}

/// The objects that hold the old template and the new.
fn sides(family: &Family, revisions: &Revisions, old: &Revision) -> [(Kind, Key); 2] {
    let stored = |revision: &Revision| (Kind::ControllerRevision, revision.meta.key());
    [stored(old), revisions.stored.map_or((Kind::CloneSet, family.set.meta.key()), stored)]
}

pub fn changes(analysis: &Analysis, subject: Option<&Name>, opened: &[&Table]) -> Page {
    let family = analysis.family;
    let revisions = &analysis.inputs.revisions;
    let Some(old) = old_revision(family, revisions, subject) else {
        return without_revisions(analysis, "Template changes", "  There is no earlier revision to compare with.");
    };
    let mut page =
        Page::titled(Line::of(Tone::Strong, format!("Template changes, {} → {}", old.hash(), revisions.update_hash)));
    page.head.push(Line::faint(format!(
        "update: {}",
        targets::how_words(&How::from_revision(old.hash(), &analysis.inputs), analysis.set.policy)
    )));
    page.object = Some((Kind::ControllerRevision, old.meta.key()));
    let templates = sides(family, revisions, old).into_iter().enumerate().map(|(side, (kind, key))| {
        let body = opened.get(side).ok_or(Gap::Loading(kind))?.find(kind, &key)?.body().unwrap_or_default();
        let template =
            if kind == Kind::CloneSet { &body["spec"]["template"] } else { &body["data"]["spec"]["template"] };
        Ok(revision_data(template)["spec"]["template"].take())
    });
    match templates.collect::<Result<Vec<Value>, Gap>>().as_deref() {
        Ok([before, after]) => yaml::diff(&mut page, Some(&shown(before, before)), Some(&shown(after, before))),
        Ok(_) => {}
        Err(gap) => wording::gap::add(&mut page, gap),
    }
    page
}

/// Env values are often credentials, so a diff tells only which of them differ from `old`.
pub fn shown(template: &Value, old: &Value) -> Value {
    let mut shown = template.clone();
    json_patch::merge(&mut shown, &serde_json::json!({"$patch": null, "metadata": {"creationTimestamp": null}}));
    let named = |list: &Value, name: &Value| {
        list.as_array().into_iter().flatten().find(|item| item["name"] == *name).cloned().unwrap_or_default()
    };
    for list in ["containers", "initContainers"] {
        for container in shown.pointer_mut(&format!("/spec/{list}")).and_then(Value::as_array_mut).into_iter().flatten()
        {
            let old_container = named(&old["spec"][list], &container["name"]);
            for variable in container.get_mut("env").and_then(Value::as_array_mut).into_iter().flatten() {
                let was = named(&old_container["env"], &variable["name"]);
                if let Some(value) = variable.get_mut("value") {
                    *value =
                        if was.is_null() || was["value"] == *value { secrets::MASK } else { secrets::CHANGED }.into();
                }
            }
        }
    }
    shown
}

fn without_revisions(analysis: &Analysis, title: &str, otherwise: &str) -> Page {
    let mut page = Page::titled(Line::of(Tone::Strong, title));
    match analysis.family.state.feed(Kind::ControllerRevision).gap(Kind::ControllerRevision) {
        Some(gap) => wording::gap::add(&mut page, &gap),
        None => page.text(Tone::Faint, otherwise),
    }
    page
}

/// The latest revision and those in use, or with only the latest in use, that and the one before.
pub fn versions(family: &Family) -> Versions {
    let revisions = Revisions::of(family);
    let contents = |hash: &str, stored: Option<&Revision>, template: Option<&Template>| RevisionContents {
        revision: hash.into(),
        created: stored.and_then(|stored| stored.meta.creation_timestamp),
        manifests: template.map(|template| {
            vec![
                json!({"kind": "CloneSet", "metadata": {"name": family.set.meta.name}, "template": template.outline()}),
            ]
        }),
    };
    let older = revisions.all.iter().rev().filter(|revision| revision.meta.name != revisions.update);
    let mut in_use: Vec<_> =
        older.clone().filter(|revision| family.active.iter().any(|pod| pod.revision == revision.hash())).collect();
    in_use.extend(older.take(usize::from(in_use.is_empty())));
    let older =
        in_use.into_iter().map(|revision| contents(revision.hash(), Some(revision), revision.template.as_ref()));
    let all: Vec<_> =
        [contents(&revisions.update_hash, revisions.stored, revisions.target)].into_iter().chain(older).collect();
    let mut versions = Versions::new("revision", &all);
    // An outline has only the images and the labels, so anything else that changes is added by name.
    let oldest = all.last().and_then(|oldest| revisions.with_hash(&oldest.revision)?.template.as_ref());
    if let Some((changes, blocker)) =
        versions.changes.as_mut().zip(oldest.zip(revisions.target).and_then(|(old, new)| old.in_place_blocker(new)))
    {
        changes.push(ManifestChange::Changed(
            Identity { kind: "CloneSet".into(), name: family.set.meta.name.clone(), ..Identity::default() },
            vec![blocker],
        ));
    }
    versions
}

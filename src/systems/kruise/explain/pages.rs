//! The pages inside a set: one pod, the change to the template, and the revisions so far.

use serde_json::Value;

use super::{analysis::Analysis, targets, undo::undo_command};
use crate::{
    api::{
        Key, Kind, Name, Query, RolloutRef,
        kruise::{Container, Pod, Revision, revision_data},
        secrets, text, time,
    },
    page::{Line, Link, Page, Part, Tone, parts, yaml},
    rollout::{TargetState, wording},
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

pub fn page(analysis: &Analysis, rollout: &RolloutRef, part: &Part, opened: &[&Table]) -> Page {
    match part {
        Part::Target(name) => pod(analysis, rollout, name),
        Part::Changes(subject) => changes(analysis, subject.as_ref(), opened),
        Part::History => history(analysis, rollout),
        Part::Work(_) | Part::Manifest(..) => Page::titled(Line::faint("a CloneSet has no Works")),
    }
}

fn find_pod<'a>(family: &Family<'a>, name: &Name) -> Option<&'a Pod> {
    family.active.iter().chain(&family.inactive).copied().find(|pod| pod.meta.name == *name)
}

fn pod(analysis: &Analysis, rollout: &RolloutRef, name: &Name) -> Page {
    let mut page = Page::titled(Line::of(Tone::Strong, format!("Pod {name}")));
    let Some(pod) = find_pod(analysis.family, name) else {
        page.text(Tone::Faint, "  It has been deleted.");
        return page;
    };
    page.object = Some((Kind::Pod, pod.meta.key()));
    let (target, now) = (targets::target(analysis, pod, None), analysis.now);
    let state = match target.state {
        TargetState::Ready => Line::of(Tone::Good, &target.detail),
        TargetState::Failed => Line::of(Tone::Bad, &target.detail),
        TargetState::Waiting { until, .. } => {
            Line::of(Tone::Busy, format!("{}, {} left", target.detail, time::countdown(until, now)))
        }
        _ => Line::of(Tone::Busy, &target.detail),
    };
    let mut fact = |name: &str, value: Line| page.cells(vec![Line::faint(name), value]);
    fact("state", state.and(Tone::Plain, "  ").then(parts::age(target.since, now)));
    fact("node", if pod.node.is_empty() { Line::faint("none yet") } else { Line::plain(&pod.node) });
    if let Some(state) = pod.lifecycle {
        fact("lifecycle", Line::plain(format!("{}  ", state.word())).then(parts::age(pod.lifecycle_since(), now)));
    }
    if let Some(place) = analysis.decision.waiting.iter().position(|waiting| waiting.meta.name == *name) {
        let how = targets::how_words(&How::from_revision(&pod.revision, &analysis.inputs), analysis.set.policy);
        fact(
            "update",
            Line::plain(format!("number {} of {} in line, {how}", place + 1, analysis.decision.waiting.len())),
        );
    }
    let versus = if target.updated {
        ", the latest".to_owned()
    } else {
        format!(" → {}", analysis.inputs.revisions.update_hash)
    };
    page.link(
        Link::Within(rollout.clone(), Part::Changes(Some(name.clone()))),
        vec![Line::faint("revision"), Line::plain(format!("{}{versus}", pod.revision))],
    );
    page.heading("Containers");
    page.columns(&["NAME", "IMAGE", "RESTARTS", "STATE"]);
    for container in pod.init_containers.iter().chain(&pod.containers) {
        let restarts =
            container.status.as_ref().map_or_else(|| "?".to_owned(), |status| status.restart_count.to_string());
        page.cells(vec![
            Line::plain(&container.name),
            Line::plain(&container.image),
            Line::plain(restarts),
            container_state(pod, container),
        ]);
    }
    parts::conditions(&mut page, &pod.conditions, None, "Pod", now);
    page
}

fn container_state(pod: &Pod, container: &Container) -> Line {
    let Some(status) = &container.status else { return Line::faint("no status yet") };
    let held = pod.grace.as_ref().and_then(|grace| grace.value.as_ref()?.container_images.get(&container.name));
    let coming = held.or_else(|| pod.update_state()?.next_container_images.get(&container.name));
    let state = match container.waiting() {
        Some(waiting) => Line::of(Tone::Warning, &waiting.reason)
            .and(Tone::Faint, format!(" {}", secrets::shown_message("", &waiting.message))),
        None if status.ready => Line::of(Tone::Good, "ready"),
        None => Line::of(Tone::Busy, "not ready"),
    };
    state.and(Tone::Faint, coming.map(|image| format!("; gets {image} next")).unwrap_or_default())
}

/// `subject` names a pod or a revision. When it has nothing older to show, the revision before the latest.
fn old_revision<'a>(family: &Family<'a>, revisions: &Revisions<'a>, subject: Option<&Name>) -> Option<&'a Revision> {
    let mut older = revisions.all.iter().copied().filter(|revision| revision.meta.name != revisions.update);
    let pod = subject.and_then(|name| find_pod(family, name));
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

fn changes(analysis: &Analysis, subject: Option<&Name>, opened: &[&Table]) -> Page {
    let (family, revisions) = (analysis.family, &analysis.inputs.revisions);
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
fn shown(template: &Value, old: &Value) -> Value {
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
                    *value = if was.is_null() || was["value"] == *value { secrets::MASK } else { "(masked, changed)" }
                        .into();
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

fn history(analysis: &Analysis, rollout: &RolloutRef) -> Page {
    let revisions = &analysis.inputs.revisions;
    if revisions.all.is_empty() {
        return without_revisions(analysis, "Revisions", "  No controller has recorded one yet.");
    }
    let mut page = Page::titled(Line::of(Tone::Strong, "Revisions, newest first"));
    page.columns(&["NUMBER", "HASH", "AGE", "PODS", "CHANGE"]);
    for (index, revision) in revisions.all.iter().enumerate().rev() {
        let before = index.checked_sub(1).and_then(|before| revisions.all.get(before)?.template.as_ref());
        let change = match (before, &revision.template) {
            (Some(before), Some(template)) => targets::change(before, template),
            (None, Some(template)) => text::some_of(template.containers.iter().map(|slot| &slot.image), 3),
            (_, None) => "unreadable".to_owned(),
        };
        let pods = analysis.family.active.iter().filter(|pod| pod.revision == revision.hash()).count();
        let tone = if revision.meta.name == revisions.update { Tone::Strong } else { Tone::Plain };
        let cells = vec![
            Line::of(tone, revision.number.to_string()),
            Line::of(tone, revision.hash()),
            parts::age(revision.meta.creation_timestamp, analysis.now),
            Line::plain(pods.to_string()),
            Line::plain(change),
        ];
        page.link(Link::Within(rollout.clone(), Part::Changes(Some(revision.meta.name.clone()))), cells);
    }
    if let Some(previous) = analysis.previous_revision() {
        page.heading(format!("To go back to {}", previous.hash()));
        page.text(Tone::Plain, format!("  {}", undo_command(analysis, previous)));
    }
    page
}

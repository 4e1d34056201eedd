//! Going back. Only what differs between a member's two revisions is reversed on the template, so overrides stay out.

use serde_json::{Map, Value, json};

use crate::{
    api::{Problem, Record, Write, karmada::rollout, merge_patch},
    rollout::{
        Proposal,
        history::{Difference, KeptRevision, Undoing, gitops_note, gitops_tool},
        problem,
    },
    state::{NOTHING_YET, karmada::Family},
};

const PODS: &str = "/spec/template";

pub fn propose(family: &Family, undoing: &Undoing) -> Result<Proposal, Problem> {
    let (binding, query) = (family.binding, family.template_query());
    let (rollout, identity) = (rollout(binding.meta.key()), binding.spec.resource.identity());
    let table = family.state.evidence.get(&query).unwrap_or(&NOTHING_YET);
    let record = table.find(query.kind, &identity.key()).map_err(|gap| problem(&gap))?;
    let refuse = |cause: String| {
        Problem::new(cause, "apply the earlier template from your source control, and check the override")
    };
    let (from, to) = (undoing.from, undoing.to);
    if from.id == to.id && from.revision != to.revision {
        return Err(refuse(format!(
            "revisions {} and {} come from one template, so an override made the change",
            to.revision, from.revision
        )));
    }
    let pods = |kept: &KeptRevision| {
        kept.manifests.iter().flatten().find_map(|manifest| manifest.pointer(PODS)).cloned().unwrap_or_default()
    };
    let live = Record::body(record).unwrap_or_default();
    let (before, mut changed) = (&live["spec"]["template"], Vec::new());
    let after = reverse(before, &pods(from), &pods(to), PODS, &mut changed).map_err(|path| {
        refuse(format!("{path} differs between the template and the member, so an override or a later edit sets it"))
    })?;
    for policy in family.overrides() {
        let mut overridden = policy.rules().iter().flat_map(|rule| &rule.overriders.paths);
        if let Some(path) = overridden.find(|path| changed.iter().any(|changed| overlap(changed, path))) {
            return Err(refuse(format!("{} sets {path}, which the undo would change", policy.title())));
        }
    }
    let mut proposal =
        Proposal::new(binding.kind(), &binding.meta, format!("Take {rollout} back to revision {}", to.revision));
    if !changed.is_empty() {
        let patch = json!({"spec": {"template": merge_patch(before, &after)}});
        proposal.writes.push(Write::patch(query.kind, record.meta(), patch, "reverse the change to its pods"));
    }
    let whole = |pods: &Value| Some(json!({"spec": {"template": pods}}));
    proposal.notes.push(
        "Only the pod template goes back. Replicas, ConfigMaps, policies and overrides stay as they are.".to_owned(),
    );
    proposal.notes.extend(gitops_tool(&live).map(|tool| gitops_note(tool, &identity.short())));
    if family.policy.is_some_and(|policy| policy.suspension().holds_any()) {
        proposal
            .notes
            .push("The pause stays, so a held cluster keeps what it runs until a step or a resume.".to_owned());
    }
    proposal.differences.push(Difference { identity, from: whole(before), to: whole(&after) });
    Ok(proposal)
}

/// Whether one JSON pointer is the other, or leads to it.
fn overlap(one: &str, other: &str) -> bool {
    one.split('/').zip(other.split('/')).all(|(one, other)| one == other)
}

/// A list such as `containers` or `env`, whose items are told apart by name. Null is an empty one.
fn by_name(list: &Value) -> Option<Vec<(&str, &Value)>> {
    let items = if list.is_null() { &[][..] } else { list.as_array()? };
    let named: Vec<_> = items.iter().map(|item| Some((item["name"].as_str()?, item))).collect::<Option<_>>()?;
    let is_unique =
        named.iter().enumerate().all(|(at, (name, _))| named[..at].iter().all(|(earlier, _)| earlier != name));
    is_unique.then_some(named)
}

/// `hub` with the change from `old` to `new` taken back. Null is absent. The error is a field where `hub` is not `new`.
fn reverse(hub: &Value, new: &Value, old: &Value, path: &str, changed: &mut Vec<String>) -> Result<Value, String> {
    if new == old {
        return Ok(hub.clone());
    }
    if let (Some(new_fields), Some(old_fields), Some(fields)) = (new.as_object(), old.as_object(), hub.as_object()) {
        let mut result: Map<_, _> = fields.clone();
        for name in new_fields.keys().chain(old_fields.keys().filter(|name| !new_fields.contains_key(*name))) {
            let path = format!("{path}/{}", name.replace('~', "~0").replace('/', "~1"));
            match reverse(&hub[name], &new[name], &old[name], &path, changed)? {
                Value::Null => result.remove(name),
                value => result.insert(name.clone(), value),
            };
        }
        return Ok(result.into());
    }
    if let (Some(on_hub), Some(new), Some(old)) = (by_name(hub), by_name(new), by_name(old)) {
        let find = |list: &[(&str, &Value)], name: &str| {
            list.iter().find(|(own, _)| *own == name).map_or(Value::Null, |(_, item)| (*item).clone())
        };
        let mut names: Vec<_> = old.iter().map(|(name, _)| *name).collect();
        names.extend(on_hub.iter().chain(&new).map(|(name, _)| *name));
        let mut result = Vec::new();
        for (_, name) in names.iter().enumerate().filter(|(at, name)| !names[..*at].contains(name)) {
            let place = on_hub.iter().position(|(own, _)| own == name).unwrap_or(on_hub.len());
            let item = reverse(
                &find(&on_hub, name),
                &find(&new, name),
                &find(&old, name),
                &format!("{path}/{place}"),
                changed,
            )?;
            result.extend(Some(item).filter(|item| !item.is_null()));
        }
        return Ok(if result.is_empty() { Value::Null } else { result.into() });
    }
    if hub != new {
        return Err(path.to_owned());
    }
    changed.push(path.to_owned());
    Ok(old.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reversed(hub: Value, new: Value, old: Value) -> Result<Value, String> {
        reverse(&hub, &new, &old, "", &mut Vec::new())
    }

    #[test]
    fn what_an_override_added_stays_out_and_what_the_release_added_goes() {
        let (sidecar, region, added) = (
            json!({"name": "proxy", "image": "proxy:1"}),
            json!({"name": "REGION", "value": "eu"}),
            json!({"name": "NEW"}),
        );
        let hub = json!({"containers": [{"name": "web", "image": "web:2", "env": [added]}]});
        let new = json!({"containers": [sidecar, {"name": "web", "image": "web:2", "env": [region, added]}]});
        let old = json!({"containers": [sidecar, {"name": "web", "image": "web:1", "env": [region], "args": ["-v"]}]});
        assert_eq!(
            reversed(hub, new, old),
            Ok(json!({"containers": [{"name": "web", "image": "web:1", "args": ["-v"]}]}))
        );
    }

    #[test]
    fn a_changed_field_that_an_override_rewrites_is_refused() {
        let with = |image: &str| json!({"containers": [{"name": "web", "image": image}]});
        assert_eq!(
            reversed(with("web:2"), with("mirror/web:2"), with("mirror/web:1")),
            Err("/containers/0/image".to_owned())
        );
    }
}

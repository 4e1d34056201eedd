//! The resource selectors of an earlier release. KubeFleet keeps none, so they come from a pause or from what was selected.

use serde::Deserialize;
use serde_json::Value;

use super::objects::Objects;
use crate::{
    api::{kubefleet::*, manifest::is_job, pause::Pause},
    rollout::restore::{HubObjects, Undoing},
    state::kubefleet::Family,
    systems::kubefleet::decide::selectors::matches,
};

pub struct Earlier {
    pub selectors: Vec<ResourceSelector>,
    /// They select the same objects as the earlier ones did, and may be written differently.
    pub is_rebuilt: bool,
}

fn by_name(manifest: &Value, scope: Option<SelectionScope>) -> ResourceSelector {
    let Identity { group, version, kind, name, .. } = Identity::of(manifest);
    ResourceSelector { group, version, kind, name, label_selector: None, selection_scope: scope }
}

/// Those that a pause found while the earlier release was the latest.
fn found_by_pause(family: &Family, undoing: Undoing) -> Option<Vec<ResourceSelector>> {
    let placement = &family.placement;
    let pause = Pause::read(placement.kinds().placement, &placement.meta).ok()??;
    if Some(pause.at) < undoing.to.created || Some(pause.at) > undoing.from.created {
        return None;
    }
    pause.found?.selectors.iter().map(|selector| ResourceSelector::deserialize(selector).ok()).collect()
}

pub fn earlier(family: &Family, undoing: Undoing, objects: &Objects) -> Earlier {
    let Undoing { from, to, .. } = undoing;
    let present = &family.placement.spec.resource_selectors;
    let wanted: Vec<_> = to.content.iter().filter(|(identity, _)| !objects.is_override(identity)).collect();
    let takes_all_wanted = |selectors: &Vec<ResourceSelector>| {
        let selection = objects.selection(selectors);
        wanted.iter().all(|(_, manifest)| is_job(manifest) || selection.takes(manifest))
    };
    let added: Vec<_> = from.content.iter().filter(|(identity, _)| to.content.get(identity).is_none()).collect();
    // Once the undo has narrowed the selectors, a pause of the wider release looks like one from before it.
    let is_no_wider = |found: &Vec<ResourceSelector>| {
        let then = objects.selection(found);
        let now = objects.selection(present);
        let drops_added = added.iter().any(|(_, manifest)| now.takes(manifest) && !then.takes(manifest));
        found == present || drops_added || !takes_all_wanted(present)
    };
    let found = found_by_pause(family, undoing).filter(takes_all_wanted).filter(is_no_wider);
    let start = found.as_ref().unwrap_or(present);
    let may_have_changed = found.is_none() && family.placement.meta.generation > 1;

    let was_there_before = |identity: &Identity| {
        let created = objects.live(identity).ok().flatten().and_then(|live| live.meta().creation_timestamp);
        created.is_some() && created < to.created
    };
    let mut selectors = Vec::new();
    for selector in start {
        let mut newly_taken = added.iter().filter(|(_, manifest)| matches(selector, manifest));
        let is_widened = if selector.name.is_empty() {
            may_have_changed && newly_taken.any(|(identity, _)| was_there_before(identity))
        } else {
            may_have_changed && newly_taken.next().is_some()
        };
        if is_widened {
            let taken_before = wanted.iter().filter(|(_, manifest)| matches(selector, manifest));
            selectors.extend(taken_before.map(|(_, manifest)| by_name(manifest, selector.selection_scope)));
        } else {
            selectors.push(selector.clone());
        }
    }
    // A Namespace comes first, since its selector takes what is in it.
    let (namespaces, others): (Vec<_>, Vec<_>) = wanted.iter().partition(|(identity, _)| identity.is_namespace());
    for (identity, manifest) in namespaces.into_iter().chain(others) {
        if is_job(manifest) || objects.selection(&selectors).takes(manifest) {
            continue;
        }
        let is_its_namespace = |selector: &&mut ResourceSelector| {
            selector.scope() == Some(SelectionScope::Itself) && selector.name == identity.namespace
        };
        match selectors.iter_mut().find(is_its_namespace) {
            Some(narrowed) => narrowed.selection_scope = Some(SelectionScope::Everything),
            None => {
                let is_empty = wanted.iter().all(|(inside, _)| inside.namespace != identity.name);
                selectors
                    .push(by_name(manifest, (identity.is_namespace() && is_empty).then_some(SelectionScope::Itself)));
            }
        }
    }
    // A placement must have a selector.
    if selectors.is_empty() {
        selectors.clone_from(start);
    }
    Earlier { is_rebuilt: selectors != *start, selectors }
}

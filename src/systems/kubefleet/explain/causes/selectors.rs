//! Resource selectors that select nothing. KubeFleet places an empty snapshot, and calls it available.

use super::Analysis;
use crate::{
    api::{
        Time,
        kubefleet::{Identity, ResourceSelector},
        next_step, text, time,
    },
    rollout::{Cause, Code, Severity, kubectl_get},
    systems::kubefleet::explain::edits,
};

/// A pipeline may apply the placement a moment before the objects.
const GRACE_SECONDS: i64 = 60;

pub fn grace_ends(analysis: &Analysis) -> Option<Time> {
    let edited = analysis.family.placement.meta.last_change()?;
    Some(time::after(edited, GRACE_SECONDS.min(analysis.moment.stuck_after)))
}

fn describe(selector: &ResourceSelector) -> String {
    match &selector.label_selector {
        _ if !selector.name.is_empty() => format!("{} {}", selector.kind, selector.name),
        Some(labels) => format!("{} with {}", selector.kind, labels.to_query()),
        None => format!("any {}", selector.kind),
    }
}

pub fn unmatched(analysis: &Analysis) -> Option<Cause> {
    let family = &analysis.family;
    let placement = &family.placement;
    let parts = family.snapshot_group(family.latest?)?;
    // Under the External strategy, an edited selector has no snapshot until a run starts.
    let is_ahead = placement.is_external() && edits::is_edited_since_snapshot(family);
    let selected = || parts.iter().flat_map(|part| part.selected());
    let is_unmatched = |selector: &&ResourceSelector| {
        let is_taken = |manifest: &Identity| {
            (&manifest.group, &manifest.kind) == (&selector.group, &selector.kind)
                && (selector.name.is_empty() || selector.name == manifest.name)
        };
        // A Job is deleted once it has served, as by an undo.
        selector.kind != "Job" && !selected().any(is_taken)
    };
    let unmatched = text::some_of(placement.spec.resource_selectors.iter().filter(is_unmatched).map(describe), 3);
    if unmatched.is_empty() || is_ahead || analysis.pending_revision().is_some() {
        return None;
    }
    let title = match selected().next() {
        None => format!("nothing was placed, as its selectors match nothing: {unmatched}"),
        Some(_) => format!("a selector matches nothing, so that was not placed: {unmatched}"),
    };
    let next = next_step![
        "create the object on the hub, or fix spec.resourceSelectors in ",
        kubectl_get(placement.kinds().placement, &placement.meta.key())
    ];
    let severity = if grace_ends(analysis) > Some(analysis.moment.now) { Severity::Note } else { Severity::Blocking };
    Some(Cause::new(Code::SelectsNothing, severity, title, next).since(placement.meta.last_change()))
}

//! Whose pause it is. Several people can want one rollout paused, and each of them is recorded.

use serde_json::{Value, json};

use crate::{
    api::{
        Operation, RolloutRef,
        pause::{ANNOTATION, Pause, PauseNote},
        text,
    },
    rollout::{Proposal, Request},
    state::State,
    systems,
};

/// The pause annotation that the proposal writes, if it writes one.
fn written(proposal: &mut Proposal) -> Option<(&mut Value, Pause)> {
    proposal.writes.iter_mut().find_map(|write| {
        let Operation::Patch(_, patch) = &mut write.operation else { return None };
        let annotation = patch.get_mut("metadata")?.get_mut("annotations")?.get_mut(ANNOTATION)?;
        let pause = serde_json::from_str(annotation.as_str()?).ok()?;
        Some((annotation, pause))
    })
}

fn rewrite(annotation: &mut Value, pause: &Pause) {
    *annotation = Pause::metadata_patch(Some(pause))["annotations"][ANNOTATION].take();
}

/// Has a new pause keep what the hub itself will not, for an undo to go back to.
pub fn keep_found(state: &State, rollout: &RolloutRef, proposal: &mut Proposal) {
    let system = systems::of(rollout);
    let stored = system.control().pause(state, rollout);
    let Some((annotation, mut pause)) = written(proposal) else { return };
    if pause.found.is_none() {
        // A pause that an apply has overridden was made before that apply.
        pause.found = stored.map_or_else(|| system.releases().found(state, rollout), |stored| stored.found);
        rewrite(annotation, &pause);
    }
}

fn store(state: &State, rollout: &RolloutRef, pause: &Pause, reason: &str, proposal: &mut Proposal) {
    let patch = json!({"metadata": Pause::metadata_patch(Some(pause))});
    proposal.writes.extend(systems::of(rollout).control().annotate_pause(state, rollout, patch, reason));
}

/// Adds a person's request to a pause that is already there.
pub fn join(state: &State, rollout: &RolloutRef, note: &PauseNote, request: &Request, proposal: &mut Proposal) {
    if let Some((annotation, pause)) = written(proposal) {
        return rewrite(annotation, &pause.joined(&request.by, note, request.now));
    }
    let Some(stored) = systems::of(rollout).control().pause(state, rollout) else { return };
    let joined = stored.joined(&request.by, note, request.now);
    if joined == stored {
        return;
    }
    proposal.summary = if joined.others.len() > stored.others.len() {
        format!("Add your pause to {rollout}, which is already paused {}", stored.signature())
    } else {
        format!("Replace the reason for your pause of {rollout}")
    };
    store(state, rollout, &joined, "record who wants it paused, and why", proposal);
}

/// Turns a resume into one for this tag alone. Says whether the rollout is then still resumed.
pub fn lift_tag(state: &State, rollout: &RolloutRef, tag: &str, proposal: &mut Proposal) -> bool {
    let subject = proposal.subject.clone();
    let Some(pause) = systems::of(rollout).control().pause(state, rollout).filter(|pause| pause.has_tag(tag)) else {
        *proposal = Proposal::about(subject, format!("{rollout} has no pause with the tag {tag}"));
        return false;
    };
    let Some(rest) = pause.without_tag(tag) else { return true };
    *proposal =
        Proposal::about(subject, format!("Lift the tag {tag} from {rollout}, which stays paused {}", rest.signature()));
    store(state, rollout, &rest, "take the tagged pause off", proposal);
    false
}

/// Says whose pause a person's resume lifts.
pub fn name_others(state: &State, rollout: &RolloutRef, request: &Request, proposal: &mut Proposal) {
    let signatures = systems::of(rollout).control().pause(state, rollout).map(|pause| pause.signatures());
    let others = text::some_of(signatures.into_iter().flatten().filter(|signature| signature.by != request.by), 3);
    if !others.is_empty() && !proposal.writes.is_empty() {
        proposal.notes.push(format!("This lifts the pause {others}."));
    }
}

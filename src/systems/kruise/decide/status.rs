//! The status that a pass leaves on its set.

use serde_json::{Value, json};

use super::{Decision, Inputs, Step};
use crate::api::{
    Kind, Time, Write,
    kruise::{CloneSet, CloneSetStatus, Counters, SetCondition},
    time,
};

const FAILED_UPDATE: &str = "FailedUpdate";
const FAILED_SCALE: &str = "FailedScale";
const PROGRESSING: &str = "Progressing";
const UNDER_WAY: &str = "CloneSetUpdated";
const OVERDUE: &str = "ProgressDeadlineExceeded";

pub fn wanted(inputs: &Inputs, decision: &Decision) -> CloneSetStatus {
    let set = inputs.set;
    let revisions = &inputs.revisions;
    let figures = &decision.figures;
    let updated = figures.new + figures.leaving - figures.leaving_old;
    let counters = Counters {
        replicas: figures.active,
        ready_replicas: figures.ready,
        available_replicas: figures.active - figures.down,
        updated_replicas: updated,
        updated_ready_replicas: figures.ready_new,
        updated_available_replicas: updated - figures.down_new,
        expected_updated_replicas: set.replicas - figures.partition,
    };
    let caught_up = counters.replicas == set.replicas && counters.updated_replicas == set.replicas;
    let mut status = CloneSetStatus {
        observed_generation: set.meta.generation,
        counters,
        update_revision: revisions.update.clone(),
        current_revision: if caught_up { &revisions.update } else { &revisions.current }.clone(),
        collision_count: revisions.collisions,
        label_selector: set.selector.to_query().into(),
        conditions: set.status.conditions.clone(),
    };
    // Kruise never clears `FailedScale`, even after a mere conflict. Our controller does, once scaling is done.
    if inputs.is_ours && !decision.steps.iter().any(|step| matches!(step, Step::Create { .. } | Step::Delete(..))) {
        status.conditions.retain(|condition| condition.name != FAILED_SCALE);
    }
    let failure = decision.error.as_ref().map(|error| condition(inputs, FAILED_UPDATE, true, "", error));
    let failure = set.status.condition(FAILED_UPDATE).filter(|_| !inputs.is_ours).cloned().or(failure);
    for (name, new) in [(FAILED_UPDATE, failure), (PROGRESSING, progress(inputs, &status))] {
        match (status.conditions.iter_mut().find(|old| old.name == name), new) {
            (Some(old), Some(new)) => *old = new,
            (None, new) => status.conditions.extend(new),
            (Some(_), None) => status.conditions.retain(|old| old.name != name),
        }
    }
    status
}

/// When `progressDeadlineSeconds` runs out, unless the update makes progress first.
pub fn deadline(inputs: &Inputs, status: &CloneSetStatus) -> Option<Time> {
    let progressed =
        status.condition(PROGRESSING).filter(|condition| condition.reason == UNDER_WAY)?.last_update_time?;
    Some(time::after(progressed, inputs.set.progress_deadline_seconds?))
}

pub fn write(inputs: &Inputs, status: &CloneSetStatus) -> Option<Write> {
    let set = inputs.set;
    (*status != set.status).then(|| {
        let mut patch = json!(status);
        for left_out in ["updatedAvailableReplicas", "expectedUpdatedReplicas", "conditions"] {
            if patch[left_out] == 0 || patch[left_out] == json!([]) {
                patch[left_out] = Value::Null;
            }
        }
        let reason = format!(
            "{} of {} pods are updated and available",
            status.counters.updated_available_replicas, set.replicas
        );
        Write { version: Some(set.version.word()), ..Write::patch_status(Kind::CloneSet, &set.meta, patch, reason) }
    })
}

/// Only the first failure is recorded, because each status write triggers a new pass that would skip the backoff.
pub fn scale_failed(set: &CloneSet, message: &str, now: Time) -> Option<Write> {
    let failed = SetCondition {
        name: FAILED_SCALE.into(),
        status: true.into(),
        message: message.into(),
        last_transition_time: Some(time::whole(now)),
        ..SetCondition::default()
    };
    let conditions: Vec<_> = set.status.conditions.iter().chain([&failed]).collect();
    let write = Write::patch_status(Kind::CloneSet, &set.meta, json!({"conditions": conditions}), "scaling has failed");
    set.status.condition(FAILED_SCALE).is_none().then_some(Write { version: Some(set.version.word()), ..write })
}

/// Keeps the condition that is there, with its times, if it says the same.
fn condition(inputs: &Inputs, name: &str, holds: bool, reason: &str, message: &str) -> SetCondition {
    let now = Some(time::whole(inputs.now));
    match inputs.set.status.condition(name).filter(|old| old.status == holds.into()) {
        Some(old) if old.reason == reason && (!reason.is_empty() || old.message == message) => old.clone(),
        old => SetCondition {
            name: name.into(),
            status: holds.into(),
            reason: reason.into(),
            message: message.into(),
            last_update_time: now,
            last_transition_time: old.map_or(now, |old| old.last_transition_time),
        },
    }
}

fn progress(inputs: &Inputs, status: &CloneSetStatus) -> Option<SetCondition> {
    let set = inputs.set;
    set.progress_deadline_seconds?;
    let before = set.status.counters;
    let after = status.counters;
    let advanced = status.update_revision != set.status.update_revision
        || after.updated_replicas > before.updated_replicas
        || after.updated_ready_replicas > before.updated_ready_replicas
        || after.updated_available_replicas > before.updated_available_replicas;
    let overdue = set.status.condition(PROGRESSING).is_some_and(|old| old.reason == OVERDUE)
        || deadline(inputs, &set.status).is_some_and(|deadline| deadline <= inputs.now);
    let (reason, message) = match after.updated_available_replicas {
        done if done == set.replicas && after.replicas == done => {
            ("CloneSetAvailable", "every pod is updated and available")
        }
        _ if inputs.settings.paused => ("CloneSetPaused", "the update is paused"),
        done if done >= after.expected_updated_replicas => {
            ("ProgressPartitionAvailable", "the update has reached its partition")
        }
        _ if overdue && !advanced => (OVERDUE, "no pod has got further within progressDeadlineSeconds"),
        _ => (UNDER_WAY, "the update is under way"),
    };
    let mut progressing = condition(inputs, PROGRESSING, reason != OVERDUE, reason, message);
    if advanced && reason == UNDER_WAY {
        progressing.last_update_time = Some(time::whole(inputs.now));
    }
    Some(progressing)
}
